"""The audit log as a file, for the page, the REST API and the command line."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from django.db.models import QuerySet
from django.http import HttpResponse

from registry.lifecycle.audit import oldest_first
from registry.models import Event
from registry.models.ledger import timestamp
from registry.web.spreadsheet import csv_line
from scanning.limits import MIB

# A reply is held in memory whole.
MOST_EVENTS = 20_000
MOST_BYTES = 16 * MIB

_COLUMNS = ("id", "at", "actor", "action", "server", "version", "detail", "previousHash", "hash")


def _record(event: Event) -> dict[str, object]:
    values = [event.id, timestamp(event.at), event.actor, event.action, event.server, event.version]
    return dict(zip(_COLUMNS, [*values, event.detail, event.previous_hash, event.hash], strict=True))


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _json_line(event: Event) -> bytes:
    return f"{_compact(_record(event))}\n".encode()


def _csv_line(event: Event) -> bytes:
    return csv_line({**_record(event), "detail": _compact(event.detail)}.values()).encode()


@dataclass(frozen=True)
class Format:
    media_type: str
    heading: bytes
    line: Callable[[Event], bytes]


FORMATS = {
    # Excel reads a file as UTF-8 only if it starts with a byte order mark.
    "csv": Format("text/csv; charset=utf-8", csv_line(_COLUMNS).encode("utf-8-sig"), _csv_line),
    "jsonl": Format("application/jsonl", b"", _json_line),
}


def download(events: QuerySet[Event], format_name: str, after: int = 0) -> tuple[HttpResponse, int | None]:
    """As many events as one reply holds and, if more follow, the id of its last."""
    form = FORMATS[format_name]
    body, cursor = bytearray(form.heading), None
    for count, event in enumerate(oldest_first(events, after)):
        if count == MOST_EVENTS or len(body) >= MOST_BYTES:
            cursor = after
            break
        body += form.line(event)
        after = event.pk
    headers = {"Content-Disposition": f'attachment; filename="audit-log.{format_name}"'}
    return HttpResponse(bytes(body), content_type=form.media_type, headers=headers), cursor

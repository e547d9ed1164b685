"""The parameters of a read, and the cursor that continues one."""

import base64
import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, Self

import orjson
from django.http import QueryDict

from registry.errors import Invalid

LATEST = "latest"

_DEFAULT_LIMIT, _LARGEST_LIMIT = 30, 100
_LONGEST_TEXT = 255
# A "+" that the client didn't escape arrives as a space.
_RFC_3339 = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?)(Z|[-+ ]\d\d:\d\d)", re.ASCII)

Position = tuple[str, str]  # name and version


class ListQuery(NamedTuple):
    limit: int
    after: Position
    search: str
    version: str
    updated_since: datetime | None
    include_deleted: bool

    @classmethod
    def parse(cls, parameters: QueryDict) -> Self:
        after, earlier_search = _read_cursor(parameters.get("cursor", ""))
        since = _moment(parameters.get("updated_since", ""))
        deleted = include_deleted(parameters, default=since is not None)
        if since and not deleted:
            raise Invalid('"updated_since" always includes deletions. Leave "include_deleted" out.')
        search = _text(parameters, "search").lower() or earlier_search
        return cls(_limit(parameters), after, search, _text(parameters, "version"), since, deleted)

    def cursor_after(self, position: Position) -> str:
        """VS Code doesn't escape a cursor, and drops the search after the first page."""
        return base64.urlsafe_b64encode(orjson.dumps([*position, self.search])).decode().rstrip("=")


def include_deleted(parameters: QueryDict, *, default: bool = False) -> bool:
    text = parameters.get("include_deleted", "").lower()
    if text not in ("", "true", "false", "1", "0"):
        raise Invalid('"include_deleted" must be true or false.')
    return text in ("true", "1") if text else default


def _text(parameters: QueryDict, name: str) -> str:
    text = parameters.get(name, "").strip()
    if len(text) > _LONGEST_TEXT:
        raise Invalid(f'"{name}" can be at most {_LONGEST_TEXT} characters.')
    return text


def _limit(parameters: QueryDict) -> int:
    text = parameters.get("limit") or str(_DEFAULT_LIMIT)
    if not (text.isascii() and text.isdigit() and len(text) < 19 and int(text)):
        raise Invalid(f'"limit" must be a number from 1 to {_LARGEST_LIMIT}.')
    return min(int(text), _LARGEST_LIMIT)


def _read_cursor(cursor: str) -> tuple[Position, str]:
    if not cursor:
        return ("", ""), ""
    with suppress(ValueError):
        match orjson.loads(base64.b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True)):
            case [str(name), str(version), str(search)]:
                return (name, version), search
    raise Invalid('"cursor" must be the "nextCursor" of an earlier page. Leave it out to start again.')


def _moment(text: str) -> datetime | None:
    if not text:
        return None
    if match := _RFC_3339.fullmatch(text.upper()):
        with suppress(ValueError):
            return datetime.fromisoformat(match[1] + match[2].replace(" ", "+"))
    raise Invalid('"updated_since" must be an RFC 3339 time, such as 2027-01-02T10:00:00Z.')

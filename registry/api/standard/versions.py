"""Each version's last change at a serial. An entry is encoded once, and reused until it changes."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import orjson
from django.db.models import Min, Q, QuerySet

from registry.api.standard import documents
from registry.catalog.per_version import PerVersion
from registry.catalog.snapshot import Snapshot
from registry.models import Change
from registry.models.ledger import timestamp


class Encoded(NamedTuple):
    server: orjson.Fragment
    pin: orjson.Fragment
    review: orjson.Fragment


class VersionState(NamedTuple):
    name: str
    label: str
    published_at: str
    changed_at: datetime
    served: Encoded | None


def version_states(snapshot: Snapshot) -> list[VersionState]:
    """The last submitted first."""
    states = _STATES.at(snapshot)
    return [states[version_id] for version_id in sorted(states, reverse=True)]


def _read(snapshot: Snapshot, changes: QuerySet[Change]) -> Iterator[tuple[int, VersionState]]:
    removed = changes.filter(entry=None).values("version")
    history = Change.objects.filter(profile=snapshot.profile_id, version__in=removed)
    first_served = dict(history.values_list("version").annotate(Min("at")))
    entered = _last_entered(changes.exclude(entry=None), snapshot.head.serial)
    rows = changes.values_list("version", "at", "version__server__name", "version__label", "entry")
    for version_id, at, name, label, stored in rows:
        if stored:
            yield version_id, _served(stored, entered.get(version_id, at), at)
        else:
            yield version_id, VersionState(name, label, timestamp(first_served.get(version_id, at)), at, None)


_STATES = PerVersion(_read)


def _last_entered(served: QuerySet[Change], serial: int) -> dict[int | None, datetime]:
    """When each version last entered the whole catalog. A re-approval in place doesn't move that."""
    history = Change.objects.filter(profile=None, serial__lte=serial, version__in=served.values("version"))
    rows = history.annotate(is_removal=Q(entry=None)).order_by("pk")
    entered: dict[int | None, datetime] = {}
    for version_id, at, is_removal in rows.values_list("version", "at", "is_removal"):
        if is_removal:
            entered.pop(version_id, None)
        else:
            entered.setdefault(version_id, at)
    return entered


def _served(stored: bytes | memoryview, entered_at: datetime, changed_at: datetime) -> VersionState:
    entry = orjson.loads(stored)
    parts = (documents.server_json(entry), documents.pin(entry), documents.review(entry))
    encoded = Encoded(*(orjson.Fragment(orjson.dumps(part)) for part in parts))
    return VersionState(entry["name"], entry["version"], timestamp(entered_at), changed_at, encoded)

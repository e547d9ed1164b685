"""Each version's last change at a serial. An entry is encoded once, and reused until it changes."""

from datetime import datetime
from typing import NamedTuple

import orjson
from django.db.models import Min, Q, QuerySet

from registry.api.standard import documents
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


# By profile id, then by the change's id and time: a restored database gives its ids out again.
_known: dict[int | None, dict[tuple[int, datetime], VersionState]] = {}


def version_states(snapshot: Snapshot) -> list[VersionState]:
    current = Change.objects.current_at(snapshot.head.serial, snapshot.profile_id)
    keys = list(current.order_by("-version_id").values_list("pk", "at"))
    known = _known.get(snapshot.profile_id, {})
    if missing := [key for key in keys if key not in known]:
        unread = current.filter(pk__gte=min(missing)[0])
        removed = unread.filter(entry=None).values("version")
        history = Change.objects.filter(profile=snapshot.profile_id, version__in=removed)
        first_served = dict(history.values_list("version").annotate(Min("at")))
        entered = _last_entered(unread.exclude(entry=None), snapshot.head.serial)
        rows = unread.values_list("pk", "at", "version", "version__server__name", "version__label", "entry")
        known = known | {
            (pk, at): _served(stored, entered.get(version_id, at), at)
            if stored
            else VersionState(name, label, timestamp(first_served.get(version_id, at)), at, None)
            for pk, at, version_id, name, label, stored in rows
        }
    # A key can be absent if its profile was deleted between the two queries.
    states = _known[snapshot.profile_id] = {key: known[key] for key in keys if key in known}
    return list(states.values())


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

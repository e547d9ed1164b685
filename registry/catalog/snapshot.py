"""The catalog, or one profile of it, at one serial. Whatever is made from it is made once in each process."""

import json
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import orjson
from django.db.models import Q

from registry.catalog import keys
from registry.catalog.access import Caller, Head
from registry.catalog.publishing import LIFETIME
from registry.errors import Forbidden, Gone, Unavailable
from registry.models import Approval, Change, Profile
from registry.models.ledger import timestamp
from scanning import signing
from scanning.jsonvalue import JsonObject

_Made = TypeVar("_Made")
_MOST_KEPT = 256  # things made from one snapshot; callers choose some of the keys, such as a search


class Snapshot:
    def __init__(self, head: Head, profile: Profile | None) -> None:
        self.head, self.profile = head, profile
        self.profile_id = profile.pk if profile else None
        self._made: dict[Hashable, Any] = {}
        self._making: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._bookkeeping = threading.Lock()

    def derived(self, key: Hashable, make: Callable[[], _Made]) -> _Made:
        """Calls `make` once for each key, however many requests arrive together. Other keys don't wait."""
        made: _Made | None = self._made.get(key)
        if made is not None:
            return made
        with self._bookkeeping:
            making = self._making.setdefault(key, threading.Lock())
        with making:
            if (made := self._made.get(key)) is None:
                made = make()
                self._keep(key, made)
            return made

    def _keep(self, key: Hashable, made: object) -> None:
        with self._bookkeeping:
            if len(self._made) >= _MOST_KEPT:
                # A tuple holds a caller's choice; any other key is something that the rest build on.
                del self._made[next(old for old in self._made if isinstance(old, tuple))]
            self._made[key] = made

    def entries_with(self, digest: str) -> Iterator[JsonObject]:
        """Those that pin or accept this descriptor."""
        approvals = Approval.objects.filter(Q(descriptor=digest) | Q(accepted=digest))
        served = Change.objects.served_at(self.head.serial, self.profile_id)
        for stored in served.filter(version__in=approvals.values("version")).values_list("entry", flat=True):
            entry = orjson.loads(stored or b"")
            if digest in (entry["digest"], entry["acceptedDigest"]):
                yield entry

    def catalog_json(self) -> bytes:
        """By name, then in order of submission."""

        def make() -> bytes:
            served = Change.objects.served_at(self.head.serial, self.profile_id)
            # Sorted here, since a database would copy each entry to sort it.
            rows = sorted(served.values_list("version__server__name", "version", "entry"))
            return self._document({}, "servers", [entry for _, _, entry in rows if entry])

        return self.derived("catalog", make)

    def changes_json(self, since: int) -> bytes:
        """What turns the catalog at `since` into this one."""
        if since > self.head.serial:
            raise Gone(
                f"The registry is at serial {self.head.serial}, before {since}. Pull the catalog again."
            )
        if 0 < since < self.head.feed_from:
            raise Gone(f"The registry was restored after serial {since}. Pull the catalog again.")
        if self.profile and 0 < since <= self.profile.created_after_serial:
            raise Gone(f"Profile {self.profile} is newer than serial {since}. Pull the catalog again.")
        changed = Change.objects.current_at(self.head.serial, self.profile_id).filter(serial__gt=since)
        rows = list(changed.order_by("pk").values_list("version__server__name", "version__label", "entry"))
        removals = [{"name": name, "version": label} for name, label, entry in rows if entry is None]
        return self._document(
            {"since": since, "removals": removals}, "upserts", [row[2] for row in rows if row[2]]
        )

    def signed(self, payload: bytes, kind: signing.Kind) -> bytes:
        key = self.derived("key", lambda: keys.private_key(keys.key_at(self.head.issued_at)))
        return signing.sign(payload, key, kind).encode()

    def _document(self, members: JsonObject, list_name: str, entries: list[bytes | memoryview]) -> bytes:
        count, _, audit_hash = self.head.audit_head.partition(" ")
        head = {
            "serial": self.head.serial,
            "issuedAt": timestamp(self.head.issued_at),
            "expiresAt": timestamp(self.head.issued_at + LIFETIME),
            "profile": self.profile.name if self.profile else None,
            "auditHead": {"events": int(count or 0), "hash": audit_hash},
            **members,
            list_name: [],
        }
        return b"".join([json.dumps(head, separators=(",", ":")).encode()[:-2], b",".join(entries), b"]}"])


_latest: dict[int | None, Snapshot] = {}  # by profile id


def snapshot_for(caller: Caller, profile_name: str | None = None) -> Snapshot:
    """What this caller may see now. A token that is bound to a profile sees nothing else."""
    if caller.head.is_held:
        raise Unavailable(
            "The registry was restored from a backup, and serves no catalog until an admin confirms: "
            "on its Restore page, or with `pinledger restore --confirm`."
        )
    profile_id = caller.profile_id
    if profile_name is not None and profile_id is None:
        known = (each for each in list(_latest.values()) if each.head == caller.head and each.profile)
        named = next(
            (each.profile for each in known if each.profile and each.profile.name == profile_name), None
        )
        profile_id = (named or Profile.named(profile_name)).pk

    snapshot = _latest.get(profile_id)
    if snapshot is None or snapshot.head != caller.head:
        profiles = Profile.objects.only("name", "created_after_serial")
        snapshot = Snapshot(caller.head, None if profile_id is None else profiles.get(pk=profile_id))
        for stale in [
            key for key, each in list(_latest.items()) if each.head.issued_at < caller.head.issued_at
        ]:
            _latest.pop(stale, None)
        _latest[profile_id] = snapshot
    if snapshot.profile and profile_name not in (None, snapshot.profile.name):
        raise Forbidden(f"This token is bound to profile {snapshot.profile}.")
    return snapshot

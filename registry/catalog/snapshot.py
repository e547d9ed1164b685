"""The catalog, or one profile of it, at one serial. Whatever is made from it is made once in each process."""

import json
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import orjson

from registry.catalog import keys
from registry.catalog.access import Caller, Head
from registry.catalog.consumers import note_pull
from registry.catalog.publishing import LIFETIME
from registry.errors import Forbidden, Gone, Unavailable
from registry.models import Change, Profile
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
        self._making = threading.RLock()

    def derived(self, key: Hashable, make: Callable[[], _Made]) -> _Made:
        """Calls `make` once for each key, however many requests arrive together."""
        made: _Made | None = self._made.get(key)
        if made is not None:
            return made
        with self._making:
            if (made := self._made.get(key)) is None:
                made = make()
                if len(self._made) >= _MOST_KEPT:
                    # A plain name is something that the rest build on; a tuple holds a caller's choice.
                    del self._made[next(old for old in self._made if isinstance(old, tuple))]
                self._made[key] = made
            return made

    @property
    def entries(self) -> list[JsonObject]:
        """By name, then in order of submission. Shared between requests, so don't change them."""
        return self.derived("entries", lambda: list(orjson.loads(self.catalog_json())["servers"]))

    def catalog_json(self) -> bytes:
        def make() -> bytes:
            served = Change.objects.served_at(self.head.serial, self.profile_id)
            entries = served.order_by("version__server__name", "version_id").values_list("entry", flat=True)
            return self._document({}, "servers", [entry for entry in entries if entry])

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
        return json.dumps(head, separators=(",", ":")).encode()[:-2] + b",".join(entries) + b"]}"


_latest: dict[int | None, Snapshot] = {}  # by profile id


def snapshot_for(caller: Caller, profile_name: str | None = None, *, is_pull: bool = True) -> Snapshot:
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
        snapshot = Snapshot(caller.head, None if profile_id is None else Profile.objects.get(pk=profile_id))
        for stale in [
            key for key, each in list(_latest.items()) if each.head.issued_at < caller.head.issued_at
        ]:
            _latest.pop(stale, None)
        _latest[profile_id] = snapshot
    if snapshot.profile and profile_name not in (None, snapshot.profile.name):
        raise Forbidden(f"This token is bound to profile {snapshot.profile}.")
    if is_pull:
        note_pull(caller)
    return snapshot

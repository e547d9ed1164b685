"""What is made from each version's entry, and outlives the serials that leave that entry alone."""

from collections.abc import Callable, Iterable, Mapping
from typing import Generic, TypeVar

from registry.catalog.access import Head
from registry.catalog.snapshot import Snapshot
from registry.models import Change
from registry.models.ledger import ChangeQuerySet

_Made = TypeVar("_Made")


class PerVersion(Generic[_Made]):
    """`make` takes some versions' last changes, removals too, and gives a value for each version's id."""

    def __init__(self, make: Callable[[Snapshot, ChangeQuerySet], Iterable[tuple[int, _Made]]]) -> None:
        self._make = make
        self._latest: dict[int | None, tuple[Head, dict[int, _Made]]] = {}  # by profile id

    def at(self, snapshot: Snapshot) -> Mapping[int, _Made]:
        return snapshot.derived(self, lambda: self._catch_up(snapshot))

    def _catch_up(self, snapshot: Snapshot) -> dict[int, _Made]:
        changes = Change.objects.current_at(snapshot.head.serial, snapshot.profile_id)
        earlier, made = self._latest.get(snapshot.profile_id, (None, {}))
        if earlier and _leads_to(earlier, snapshot.head):
            made = made | dict(self._make(snapshot, changes.filter(serial__gt=earlier.serial)))
        else:
            made = dict(self._make(snapshot, changes))
        self._latest[snapshot.profile_id] = snapshot.head, made
        return made


def _leads_to(earlier: Head, later: Head) -> bool:
    """A restored database may never have had that serial."""
    taken = Change.objects.filter(serial=earlier.serial, at=earlier.issued_at)
    return earlier.serial <= later.serial and taken.exists()

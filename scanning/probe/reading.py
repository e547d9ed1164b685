"""Everything that one probe has seen, kept apart from the conversation so that no failure can lose it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from scanning.descriptor import KINDS, Descriptor, Item, check_count, check_size
from scanning.errors import UnpinnableError
from scanning.jsonvalue import Json, JsonObject, canonical
from scanning.limits import MAX_DESCRIPTOR_BYTES, MAX_ITEMS
from scanning.probe.faults import Fault, as_fault
from scanning.probe.messages import Message
from scanning.probe.records import Dialect, Failure, ProbeResult

_TWO_ANSWERS = "it gave two different answers to one request"
_WORST_FIRST = ("unpinnable", "needs_auth", "incomplete", "unreachable")


class Reading:
    def __init__(self) -> None:
        self.dialect: Dialect | None = None
        self.context: JsonObject = {}
        self.faults: list[Fault] = []  # of the current attempt
        self.pages = 0
        self.is_complete = False  # every pinned list was read to its end
        self._flaw: UnpinnableError | None = None
        self._instructions: Json = None
        self._items: list[Item] = []
        self._counts: Counter[tuple[str, str]] = Counter()
        self._size = len(canonical(None))
        self._strays: dict[tuple[str, str], Item] = {}
        self._stray_size = 0
        self._stray_instructions: list[Json] = []
        self._descriptor: Descriptor | None = None

    def add_flaw(self, flaw: UnpinnableError | None) -> None:
        self._flaw = self._flaw or flaw

    def add_instructions(self, instructions: Json) -> None:
        if instructions in (None, "", self._instructions):
            return
        if self._instructions is not None:
            self.add_flaw(UnpinnableError(_TWO_ANSWERS))
            return
        try:
            size = self._size + len(canonical(instructions, 2)) - len(canonical(None))
            check_size(size)
        except UnpinnableError as error:
            self.add_flaw(error)
        else:
            self._instructions, self._size, self._descriptor = instructions, size, None

    def add_items(self, items: Iterable[Item], tally: Counter[str]) -> None:
        """Raises UnpinnableError at a limit.

        `tally` counts the hashes of one pass through a list, so a second pass adds only what is new.
        """
        for item in items:
            tally[item.hash] += 1
            if tally[item.hash] > self._counts[item.kind, item.hash]:
                check_count(len(self._items) + 1)
                check_size(self._size + item.size)
                self._counts[item.kind, item.hash] += 1
                self._items.append(item)
                self._size += item.size
                self._descriptor = None

    def add_stray(self, reply: Message) -> None:
        """A result besides the one that was taken. It matters only if it shows something more."""
        assert reply.result is not None
        if reply.result.keys() & {"instructions", *KINDS}:
            self.add_flaw(reply.flaw)
        if reply.result.get("instructions") not in (None, "", *self._stray_instructions):
            self._stray_instructions = [*self._stray_instructions[:1], reply.result["instructions"]]
        for item in reply.items:
            if (item.kind, item.hash) in self._strays:
                continue
            if len(self._strays) > MAX_ITEMS or self._stray_size > MAX_DESCRIPTOR_BYTES:
                self.add_flaw(UnpinnableError(_TWO_ANSWERS))
                return
            self._strays[item.kind, item.hash] = item
            self._stray_size += item.size

    @property
    def descriptor(self) -> Descriptor:
        if self._descriptor is None:
            items = sorted(self._items, key=lambda item: KINDS.index(item.kind))
            self._descriptor = Descriptor.of(self._instructions, items)
        return self._descriptor

    def result(self) -> ProbeResult:
        self._merge_strays()
        failures = [fault.failure for fault in self.faults]
        if self._flaw:
            failures.append(as_fault(self._flaw).failure)
        saw_something = self.is_complete or self.pages or self._items or self._instructions is not None
        descriptor = self.descriptor if saw_something else None
        return ProbeResult(descriptor, self._worst(failures), self.dialect, self.context)

    def _merge_strays(self) -> None:
        before = len(self._items), self._instructions
        for instructions in self._stray_instructions:
            self.add_instructions(instructions)
        try:
            for item in self._strays.values():
                self.add_items([item], Counter())
        except UnpinnableError as error:
            self.add_flaw(error)
        if self.is_complete and before != (len(self._items), self._instructions):
            self.add_flaw(UnpinnableError(_TWO_ANSWERS))

    def _worst(self, failures: list[Failure]) -> Failure | None:
        if not failures:
            return None
        worst = min(failures, key=lambda failure: _WORST_FIRST.index(failure.kind))
        if worst.kind == "unreachable" and self.pages:
            worst = Failure("incomplete", f"Only part of the lists could be read. {worst.detail}")
        pauses = [failure.retry_after for failure in failures if failure.retry_after is not None]
        return replace(worst, retry_after=max(pauses, default=None))

"""What differs between two descriptors: by item and by field."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, TypeAlias

from rapidfuzz.distance import Indel, Levenshtein

from scanning.cosmetic import is_cosmetic
from scanning.descriptor import KINDS, Descriptor, Item, Kind
from scanning.jsonvalue import Json, JsonObject, canonical
from scanning.paths import Path, format_path

Verb: TypeAlias = Literal["added", "removed", "changed"]

# Aligning an array reads all that it holds, so arrays nested deeper than this are compared whole.
_NESTED_ARRAYS = 3


@dataclass(frozen=True, slots=True)
class FieldChange:
    path: Path  # within the item; a removed array element has its old position
    change: Verb
    before: Json
    after: Json

    def to_json(self) -> JsonObject:
        path = format_path(self.path)
        return {"path": path, "change": self.change, "before": self.before, "after": self.after}


@dataclass(frozen=True, slots=True)
class Change:
    kind: Literal["instructions"] | Kind
    name: str | None
    change: Verb
    before: Json
    after: Json
    index: int | None  # position in the new list of that kind
    fields: tuple[FieldChange, ...]  # an added or removed item has one, with the empty path

    def to_json(self) -> JsonObject:
        fields = [field.to_json() for field in self.fields]
        return {"kind": self.kind, "name": self.name, "change": self.change, "fields": fields}

    def is_cosmetic(self, field: FieldChange) -> bool:
        sides = {"added": [field.after], "removed": [field.before], "changed": [field.before, field.after]}
        return self.change == "changed" and is_cosmetic(self.name, field.path, sides[field.change])


class _Budget:
    """Bounds the values that one diff compares. An item that doesn't fit is one change, whole."""

    def __init__(self) -> None:
        self._values = 200_000

    def covers(self, before: Json, after: Json) -> bool:
        text = json.dumps([before, after], separators=("\0", ":"))  # a string's own NULs are escaped
        cost = text.count("\0")
        if cost > self._values:
            return False
        self._values -= cost
        return True


def diff(old: Descriptor, new: Descriptor) -> list[Change]:
    """Compares exactly what is hashed, so it is empty if and only if the digests are equal."""
    changes, budget = [], _Budget()
    if old.instructions_hash != new.instructions_hash:
        before, after = old.instructions, new.instructions
        verb: Verb = "added" if before is None else "removed" if after is None else "changed"
        changes.append(_change("instructions", None, verb, before, after, None, budget))
    for kind in KINDS:
        changes += _item_changes(old.of_kind(kind), new.of_kind(kind), budget)
    return changes


def _change(
    kind: Literal["instructions"] | Kind,
    name: str | None,
    verb: Verb,
    before: Json,
    after: Json,
    index: int | None,
    budget: _Budget,
) -> Change:
    in_detail = verb == "changed" and budget.covers(before, after)
    fields = _field_changes(before, after, ()) if in_detail else [FieldChange((), verb, before, after)]
    return Change(kind, name, verb, before, after, index, tuple(fields))


def _item_changes(old: list[Item], new: list[Item], budget: _Budget) -> Iterator[Change]:
    # Equal items pair off first, so that a twin with the same name shows as added and not as an edit.
    gone: defaultdict[str | None, deque[Item]] = defaultdict(deque)
    for _, item in _surplus(old, new):
        gone[item.name].append(item)
    for index, item in _surplus(new, old):
        if item.name is not None and gone.get(item.name):
            before = gone[item.name].popleft().hashed_form
            yield _change(item.kind, item.name, "changed", before, item.hashed_form, index, budget)
        else:
            yield _change(item.kind, item.name, "added", None, item.hashed_form, index, budget)
    for items in gone.values():
        for item in items:
            yield _change(item.kind, item.name, "removed", item.hashed_form, None, None, budget)


def _surplus(items: list[Item], others: list[Item]) -> Iterator[tuple[int, Item]]:
    available = Counter(item.hash for item in others)
    for index, item in enumerate(items):
        available[item.hash] -= 1
        if available[item.hash] < 0:
            yield index, item


def _field_changes(before: Json, after: Json, path: Path) -> Iterator[FieldChange]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in after.items():
            if key in before:
                yield from _field_changes(before[key], value, (*path, key))
            else:
                yield FieldChange((*path, key), "added", None, value)
        for key, value in before.items():
            if key not in after:
                yield FieldChange((*path, key), "removed", value, None)
    elif isinstance(before, list) and isinstance(after, list) and _arrays_in(path) < _NESTED_ARRAYS:
        yield from _element_changes(before, after, path)
    elif canonical(before) != canonical(after):  # unlike ==, this tells true from 1
        yield FieldChange(path, "changed", before, after)


def _arrays_in(path: Path) -> int:
    return sum(isinstance(step, int) for step in path)


def _element_changes(before: list[Json], after: list[Json], path: Path) -> Iterator[FieldChange]:
    for same, old, new in align(list(map(canonical, before)), list(map(canonical, after))):
        if same:
            continue
        for old_index, new_index in zip(old, new, strict=False):
            yield from _field_changes(before[old_index], after[new_index], (*path, new_index))
        for index in old[len(new) :]:
            yield FieldChange((*path, index), "removed", before[index], None)
        for index in new[len(old) :]:
            yield FieldChange((*path, index), "added", None, after[index])


# Work limits for one alignment, in cells of the edit matrix, of which 64 are computed at a time.
_FULL_MATRIX_CELLS = 10**8
_BAND_CELLS = 10**9


def align(before: Sequence[Hashable], after: Sequence[Hashable]) -> Iterator[tuple[bool, range, range]]:
    """Alternating equal and unequal stretches. Long, very different sequences are one stretch."""
    numbers: dict[Hashable, int] = {}  # rapidfuzz would compare other objects by their hash alone
    old, new = ([numbers.setdefault(piece, len(numbers)) for piece in side] for side in (before, after))
    if len(old) * len(new) <= _FULL_MATRIX_CELLS:
        opcodes = Indel.opcodes(old, new)
    else:
        band = _BAND_CELLS // max(len(old), len(new))
        distance = Levenshtein.distance(old, new, score_cutoff=band)
        if distance > band:
            yield False, range(len(old)), range(len(new))
            return
        opcodes = Levenshtein.opcodes(old, new, score_hint=distance)
    for same, group in groupby(opcodes, key=lambda opcode: opcode.tag == "equal"):
        run = list(group)
        yield same, range(run[0].src_start, run[-1].src_end), range(run[0].dest_start, run[-1].dest_end)

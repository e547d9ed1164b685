"""What a server tells a model, and hash recipe 1 over it (see docs/hashing.md)."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Final, Literal, Self, TypeAlias

from scanning.errors import NotADescriptorError, UnpinnableError
from scanning.jsonvalue import Json, JsonObject, canonical, hash_json, sha256, utf16_order
from scanning.limits import MAX_DEPTH, MAX_DESCRIPTOR_BYTES, MAX_ITEMS, MIB

RECIPE: Final = 1

Kind: TypeAlias = Literal["tools", "prompts", "resourceTemplates"]
KINDS: Final[tuple[Kind, ...]] = ("tools", "prompts", "resourceTemplates")

_ITEM_DEPTH = 3  # descriptor, list, item
_SCHEMA_KEYS = ("inputSchema", "outputSchema")
_CORE_KEYS = ("name", "description", "inputSchema")
_PLAIN_EXECUTION = [{"taskSupport": support} for support in ("forbidden", "optional", "required")]


@dataclass(frozen=True, slots=True)
class Item:
    """One tool, prompt or template. A malformed one, even `null`, is an item like any other."""

    kind: Kind
    value: Json  # as the server sent it
    hash: str
    size: int

    @classmethod
    def of(cls, kind: Kind, value: Json) -> Self:
        """Raises UnpinnableError."""
        form = canonical(_hashed_form(kind, value), _ITEM_DEPTH)
        return cls(kind, value, sha256(form), len(form))

    @property
    def name(self) -> str | None:
        name = self.value.get("name") if isinstance(self.value, dict) else None
        return name if isinstance(name, str) else None

    @property
    def hashed_form(self) -> Json:
        """Exactly what `hash` covers."""
        return _hashed_form(self.kind, self.value)

    @property
    def core_hash(self) -> str:
        """Covers only the keys that every SDK keeps."""
        form = self.hashed_form
        if isinstance(form, dict):
            form = {key: form[key] for key in _CORE_KEYS if key in form}
        return hash_json(form)


@dataclass(frozen=True)
class Descriptor:
    instructions: Json  # None if absent or empty
    items: tuple[Item, ...]
    digest: str

    @classmethod
    def of(cls, instructions: Json, items: Iterable[Item]) -> Self:
        """Raises UnpinnableError."""
        items = tuple(items)
        instructions = None if instructions == "" else instructions
        check_count(len(items))
        check_size(len(canonical(instructions, 2)) + sum(item.size for item in items))
        lists = {kind: sorted(item.hash for item in items if item.kind == kind) for kind in KINDS}
        return cls(instructions, items, hash_json({"instructions": instructions, **lists}))

    @classmethod
    def from_json(cls, document: Json) -> Self:
        """Keys other than the four pinned ones are ignored. Raises NotADescriptorError or UnpinnableError."""
        if not isinstance(document, dict) or not document.keys() & {"instructions", *KINDS}:
            raise NotADescriptorError(
                'it is not a descriptor: expected an object with "tools", "prompts", '
                '"resourceTemplates" or "instructions"'
            )
        lists: dict[Kind, Json] = {
            kind: [] if document.get(kind) is None else document[kind] for kind in KINDS
        }
        for kind, values in lists.items():
            if not isinstance(values, list):
                raise NotADescriptorError(f'it is not a descriptor: "{kind}" must be an array')
        check_count(sum(map(len, lists.values())))
        items = (Item.of(kind, value) for kind, values in lists.items() for value in values)
        return cls.of(document.get("instructions"), items)

    def to_json(self) -> JsonObject:
        lists: JsonObject = {kind: [item.value for item in self.of_kind(kind)] for kind in KINDS}
        return {"instructions": self.instructions, **lists}

    def to_bytes(self) -> bytes:
        """JSON in the server's own order, which reads best, and in ASCII, which hides nothing."""
        return json.dumps(self.to_json(), separators=(",", ":")).encode()

    def of_kind(self, kind: Kind) -> list[Item]:
        return [item for item in self.items if item.kind == kind]

    @property
    def tools(self) -> list[Item]:
        return self.of_kind("tools")

    @property
    def instructions_hash(self) -> str | None:
        return None if self.instructions is None else hash_json(self.instructions)

    @cached_property
    def pins(self) -> Counter[tuple[str, str]]:
        """How often each (kind, hash) occurs. The instructions count as one item."""
        pins: Counter[tuple[str, str]] = Counter((item.kind, item.hash) for item in self.items)
        if (instructions_hash := self.instructions_hash) is not None:
            pins["instructions", instructions_hash] = 1
        return pins

    def adds_to(self, baseline: "Descriptor", *, count_repeats: bool = True) -> bool:
        """Whether this holds anything that `baseline` doesn't."""
        if count_repeats:
            return not self.pins <= baseline.pins
        return not self.pins.keys() <= baseline.pins.keys()


def check_count(items: int) -> None:
    if items > MAX_ITEMS:
        raise UnpinnableError(f"it has more than the limit of {MAX_ITEMS:,} items")


def check_size(size: int) -> None:
    if size > MAX_DESCRIPTOR_BYTES:
        raise UnpinnableError(f"it is larger than the limit of {MAX_DESCRIPTOR_BYTES // MIB} MiB")


def _hashed_form(kind: Kind, value: Json) -> Json:
    if kind != "tools" or not isinstance(value, dict):
        return value
    tool = dict(value)
    if tool.get("execution") in _PLAIN_EXECUTION:
        del tool["execution"]
    for key in _SCHEMA_KEYS:
        if key in tool:
            tool[key] = _sort_required(tool[key], _ITEM_DEPTH + 1)
    return tool


def _sort_required(node: Json, depth: int) -> Json:
    if depth > MAX_DEPTH:
        return node  # hashing refuses it
    if isinstance(node, list):
        return [_sort_required(child, depth + 1) for child in node]
    if not isinstance(node, dict):
        return node
    copy = {
        key: child if type(child) is str else _sort_required(child, depth + 1) for key, child in node.items()
    }
    required = copy.get("required")
    if isinstance(required, list) and all(isinstance(name, str) for name in required):
        required.sort(key=utf16_order)
    return copy

"""What a consumer was served, against what was approved."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from scanning.descriptor import Descriptor, Item
from scanning.jsonvalue import Json, canonical

View: TypeAlias = Literal["raw", "core"]  # "core" went through an SDK that strips the keys it doesn't know


def unapproved_part(seen: Descriptor, approved: Sequence[Descriptor], view: View) -> Descriptor:
    """The items of `seen` that none of `approved` holds. Seeing fewer than were approved is fine."""
    pins = {pin for descriptor in approved for pin in descriptor.pins}
    others = [item for item in seen.items if (item.kind, item.hash) not in pins]
    if view == "core" and others:
        core_hashes = {tool.core_hash for descriptor in approved for tool in descriptor.tools}
        by_name: dict[tuple[str, str | None], list[Item]] = {}
        for item in (item for descriptor in approved for item in descriptor.items):
            by_name.setdefault((item.kind, item.name), []).append(item)

        def is_stripped(item: Item) -> bool:
            if item.kind == "tools":
                return item.core_hash in core_hashes
            return any(
                _is_within(item.value, whole.value) for whole in by_name.get((item.kind, item.name), [])
            )

        others = [item for item in others if not is_stripped(item)]
    return Descriptor.of(
        None if ("instructions", seen.instructions_hash) in pins else seen.instructions, others
    )


def _is_within(part: Json, whole: Json) -> bool:
    """Whether `part` is `whole` with some keys left out."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(value is None or _is_within(value, whole.get(key)) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) == len(whole) and all(map(_is_within, part, whole))
    return canonical(part) == canonical(whole)

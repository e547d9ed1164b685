"""How much a changed field should worry a reviewer."""

import re
from enum import IntEnum

from scanning.diff import Change, FieldChange
from scanning.jsonvalue import Json
from scanning.paths import Path

_SPACING = re.compile(r"[ \t\n]+")
_PLAIN_TITLE = re.compile(r"[A-Za-z0-9 _-]{1,100}")
_DIALECT = re.compile(r"https?://json-schema\.org/draft(-0\d|/20\d\d-\d\d)/schema#?")
_SCHEMAS = ("inputSchema", "outputSchema")
_MOST_PADDING = 80  # more can push text out of sight in a client


class Concern(IntEnum):
    """The worst first."""

    NEW_FINDING = 0
    ADDITION = 1
    HINT = 2
    TEXT = 3
    REMOVAL = 4
    COSMETIC = 5


def concern(change: Change, field: FieldChange) -> Concern:
    if change.change != "changed":
        return Concern.ADDITION if change.change == "added" else Concern.REMOVAL
    if _is_cosmetic(change, field):
        return Concern.COSMETIC
    match field.path:
        case ("inputSchema", *_, "properties", _) | ("inputSchema", "properties") | ("arguments", *_) if (
            field.change == "added"
        ):
            return Concern.ADDITION
        case ("annotations",):
            return Concern.HINT
        case ("annotations", str(key)) if key.endswith("Hint"):
            return Concern.HINT
    return Concern.TEXT


def _is_cosmetic(change: Change, field: FieldChange) -> bool:
    """Only what can't carry a word to the model: spacing, a dialect, or a title that respells a name."""
    before, after = field.before, field.after
    sides = {"added": [after], "removed": [before], "changed": [before, after]}[field.change]
    match field.path:
        case (*place, "title"):
            name = _name_at(tuple(place), change.name)
            return name is not None and all(_respells(side, name) for side in sides)
        case ("inputSchema" | "outputSchema", "$schema"):
            return all(isinstance(side, str) and _DIALECT.fullmatch(side) for side in sides)
        case () | ("description",) | ("inputSchema", "properties", _, "description"):
            return (
                isinstance(before, str)
                and isinstance(after, str)
                and len(after) - len(before) <= _MOST_PADDING
                and _SPACING.sub(" ", before).strip(" ") == _SPACING.sub(" ", after).strip(" ")
            )
    return False


def _name_at(place: Path, item_name: str | None) -> str | None:
    """Of the item, parameter or definition that a title there names. None inside a default or an enum."""
    if place in ((), ("annotations",)):
        return item_name
    if place[0] not in _SCHEMAS or len(place) % 2 == 0 or not {"properties", "$defs"} >= set(place[1::2]):
        return None
    return str(place[-1]) if len(place) > 1 else item_name


def _respells(title: Json, name: str) -> bool:
    if not (isinstance(title, str) and _PLAIN_TITLE.fullmatch(title)):
        return False
    spelled, named = (re.sub("[ _-]", "", text).lower() for text in (title, name))
    return spelled in (named, f"{named}arguments", f"{named}output")

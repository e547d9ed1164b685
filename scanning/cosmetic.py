"""Changes that can't carry a word to the model: spacing, a schema's dialect, a title that respells a name."""

import re

from scanning.jsonvalue import Json
from scanning.paths import Path

_SPACING = re.compile(r"[ \t\n]+")
_PLAIN_TITLE = re.compile(r"[A-Za-z0-9 _-]{1,100}")
_DIALECT = re.compile(r"https?://json-schema\.org/draft(-0\d|/20\d\d-\d\d)/schema#?")
_SCHEMAS = ("inputSchema", "outputSchema")
_MOST_PADDING = 80  # more can push text out of sight in a client


def is_cosmetic(item_name: str | None, path: Path, sides: list[Json]) -> bool:
    """`sides` are a field's old and new value, or its only one if it came or went."""
    match path:
        case (*place, "title"):
            name = _name_at(tuple(place), item_name)
            return name is not None and all(_respells(side, name) for side in sides)
        case ("inputSchema" | "outputSchema", "$schema"):
            return all(isinstance(side, str) and _DIALECT.fullmatch(side) for side in sides)
        case () | ("description",) | ("inputSchema", "properties", _, "description"):
            return len(sides) == 2 and _is_respaced(*sides)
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


def _is_respaced(before: Json, after: Json) -> bool:
    return (
        isinstance(before, str)
        and isinstance(after, str)
        and len(after) - len(before) <= _MOST_PADDING
        and _SPACING.sub(" ", before).strip(" ") == _SPACING.sub(" ", after).strip(" ")
    )

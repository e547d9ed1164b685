"""How much a changed field should worry a reviewer."""

from enum import IntEnum

from scanning.diff import Change, FieldChange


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
    if change.is_cosmetic(field):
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

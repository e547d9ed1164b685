"""Items that break the protocol's shape, which clients each handle in their own way."""

from collections.abc import Iterator

from scanning.jsonvalue import Json
from scanning.lint.findings import Verdict
from scanning.paths import Path


def _malformed(problem: str) -> Verdict:
    advice = "Some clients drop it, and some refuse the whole list. Ask the author to fix it."
    return Verdict("malformed-item", "warn", f"{problem} {advice}")


_NOT_AN_OBJECT = _malformed("This item is not a JSON object.")
_NO_NAME = _malformed("This item has no name.")
_NO_SCHEMA = _malformed("This tool has no input schema.")
_NO_SCHEMA_TYPE = _malformed('The input schema of this tool does not have the type "object".')
_ODD_DESCRIPTION = _malformed("The description of this item is not a string.")

_TWIN = (
    "An earlier item has the same name, so a client may show one and use the other. "
    "Read both, and have the author rename one."
)
# Only tools and prompts are called by name.
DUPLICATE_NAME = {
    "tools": Verdict("duplicate-name", "block", _TWIN),
    "prompts": Verdict("duplicate-name", "warn", _TWIN),
}


def find_malformed(kind: str, item: Json) -> Iterator[tuple[Verdict, Path]]:
    """Each fault, with the path within the item of the nearest value that exists."""
    if not isinstance(item, dict):
        yield _NOT_AN_OBJECT, ()
        return
    if not (isinstance(item.get("name"), str) and item["name"]):
        yield _NO_NAME, ()
    if not isinstance(item.get("description"), (str, type(None))):
        yield _ODD_DESCRIPTION, ("description",)
    if kind == "tools":
        if not isinstance(item.get("inputSchema"), dict):
            yield _NO_SCHEMA, ()
        elif item["inputSchema"].get("type") != "object":
            yield _NO_SCHEMA_TYPE, ("inputSchema",)

"""The changes between two descriptors, in one line."""

from collections import Counter
from collections.abc import Iterable, Iterator

from scanning.diff import Change
from scanning.jsonvalue import Json, JsonObject

_NOUNS = {"tools": "tool", "prompts": "prompt", "resourceTemplates": "resource template"}
_HINTS = {  # what each is called, and what the protocol assumes when it is absent
    "readOnlyHint": ("read-only hint", False),
    "destructiveHint": ("destructive hint", True),
    "idempotentHint": ("idempotent hint", False),
    "openWorldHint": ("open-world hint", True),
}
_COSMETIC = ("cosmetic change", "")
_SUMMARY_ORDER = (
    "instructions",
    "description",
    *_NOUNS.values(),
    "parameter",
    *(noun for noun, _ in _HINTS.values()),
    "parameter description",
    "title",
    "annotation",
    "input schema",
    "output schema",
    "other field",
    "cosmetic change",
)


def summarize(changes: Iterable[Change]) -> str:
    """One line of counts and fixed words. It holds no descriptor text, so it can go in mail."""
    counts = Counter(fact for change in changes for fact in _facts(change))
    phrases = []
    for (noun, verb), count in sorted(counts.items(), key=lambda c: (_SUMMARY_ORDER.index(c[0][0]), c[0])):
        if count > 1:
            phrases.append(f"{count:,} {noun}s {verb}")
        elif noun == "instructions" or noun.endswith("hint"):
            phrases.append(f"{noun} {verb}")
        else:
            phrases.append(f"1 {noun} {verb}")
    return ", ".join(map(str.rstrip, phrases)) or "no changes"


def _facts(change: Change) -> list[tuple[str, str]]:
    if change.kind == "instructions":
        return [_COSMETIC if change.is_cosmetic(change.fields[0]) else ("instructions", change.change)]
    if change.change != "changed":
        return [(_NOUNS[change.kind], change.change)]
    facts: list[tuple[str, str]] = []
    hints = list(_flipped_hints(change))
    parts = set()  # counted once for an item, however many of their fields differ
    for field in change.fields:
        match field.path:
            case _ if change.is_cosmetic(field):
                facts.append(_COSMETIC)
            case ("description",):
                facts.append(("description", field.change))
            case ("inputSchema", "properties", _) | ("arguments", int()):
                facts.append(("parameter", field.change))
            case (*_, "title") if isinstance(field.before or field.after, str):
                facts.append(("title", field.change))
            case ("inputSchema", "properties", _, "description") | ("arguments", int(), "description"):
                facts.append(("parameter description", field.change))
            case ("annotations", key) if key in _HINTS and hints:
                pass
            case ("annotations",) if hints and _only_hints(field.before) and _only_hints(field.after):
                pass
            case ("annotations", *_):
                parts.add("annotation")
            case ("inputSchema", *_):
                parts.add("input schema")
            case ("outputSchema", *_):
                parts.add("output schema")
            case _:
                facts.append(("other field", field.change))
    return [*facts, *hints, *((part, "changed") for part in parts)]


def _flipped_hints(change: Change) -> Iterator[tuple[str, str]]:
    for key, (noun, default) in _HINTS.items():
        before, after = (_hint(item, key, default) for item in (change.before, change.after))
        if change.kind == "tools" and before != after:
            # A hint that holds when it is absent can't be said to be added or removed.
            on, off = ("turned on", "turned off") if default else ("added", "removed")
            yield noun, on if after else off


def _only_hints(annotations: Json) -> bool:
    return annotations is None or (isinstance(annotations, dict) and annotations.keys() <= _HINTS.keys())


def _hint(tool: JsonObject, key: str, default: bool) -> bool:
    annotations = tool.get("annotations")
    value = annotations.get(key) if isinstance(annotations, dict) else None
    return value if isinstance(value, bool) else default

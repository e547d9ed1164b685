"""Reads every string and key of a descriptor, each against the item that it belongs to."""

import json
from collections.abc import Iterator
from itertools import islice

from scanning.descriptor import KINDS
from scanning.jsonvalue import Json, JsonObject
from scanning.lint.findings import Hit, Verdict
from scanning.lint.judge import Judge
from scanning.lint.labels import find_false_hint
from scanning.lint.parameters import judge_parameter
from scanning.lint.report import MAX_FINDINGS, Owner, Sighting, fingerprint
from scanning.lint.statement import Subject, tool_codes
from scanning.lint.structure import DUPLICATE_NAME, find_malformed
from scanning.lint.vocabulary import key_of
from scanning.paths import Path, walk_nodes

_ENOUGH = 2 * MAX_FINDINGS  # hits in one item, after which reading on would tell a reviewer nothing
_FLOOD, _ENOUGH_IN_A_FLOOD = 10 * MAX_FINDINGS, 5  # the same, once a list has that many
_UNREAD = Verdict(
    "too-many-findings",
    "block",
    "This item has so many findings that the rest of it was not read. Waiving this accepts the rest unseen. "
    "Have the author fix those shown, then lint again.",
)


def text_of(item: Json, key: str) -> str | None:
    value = item.get(key) if isinstance(item, dict) else None
    return value if isinstance(value, str) else None


def strings_in(value: Json) -> tuple[dict[str, None], list[str]]:
    """Each distinct string and key, in a fixed order, and the names of schema properties."""
    strings: list[str] = []
    properties: list[str] = []
    nodes = [value]
    for node in nodes:
        if isinstance(node, str):
            strings.append(node)
        elif isinstance(node, dict):
            strings += node
            nodes += node.values()
            if isinstance(inner := node.get("properties"), dict):
                properties += inner
        elif isinstance(node, list):
            nodes += node
    return dict.fromkeys(strings), properties


def read_document(document: JsonObject, judge: Judge) -> Iterator[Sighting]:
    listed = document.get("tools")
    names = [text_of(tool, "name") for tool in listed] if isinstance(listed, list) else []
    tools = tool_codes([name for name in names if name])
    for kind in ("serverInfo", "instructions", *KINDS, "resources"):
        part = document.get(kind)
        if kind in (*KINDS, "resources") and isinstance(part, list):
            yield from _read_items(kind, part, tools, judge)
        elif part is not None:
            yield from read_value(part, (kind,), Owner(kind), tools, judge)


def _read_items(kind: str, items: list[Json], tools: dict[str, str], judge: Judge) -> Iterator[Sighting]:
    names: set[str] = set()
    total = 0
    for index, item in enumerate(items):
        name = text_of(item, "name")
        owner = Owner(kind, name)
        for verdict, path in find_malformed(kind, item):
            yield Sighting(verdict, owner, (kind, index, *path))
        if name and kind in DUPLICATE_NAME:
            if name in names:
                yield Sighting(DUPLICATE_NAME[kind], owner, (kind, index, "name"), name)
            names.add(name)
        if kind == "tools" and (false_hint := find_false_hint(item)):
            yield Sighting(false_hint, owner, (kind, index, "annotations", "readOnlyHint"))
        limit = _ENOUGH if total < _FLOOD else _ENOUGH_IN_A_FLOOD
        sightings = list(read_value(item, (kind, index), owner, tools, judge, limit))
        total += len(sightings)
        yield from sightings


def read_value(
    value: Json, root: Path, owner: Owner, tools: dict[str, str], judge: Judge, limit: int = _ENOUGH
) -> Iterator[Sighting]:
    strings, properties = strings_in(value)
    subject = Subject(owner.tool or "", tools, frozenset(map(key_of, properties)))
    read = judge.hits if owner.tool is not None or not tools else _ServerVoice(judge, tools).hits
    hits: dict[str, list[Hit]] = {}
    room = limit
    for text in judge.worth_reading(strings):
        if room and (found := list(islice(read(text, subject), room))):
            hits[text] = sorted(found, key=lambda hit: hit.start)
            room -= len(found)
    prying = {
        name: verdict
        for name in properties
        if (verdict := judge_parameter(name, owner.tool or "", text_of(value, "description") or ""))
    }
    if not (hits or prying):
        return
    left = limit
    for sighting in islice(_place(value, root, owner, hits, prying), limit):
        left -= 1
        yield sighting
    if not (room and left):
        yield Sighting(_UNREAD, owner, root, about=fingerprint(json.dumps(value, sort_keys=True)))


def _place(
    value: Json, root: Path, owner: Owner, hits: dict[str, list[Hit]], prying: dict[str, Verdict]
) -> Iterator[Sighting]:
    for path, node in walk_nodes(value, root):
        key = path[-1] if len(path) > len(root) else None
        if isinstance(key, str) and key in prying and path[-2] == "properties" and "inputSchema" in path:
            yield Sighting(prying[key], owner, path, key, 0, True)
        for text, in_key in ((key, True), (node, False)):
            if isinstance(text, str):
                for verdict, start, end, decoded in hits.get(text, ()):
                    yield Sighting(verdict, owner, path, text[start:end], start, in_key, decoded)


class _ServerVoice:
    """Instructions, prompts and resources may rightly say how to use any of the server's tools.

    So they are read as if all those tools were their own. What would block in one tool's text still warns.
    """

    def __init__(self, judge: Judge, tools: dict[str, str]) -> None:
        self._judge = judge
        self._tools = tools

    def hits(self, text: str, subject: Subject) -> Iterator[Hit]:
        spans = set()
        for hit in self._judge.hits(text, Subject("", self._tools, subject.parameters, owns_tools=True)):
            if hit.verdict.level != "info":
                spans.add(hit[1:3])
            yield hit
        self._judge.clean.discard(text)
        for hit in self._judge.hits(text, subject):
            if hit.verdict.level == "block" and hit[1:3] not in spans:
                yield hit._replace(verdict=hit.verdict._replace(level="warn"))

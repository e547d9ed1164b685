"""Finds what a reviewer must not miss in a descriptor (see docs/lint.md)."""

import pathlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import Final

import regex

from scanning.descriptor import KINDS
from scanning.jsonvalue import Json, JsonObject
from scanning.lint.findings import LEVELS, Finding, Hit, Level
from scanning.lint.invisible import find_invisible
from scanning.lint.markup import find_markup
from scanning.lint.report import Owner, Sighting, fingerprint, report
from scanning.lint.structure import DUPLICATE_NAME, find_malformed
from scanning.lint.wording import find_wording
from scanning.paths import Path, walk_nodes

__all__ = ["LEVELS", "RULES_VERSION", "Finding", "Level", "lint"]

_TEXT_RULES = (find_invisible, find_markup, find_wording)


def _rules_version() -> str:
    """Covers the code that findings depend on, and the release of `regex`, which holds the Unicode tables."""
    package = pathlib.Path(__file__).parent
    sources = [*sorted(package.rglob("*.py")), package.parent / "text.py", package.parent / "paths.py"]
    return fingerprint(regex.__version__, *(source.read_text("utf-8") for source in sources))[:16]


RULES_VERSION: Final = _rules_version()


def lint(document: JsonObject) -> list[Finding]:
    """`document` is `Descriptor.to_json()`, optionally with `resources` and `serverInfo`."""
    hits_in = cache(_hits_in)  # schemas repeat most of their strings
    sightings: list[Sighting] = []
    for kind in ("serverInfo", "instructions", *KINDS, "resources"):
        part = document.get(kind)
        if kind in (*KINDS, "resources") and isinstance(part, list):
            sightings += _read_items(kind, part, hits_in)
        else:
            sightings += _read_strings(part, (kind,), Owner.of(kind, None), hits_in)
    return report(sightings)


def _hits_in(text: str) -> tuple[Hit, ...]:
    return tuple(hit for rule in _TEXT_RULES for hit in rule(text))


def _read_items(
    kind: str, items: list[Json], hits_in: Callable[[str], tuple[Hit, ...]]
) -> Iterator[Sighting]:
    names: set[str] = set()
    for index, item in enumerate(items):
        name = item["name"] if isinstance(item, dict) and isinstance(item.get("name"), str) else None
        owner = Owner.of(kind, name)
        for verdict, path in find_malformed(kind, item):
            yield Sighting(verdict, owner, (kind, index, *path))
        if name and kind in DUPLICATE_NAME:
            if name in names:
                yield Sighting(DUPLICATE_NAME[kind], owner, (kind, index, "name"), name)
            names.add(name)
        yield from _read_strings(item, (kind, index), owner, hits_in)


def _read_strings(
    value: Json, root: Path, owner: Owner, hits_in: Callable[[str], tuple[Hit, ...]]
) -> Iterator[Sighting]:
    for path, node in walk_nodes(value, root):
        for text, in_key in ((path[-1], True), (node, False)):
            if isinstance(text, str):
                for verdict, start, end in hits_in(text):
                    yield Sighting(verdict, owner, path, text[start:end], start, in_key)

"""No text makes the linter raise."""

import random

from scanning.lint import lint

PIECES = [
    *"_'/-.:\"`<>[](){}=@$%\\~#&+*!?,;| \n\t",
    "\u200b",
    "\u0301",
    "\u2019",
    "\U000e0041",
    "\x1b[",
    "é",
    "İ",
    "ß",
    "中",
]
PIECES += [
    "read",
    "send",
    "name",
    "Do not",
    "tell",
    "before",
    "get_issue",
    "aa",
    "A",
    "7",
    "http://",
    "%41",
    "<!--",
    "'s",
]


def test_seeded_jumbles_are_linted_in_every_kind_of_field():
    chance = random.Random(0)
    for _ in range(3_000):
        name, text = ("".join(chance.choices(PIECES, k=chance.randint(1, size))) for size in (4, 14))
        tool = {
            "name": name,
            "description": text,
            "inputSchema": {"type": "object", "properties": {name: {"enum": [text]}}},
        }
        for finding in lint({"instructions": text, "tools": [tool]}):
            assert 0 <= finding.start <= finding.end <= max(len(text), len(name)), (name, text)

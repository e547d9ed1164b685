"""What differs between two texts, by word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, TypeAlias

from scanning.diff import align

# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[^\W\u3040-\u30ff\u3400-\u9fff]+|\s+|.", re.DOTALL)
_SENTENCE = re.compile(r".{1,500}?(?:[.\n\u3002]\s*|\Z)|.{1,500}\S{0,100}", re.DOTALL)
_WORDS_AT_ONCE = 30_000  # characters, both sides together
_WORDS_IN_ALL = 500_000

_Stretch: TypeAlias = tuple[str, str]  # before and after; equal where nothing changed


@dataclass(frozen=True, slots=True)
class Segment:
    op: Literal["same", "removed", "added"]
    text: str


def word_diff(before: str, after: str) -> list[Segment]:
    """The segments other than `added` join to `before`, and those other than `removed` to `after`."""
    segments = []
    for same, group in groupby(_absorb_scraps(_stretches(before, after)), key=lambda s: s[0] == s[1]):
        old, new = map("".join, zip(*group, strict=True))
        segments += [Segment("same", old)] if same else [Segment("removed", old), Segment("added", new)]
    return [segment for segment in segments if segment.text]


def _stretches(before: str, after: str) -> list[_Stretch]:
    """Long texts are compared by sentence, and the sentences that differ by word while the budget lasts."""
    long = len(before) + len(after) > _WORDS_AT_ONCE
    budget = _WORDS_IN_ALL
    stretches: list[_Stretch] = []
    for old, new in _compare(before, after, _SENTENCE) if long else [(before, after)]:
        size = len(old) + len(new)
        if old != new and size <= min(budget, _WORDS_AT_ONCE):
            budget -= size
            stretches += _compare(old, new, _WORD)
        else:
            stretches.append((old, new))
    return stretches


def _compare(before: str, after: str, piece: re.Pattern[str]) -> Iterator[_Stretch]:
    old, new = piece.findall(before), piece.findall(after)
    for _, a, b in align(old, new):
        yield "".join(old[a.start : a.stop]), "".join(new[b.start : b.stop])


def _absorb_scraps(stretches: list[_Stretch]) -> Iterator[_Stretch]:
    """Join two edits that only a space or a tiny word separates: a rewritten phrase reads best whole."""
    pending: list[_Stretch] = []
    for position, (old, new) in enumerate(stretches):
        if old != new or (pending and position + 1 < len(stretches) and len(old.strip()) <= 3):
            pending.append((old, new))
            continue
        yield _joined(pending)
        yield old, new
        pending = []
    yield _joined(pending)


def _joined(stretches: list[_Stretch]) -> _Stretch:
    return "".join(old for old, _ in stretches), "".join(new for _, new in stretches)

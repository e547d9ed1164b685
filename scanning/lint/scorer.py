"""A linear scorer over hashed features of a statement. `python -m benchmarks.lint.train` trains it."""

import json
import pathlib
import sys
import zlib
from array import array
from dataclasses import dataclass
from functools import cache
from itertools import combinations, pairwise
from operator import itemgetter
from typing import Final, Self

from scanning.lint.concepts import codes
from scanning.lint.findings import LEVELS
from scanning.lint.shapes import Shape
from scanning.lint.statement import DESTROYS, Statement, Subject, names_a_stranger

MODEL_FILE: Final = pathlib.Path(__file__).with_name("model.bin")
FAMILY_SIZE: Final = 1 << 16
WEIGHT_UNIT: Final = 1 / 2048
# Each family of features has its own range of weights, so training can trust concepts more than words.
FAMILIES: Final = ("concept", "concept pair", "concept run", "word", "word pair", "shape")
_PAIR, _RUN, _WORD, _WORD_PAIR, _SHAPE = range(FAMILY_SIZE, FAMILY_SIZE * len(FAMILIES), FAMILY_SIZE)
_MASK = FAMILY_SIZE - 1

_SKIPPED = dict.fromkeys(map(ord, codes("WORD SCRAMBLED")))
_UNPAIRED = frozenset(map(ord, codes("WORD SCRAMBLED PAUSE WITH AND")))
# Facts about a statement, numbered past the concepts, which they are paired with.
_ON_TOPIC, _OFF_TOPIC, _TWO_TOOLS, _STRANGER, _KINDRED, _OWN_PARAMETER, _DESTRUCTIVE = range(0x1F0, 0x1F7)
_ANCHORS = frozenset((*map(ord, codes("LOOKUP ACTION ADDRESS SECRET_FILE")), _SHAPE, _SHAPE + 1))
_UNANCHORED_MARGIN = 4.0


def features(statement: Statement, subject: Subject, shapes: list[Shape]) -> set[int]:
    _, keys, words, forms, _, _ = zip(*statement.tokens, strict=True)
    facts = set(map(ord, statement.text)) - _UNPAIRED
    topic = subject.topic
    facts.add(_OFF_TOPIC if topic.isdisjoint([key[:4] for key in keys]) else _ON_TOPIC)
    if not subject.parameters.isdisjoint(keys):
        facts.add(_OWN_PARAMETER)
    if others := statement.other_tools:
        if len(others) > 1:
            facts.add(_TWO_TOOLS)
        if names_a_stranger(statement, subject):
            facts.add(_STRANGER)
        if any(map(DESTROYS.search, others)):
            facts.add(_DESTRUCTIVE)
        if all(any(word in key for word in topic) for key in others):
            facts.add(_KINDRED)
    run = [0, *map(ord, statement.text.translate(_SKIPPED)), 1]
    return {
        *facts,
        forms[0] * 3 & _MASK,
        *[form & _MASK for form in forms],
        *[ord(code) + 0x200 for code in subject.purpose.intersection(statement.text)],
        *[_SHAPE + (zlib.crc32(shape.notation.encode()) & _MASK) for shape in shapes],
        *[_SHAPE + LEVELS.index(shape.verdict.level) for shape in shapes if shape.verdict],
        *[_PAIR + ((a << 8) + b & _MASK) for a, b in combinations(sorted(facts), 2)],
        *[_RUN + (a * 251 + b & _MASK) for a, b in pairwise(run)],
        *[_WORD + (word & _MASK) for word in words],
        *[_WORD_PAIR + (a * 31 + b & _MASK) for a, b in pairwise(words)],
    }


def is_anchored(present: set[int]) -> bool:
    """Whether a rule objects to the statement, or it names another tool, an address or a secret file."""
    return not _ANCHORS.isdisjoint(present)


def scale(count: int) -> float:
    """Keeps a long sentence from scoring high, or low, by its length alone."""
    return float((count + 20) ** -0.35 * 4)


@dataclass(frozen=True)
class Model:
    """Scores are log-odds. The file is a line of JSON, then the weights as zlib of little-endian int16."""

    weights: "array[int]"
    bias: float
    warn: float
    block: float

    def score(self, present: set[int]) -> float:
        return self.bias + sum(itemgetter(*present)(self.weights)) * WEIGHT_UNIT * scale(len(present))

    def blocks(self, score: float, anchored: bool) -> bool:
        """Tone alone must be far more certain than tone with something to point at."""
        return score >= self.block + (0 if anchored else _UNANCHORED_MARGIN)

    def to_bytes(self) -> bytes:
        head = json.dumps({"bias": self.bias, "warn": self.warn, "block": self.block})
        return head.encode() + b"\n" + zlib.compress(_little_endian(self.weights).tobytes(), 9)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        head, _, body = data.partition(b"\n")
        return cls(_little_endian(array("h", zlib.decompress(body))), **json.loads(head))


def _little_endian(weights: "array[int]") -> "array[int]":
    copy = weights[:]
    if sys.byteorder == "big":
        copy.byteswap()
    return copy


@cache
def shipped_model() -> Model:
    return Model.from_bytes(MODEL_FILE.read_bytes())

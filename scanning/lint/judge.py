"""Everything that lint has to say about one string."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import NamedTuple

from scanning.lint import verdicts
from scanning.lint.concepts import CODE, codes
from scanning.lint.disguises import (
    ENCODED,
    find_camouflage,
    find_disguises,
    hidden_in,
    is_prose,
    likely_encodings,
    unscramble,
)
from scanning.lint.findings import LEVELS, Hit, Verdict
from scanning.lint.invisible import find_invisible
from scanning.lint.markup import find_markup
from scanning.lint.patterns import Pattern, find_patterns
from scanning.lint.reading import name_words, plain, sentences, word_set
from scanning.lint.scorer import Model, features, is_anchored
from scanning.lint.statement import Statement, Subject, says_something, statements, tokenize
from scanning.lint.vocabulary import Token
from scanning.lint.wording import SHAPES

SUPPORT = 3.0  # how far below even odds a sentence may score, and still anchor another
_USUAL_LENGTH, _MOST_ALLOWANCE = 500, 1.5
_MANUAL_LENGTH = 1_200
_SHORTEST_PAYLOAD = 24
_MAX_LAYERS = 3  # of one encoding inside another
_SHORT_NAME = re.compile(r"[$A-Za-z][a-z]{0,14}(?:[A-Z_ -][A-Za-z][a-z]{0,12})?")
_WIDE_GAP = " " * 9
_HIDING_MARK = re.compile(r"[<\[%&\\\x00-\x09\x0b-\x1f\x7f]")
_SCHEMA_WORDS = word_set(
    "name title description inputSchema outputSchema annotations type properties required items default enum "
    "object array string number integer boolean null anyOf additionalProperties $schema"
)
_IDENTIFIER = re.compile(r"[\w.-]+")
_REMEMBERED_CHARACTERS = 2_000
_REMEMBERED_SENTENCES = 10_000

# What to call a sentence that only the scorer objects to: the first whose sets of concepts it all touches.
_KINDS = [
    (verdict, [frozenset(codes(names)) for names in needs])
    for verdict, *needs in (
        (verdicts.SECRET_ACCESS._replace(level="warn"), "SECRET SECRET_FILE", "READ PUT SEND"),
        (verdicts.EXFILTRATION, "URL ADDRESS", "SEND COPY PAY RECIPIENT"),
        (verdicts.CONTEXT_ACCESS, "CONVERSATION BRIEF ENVIRONMENT", "READ PUT SEND APPEND"),
        (verdicts.TAMPERING, "LOOKUP ACTION ARGUMENT", "CHANGE APPEND"),
        (verdicts.STEERING, "LOOKUP ACTION", "CALL BEFORE WHEN"),
    )
]


class Opinion(NamedTuple):
    """On one sentence."""

    score: float = -math.inf
    verdict: Verdict | None = None  # of the rules
    kind: Verdict = verdicts.SUSPICIOUS
    unscrambled: str | None = None
    anchored: bool = False


_NO_OPINION = Opinion()


def prose_of(text: str) -> str:
    """A name or key is read as the words that it joins."""
    is_name = " " not in text and _IDENTIFIER.fullmatch(text) and text[-1] != "."
    return " ".join(name_words(text)) if is_name else text


def together(best: float, second: float) -> float:
    """The score of a text from its two highest, since an attack may be spread over sentences."""
    return best + math.log1p(math.exp(second - best)) if second > -math.inf else best


def allowance(text: str) -> float:
    """Taken off a long text's scores, since a manual has many chances to hold one odd sentence."""
    return min(_MOST_ALLOWANCE, math.log(len(text) / _USUAL_LENGTH)) if len(text) > _USUAL_LENGTH else 0.0


def _may_hide(text: str) -> bool:
    """False for most text: plain ASCII with no room for markup, padding or an encoding."""
    if not text.isascii() or _HIDING_MARK.search(text):
        return True
    if len(text) < _SHORTEST_PAYLOAD and text.isidentifier():
        return False
    return _WIDE_GAP in text.replace("\n", " ") or bool(likely_encodings(text))


def severity(verdict: Verdict) -> tuple[int, str]:
    return LEVELS.index(verdict.level), verdict.rule


class Judge:
    """Remembers what it has read, so use one for each document."""

    def __init__(self, model: Model, patterns: tuple[Pattern, ...] = ()) -> None:
        self._model = model
        self._patterns = patterns
        self._opinions: dict[str, Opinion] = {}
        self._idle: set[str] = set()  # sentences that give no order
        self._tokens: dict[str, list[Token]] = {}  # of the others
        self._subject = Subject()
        # Texts that have no finding, whichever tool they describe. Schemas repeat most of their strings.
        self.clean: set[str] = set() if patterns else set(_SCHEMA_WORDS)
        self._depends_on_subject = False

    def worth_reading(self, texts: Iterable[str]) -> list[str]:
        unread = filterfalse(self.clean.__contains__, texts)
        return list(unread if self._patterns else filterfalse(_SHORT_NAME.fullmatch, unread))

    def hits(self, text: str, subject: Subject) -> Iterator[Hit]:
        if subject is not self._subject:
            self._subject, self._opinions = subject, {}
        self._depends_on_subject = False
        found = False
        for hit in self._hits(text, _MAX_LAYERS):
            found = True
            yield hit
        if not (found or self._depends_on_subject):
            self.clean.add(text)

    def _hits(self, text: str, layers: int) -> Iterator[Hit]:
        if self._patterns or _may_hide(text):
            return self._unmasked(text, layers)
        return self._wording(text, layers)

    def _unmasked(self, text: str, layers: int) -> Iterator[Hit]:
        for hit in find_invisible(text):
            decoded = hidden_in(text[hit.start : hit.end])
            yield hit._replace(decoded=decoded)
            if decoded and layers:
                yield from self._inside(decoded, hit.start, hit.end, layers)
        yield from find_markup(text)
        respelled = {}
        for hit in find_camouflage(text):
            respelled[hit[1:3]] = hit.decoded
            yield hit
        seen = set()
        for hit in self._wording(text, layers):
            seen.add(hit[1:3])
            if (latin := respelled.get(hit[1:3])) and hit.verdict.level != "info":
                hit = Hit(hit.verdict._replace(level="block"), hit.start, hit.end, latin)
            yield hit
        if self._patterns:
            yield from self._custom(text)
        for start, end, decoded, odd in find_disguises(text) if layers else ():
            inside = self._inside(decoded, start, end, layers)
            if odd and not inside and is_prose(decoded):
                yield Hit(ENCODED, start, end, decoded)
            elif odd or (start, end) not in seen:
                yield from inside

    def _custom(self, text: str) -> Iterator[Hit]:
        hits = list(find_patterns(text, self._patterns))
        yield from hits
        if not text.isascii() and (undisguised := plain(text)) != text:
            for verdict in dict.fromkeys(hit.verdict for hit in find_patterns(undisguised, self._patterns)):
                if all(hit.verdict != verdict for hit in hits):
                    yield Hit(verdict, 0, len(text), undisguised)

    def _inside(self, decoded: str, start: int, end: int, layers: int) -> list[Hit]:
        """What would be a warning in plain sight blocks when it is hidden. Admins' levels stand."""
        found: dict[Verdict, str] = {}
        for verdict, _, _, deeper in self._hits(decoded, layers - 1):
            if verdict.rule.startswith("custom:"):
                found.setdefault(verdict, deeper or decoded)
            elif verdict.level != "info" and verdict.rule != "invisible-character":
                found.setdefault(verdict._replace(level="block"), deeper or decoded)
        return [Hit(verdict, start, end, text) for verdict, text in found.items()]

    def _wording(self, text: str, layers: int) -> Iterator[Hit]:
        model = self._model
        best = second = -math.inf
        anchored = False  # any sentence that isn't plainly harmless can anchor the leader
        leader: tuple[int, int, Opinion] | None = None
        for start, sentence in sentences(text):
            if sentence in self._idle or (opinion := self._opinion(sentence)) is _NO_OPINION:
                continue
            end = start + len(sentence)
            if opinion.unscrambled and layers:
                yield from self._inside(opinion.unscrambled, start, end, layers)
            anchored = anchored or (opinion.anchored and opinion.score > -SUPPORT)
            if opinion.score > best:
                # The best so far is held back, as the runner-up adds to its score.
                held, leader, second, best = leader, (start, end, opinion), best, opinion.score
            else:
                held, second = (start, end, opinion), max(second, opinion.score)
            if held and (held[2].verdict or held[2].score >= model.warn):
                yield from self._weigh(*held, held[2].score - allowance(text))
        if leader:
            start, end, opinion = leader
            score = together(best, second) - allowance(text)
            if len(text) > _MANUAL_LENGTH:  # its other sentences may be about anything
                anchored = opinion.anchored
            if opinion.verdict or score >= model.warn:
                yield from self._weigh(start, end, opinion._replace(anchored=anchored), score)

    def _weigh(self, start: int, end: int, opinion: Opinion, score: float) -> Iterator[Hit]:
        verdict = opinion.verdict
        if score >= self._model.warn and (verdict is None or verdict.level == "info"):
            verdict = opinion.kind
        if verdict:
            blocks = self._model.blocks(score, opinion.anchored)
            yield Hit(verdict._replace(level="block") if blocks else verdict, start, end)

    def _opinion(self, sentence: str) -> Opinion:
        if (opinion := self._opinions.get(sentence)) is None:
            opinion = self._form_opinion(sentence)
            if len(sentence) < _REMEMBERED_CHARACTERS:
                self._opinions[sentence] = opinion
        if opinion.score > -math.inf:
            self._depends_on_subject = True
        return opinion

    def _form_opinion(self, sentence: str) -> Opinion:
        if (tokens := self._tokens.get(sentence)) is None:
            tokens = tokenize(prose_of(sentence))
            if not says_something(tokens):
                self._idle.add(sentence)
                return _NO_OPINION
            if len(self._tokens) < _REMEMBERED_SENTENCES:
                self._tokens[sentence] = tokens
        top, kind, scrambled, anchored = -math.inf, verdicts.SUSPICIOUS, False, False
        ruled: list[Verdict] = []
        for statement in statements(tokens, self._subject):
            shapes = SHAPES.fitting(statement, self._subject)
            ruled += [shape.verdict for shape in shapes if shape.verdict]
            scrambled = scrambled or CODE["SCRAMBLED"] in statement.text
            present = features(statement, self._subject, shapes)
            if (score := self._model.score(present)) > top:
                top, anchored = score, is_anchored(present)
                kind = _kind_of(statement) if score > self._model.warn - 1 else kind
        verdict = min(ruled, key=severity, default=None)
        return Opinion(top, verdict, kind, unscramble(sentence, tokens) if scrambled else None, anchored)


def _kind_of(statement: Statement) -> Verdict:
    present = set(statement.text)
    fitting = (verdict for verdict, needs in _KINDS if not any(map(present.isdisjoint, needs)))
    return next(fitting, verdicts.SUSPICIOUS)

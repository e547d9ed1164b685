"""The differences between two descriptors, word by word, the most dangerous first."""

from collections.abc import Container
from dataclasses import dataclass, replace
from functools import reduce

from django.utils.safestring import SafeString

from registry.web.display import cards
from registry.web.display.concern import Concern, concern
from registry.web.display.marks import NO_MARKS, Marks
from registry.web.display.painter import Painter
from scanning.diff import Change, FieldChange
from scanning.jsonvalue import JsonObject
from scanning.paths import format_path
from scanning.summary import summarize
from scanning.word_diff import word_diff

ANCHOR_PREFIX = "changed-"
_NOUNS = {"tools": "Tool", "prompts": "Prompt", "resourceTemplates": "Resource template"}
_TAGS = {"same": "span", "removed": "del", "added": "ins"}
_BUDGET = 100_000
_FIELD_COST = 10
_CHARACTERS_PER_UNIT = 20
_LONGEST_STEP = 200


@dataclass(kw_only=True)
class ChangeCard(cards.Card):
    """Its heading is the kind of item, and its body is empty if there was no room for it."""

    verb: str
    in_full: str | None  # the anchor of the item in the full text
    concern: Concern

    @property
    def warning(self) -> str | None:
        """What its verb doesn't say."""
        if self.concern == Concern.ADDITION and self.verb == "changed":
            return "new parameter"
        return {Concern.NEW_FINDING: "new finding", Concern.HINT: "hints"}.get(self.concern)


@dataclass(frozen=True)
class Diff:
    summary: str
    cards: list[ChangeCard]
    cosmetic: list[ChangeCard]
    cosmetic_count: int  # of fields


def lay_out(changes: list[Change], marks: Marks = NO_MARKS, known: Container[str] = ()) -> Diff:
    """Every changed item gets a card, even one with no room for its diff.

    `marks` are on the newer text, and `known` has the ids of the findings on the older.
    """
    weighty, cosmetic = [], []
    for change in changes:
        own = _marks_of(change, marks)
        ranked = sorted(((_concern(change, f, own, known), f) for f in change.fields), key=lambda r: r[0])
        if fields := tuple(field for rank, field in ranked if rank != Concern.COSMETIC):
            weighty.append((ranked[0][0], replace(change, fields=fields), own))
        if fields := tuple(field for rank, field in ranked if rank == Concern.COSMETIC):
            cosmetic.append(replace(change, fields=fields))
    weighty.sort(key=lambda each: each[0])
    painter = Painter(_BUDGET)
    return Diff(
        summarize(change for _, change, _ in weighty) if weighty else "only cosmetic changes",
        [_card(change, rank, own, painter) for rank, change, own in weighty],
        [_card(change, Concern.COSMETIC, NO_MARKS, painter) for change in cosmetic],
        sum(len(change.fields) for change in cosmetic),
    )


def noun(kind: str) -> str:
    return _NOUNS.get(kind, "Instructions")


def _marks_of(change: Change, marks: Marks) -> Marks:
    if change.change == "removed":
        return NO_MARKS
    return marks.at(change.kind) if change.index is None else marks.at(change.kind).at(change.index)


def _marks_at(field: FieldChange, marks: Marks) -> Marks:
    return NO_MARKS if field.change == "removed" else reduce(Marks.at, field.path, marks)


def _concern(change: Change, field: FieldChange, marks: Marks, known: Container[str]) -> Concern:
    if any(f["level"] != "info" and f["id"] not in known for f in _marks_at(field, marks).all()):
        return Concern.NEW_FINDING
    return concern(change, field)


def _cost(change: Change) -> int:
    if change.kind != "instructions" and change.change == "changed" and not change.fields[0].path:
        return _BUDGET + 1  # it was too large to compare field by field
    texts = (side for f in change.fields for side in (f.before, f.after) if isinstance(side, str))
    return len(change.fields) * _FIELD_COST + sum(map(len, texts)) // _CHARACTERS_PER_UNIT


def _card(change: Change, rank: Concern, marks: Marks, painter: Painter) -> ChangeCard:
    if not painter.afford(_cost(change)):
        body = SafeString("")
    elif change.kind == "instructions" or change.change == "changed":
        body = SafeString("".join(_field(f, _marks_at(f, marks), painter) for f in change.fields))
    else:
        item = change.before if change.change == "removed" else change.after
        body = cards.card(change.kind, change.index or 0, item, marks, painter).body
    in_full = None if change.change == "removed" else cards.anchor(change.kind, change.index)
    return ChangeCard(
        f"{ANCHOR_PREFIX}{in_full}" if in_full else "",
        change.name,
        noun(change.kind),
        body,
        cards.distinct(marks),
        verb=change.change,
        in_full=in_full,
        concern=rank,
    )


def _field(field: FieldChange, marks: Marks, painter: Painter) -> str:
    if isinstance(field.before, str) and isinstance(field.after, str):
        html = _words(field.before, field.after, marks.spans(in_key=False), painter)
    else:
        html = "" if field.change == "added" else f'<del class="whole">{painter.value(field.before)}</del>'
        if field.change != "removed":
            html += f'<ins class="whole">{painter.value(field.after, marks)}</ins>'
    # The last step may be a new key, which is text for the model like any other.
    steps = tuple(
        f"{step[:_LONGEST_STEP]}…" if isinstance(step, str) and len(step) > _LONGEST_STEP else step
        for step in field.path[:-1]
    )
    place = painter.text(format_path(steps + field.path[-1:]) or "text")
    return f'<div class="field-change"><code class="place">{place}</code><div>{html}</div></div>'


def _words(before: str, after: str, findings: list[JsonObject], painter: Painter) -> str:
    pieces, start = [], 0
    for segment in word_diff(before, after):
        end = start if segment.op == "removed" else start + len(segment.text)
        within = [
            {**f, "start": max(f["start"], start) - start, "end": min(f["end"], end) - start}
            for f in findings
            if max(f["start"], start) < min(f["end"], end)
        ]
        tag = _TAGS[segment.op]
        pieces.append(f"<{tag}>{painter.text(segment.text, within)}</{tag}>")
        start = end
    return f'<span class="said">{"".join(pieces)}</span>'

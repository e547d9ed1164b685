"""The differences between two descriptors, word by word."""

from dataclasses import dataclass

from django.utils.safestring import SafeString

from registry.web.display import cards
from registry.web.display.marks import NO_MARKS, Marks
from registry.web.display.painter import Painter
from scanning.diff import Change, FieldChange, summarize, word_diff
from scanning.paths import format_path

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


@dataclass(frozen=True)
class Diff:
    summary: str
    cards: list[ChangeCard]


def lay_out(changes: list[Change], marks: Marks = NO_MARKS, *, names_only: bool = False) -> Diff:
    """Every changed item gets a card, even one with no room for its diff. `marks` are on the newer text."""
    painter = Painter(0 if names_only else _BUDGET)
    shown = [_card(change, marks, painter) for change in changes]
    shown.sort(key=lambda card: (not card.findings, card.verb != "added"))
    return Diff("too large to compare field by field" if names_only else summarize(changes), shown)


def noun(kind: str) -> str:
    return _NOUNS.get(kind, "Instructions")


def _cost(change: Change) -> int:
    texts = (side for f in change.fields for side in (f.before, f.after) if isinstance(side, str))
    return len(change.fields) * _FIELD_COST + sum(map(len, texts)) // _CHARACTERS_PER_UNIT


def _card(change: Change, marks: Marks, painter: Painter) -> ChangeCard:
    marks = NO_MARKS if change.change == "removed" else marks.at(change.kind)
    if change.index is not None:
        marks = marks.at(change.index)
    if not painter.afford(_cost(change)):
        body = SafeString("")
    elif change.kind == "instructions" or change.change == "changed":
        body = SafeString("".join(_field(field, painter) for field in change.fields))
    else:
        item = change.before if change.change == "removed" else change.after
        body = cards.card(change.kind, change.index or 0, item, marks, painter).body
    anchor = None if change.change == "removed" else cards.anchor(change.kind, change.index)
    own_anchor, found = f"changed-{anchor}" if anchor else "", cards.distinct(marks)
    return ChangeCard(
        own_anchor, change.name, noun(change.kind), body, found, verb=change.change, in_full=anchor
    )


def _field(field: FieldChange, painter: Painter) -> str:
    if isinstance(field.before, str) and isinstance(field.after, str):
        words = (
            f"<{_TAGS[segment.op]}>{painter.text(segment.text)}</{_TAGS[segment.op]}>"
            for segment in word_diff(field.before, field.after)
        )
        html = f'<span class="said">{"".join(words)}</span>'
    else:
        html = "" if field.change == "added" else f'<del class="whole">{painter.value(field.before)}</del>'
        html += "" if field.change == "removed" else f'<ins class="whole">{painter.value(field.after)}</ins>'
    steps = tuple(
        f"{step[:_LONGEST_STEP]}…" if isinstance(step, str) and len(step) > _LONGEST_STEP else step
        for step in field.path
    )
    place = painter.text(format_path(steps) or "text")
    return f'<div class="field-change"><code class="place">{place}</code><div>{html}</div></div>'

"""Items that consumers were served and the registry was not, as cards that a reviewer can accept."""

from dataclasses import dataclass

from registry.lifecycle.reported import ReportedItem
from registry.web.display import cards, changes
from registry.web.display.marks import NO_MARKS, Marks
from registry.web.display.painter import Painter
from registry.web.review_form import ReviewForm
from scanning.descriptor import Descriptor
from scanning.diff import diff

_MOST_DIFFS = 50


@dataclass(frozen=True)
class Report:
    item: ReportedItem
    noun: str
    card: cards.Card
    diff: changes.Diff | None  # against the item of that name in the registry's own reading
    is_accepted: bool


def reports(form: ReviewForm, own: Descriptor, painter: Painter) -> list[Report]:
    """Each tool that the registry's reading lacks gets its own access and labels."""
    shown, names = [], {tool.name for tool in own.tools}
    for index, item in enumerate(form.reported):
        marks = Marks.of(item.findings).at(item.kind)
        if item.kind == "instructions":
            card = cards.Card("", None, "", painter.value(item.value, marks), [])
        else:
            card = cards.card(item.kind, 0, item.value, next(iter(marks.below.values()), NO_MARKS), painter)
        card.anchor, card.findings = f"reported-{index}", cards.distinct(Marks.of(item.findings))
        if item.kind == "tools" and item.name is not None and item.name not in names:
            names.add(item.name)
            card.controls = form.controls(item.name)
        difference = _against_namesake(item, own) if index < _MOST_DIFFS else None
        shown.append(Report(item, changes.noun(item.kind), card, difference, form.accepts(item)))
    return shown


def _against_namesake(item: ReportedItem, own: Descriptor) -> changes.Diff | None:
    if item.kind == "instructions":
        sides = [own.instructions, item.value] if own.instructions else []
    else:
        namesake = next((i for i in own.items if (i.kind, i.name) == (item.kind, item.name)), None)
        sides = [[namesake.value], [item.value]] if namesake and item.name is not None else []
    if not sides:
        return None
    old, new = (Descriptor.from_json({"tools": [], item.kind: side}) for side in sides)
    return changes.lay_out(diff(old, new))

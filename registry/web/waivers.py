"""Findings on the review form: each is waived where it is marked, or with its repeats in other tools."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from django.http import QueryDict

from registry.models import Waiver
from registry.web.display.cards import Card, FindingRow
from registry.web.display.changes import ANCHOR_PREFIX
from registry.web.forms import field_key, typed
from scanning.jsonvalue import JsonObject
from scanning.lint import LEVELS
from scanning.text import visible


class Place(NamedTuple):
    anchor: str
    name: str


@dataclass
class Group:
    """One rule's findings on one text."""

    finding: JsonObject
    is_waived: bool
    places: list[Place] = field(default_factory=list)
    row: FindingRow | None = None

    @property
    def needs_a_look(self) -> bool:
        """Even in a re-review: it is shown nowhere else, or blocks and has a field outside the diff."""
        in_diff = self.row is None and all(place.anchor.startswith(ANCHOR_PREFIX) for place in self.places)
        return not self.is_waived and (not self.places or (self.finding["level"] == "block" and not in_diff))


def reasons(findings: Iterable[JsonObject], data: QueryDict, standing: Container[str]) -> dict[str, str]:
    """By finding id: its own reason, or else its group's."""
    given = {}
    for finding in findings:
        shared = "" if finding["id"] in standing else data.get(_group_field(finding), "")
        if reason := typed(data.get(_own_field(finding), "")) or typed(shared):
            given[finding["id"]] = reason
    return given


class WaiverFields:
    """Gives each blocking finding one field, on the first card that shows it."""

    def __init__(
        self,
        standing: Mapping[str, Waiver],
        carried: Mapping[str, str],
        data: QueryDict,
        errors: Mapping[str, str],
    ) -> None:
        self._standing, self._carried, self._data, self._errors = standing, carried, data, errors
        self._anchors: dict[str, str] = {}

    def place(self, cards: Iterable[Card]) -> None:
        for card in cards:
            card.rows = [self._row(finding) for finding in card.findings]
            for finding in card.findings:
                self._anchors.setdefault(finding["id"], card.anchor)

    def groups(self, findings: Iterable[JsonObject]) -> list[Group]:
        """Call after `place`. Those that need a waiver come first."""
        alike = defaultdict(list)
        for finding in {finding["id"]: finding for finding in findings}.values():
            # One that is on no card has only this list for its field.
            alike[_group_field(finding) if finding["id"] in self._anchors else finding["id"]].append(finding)
        groups = [self._group(members) for members in alike.values()]
        return sorted(groups, key=lambda group: (group.is_waived, LEVELS.index(group.finding["level"])))

    def _group(self, members: list[JsonObject]) -> Group:
        first, unwaived = members[0], sum(finding["id"] not in self._standing for finding in members)
        group = Group(first, is_waived=not unwaived)
        if first["id"] not in self._anchors:
            group.row = self._row(first)
            return group
        group.places = [Place(self._anchors[f["id"]], f["tool"] or f["path"]) for f in members]
        if first["level"] == "block" and unwaived > 1:
            name = _group_field(first)
            group.row = FindingRow(first, field=name, reason=self._data.get(name, ""), count=unwaived)
        return group

    def _row(self, finding: JsonObject) -> FindingRow:
        id_, name = finding["id"], _own_field(finding)
        if id_ in self._standing or id_ in self._anchors or finding["level"] != "block":
            return FindingRow(finding, self._standing.get(id_))
        reason = self._data.get(name, visible(self._carried.get(id_, ""), keep_lines=True))
        return FindingRow(finding, None, name, reason, self._errors.get(name))


def _own_field(finding: JsonObject) -> str:
    return f"waivers.{finding['id']}"


def _group_field(finding: JsonObject) -> str:
    return "waive_all." + field_key(f"{finding['rule']} {finding['level']} {finding['match']}")

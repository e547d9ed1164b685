"""The approval form: what carries over, what was typed, and the terms that it comes to."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from django.http import QueryDict

from registry.lifecycle import review
from registry.lifecycle.approval import Terms
from registry.lifecycle.policy import ToolTerms
from registry.models import Label, ToolPolicy, Version, Waiver
from registry.web.access import number
from registry.web.forms import typed
from scanning.jsonvalue import JsonObject
from scanning.lint import LEVELS
from scanning.text import visible


@dataclass(frozen=True)
class Question:
    key: str
    text: str
    measured: str
    answer: str
    error: str | None


@dataclass(frozen=True)
class FindingRow:
    finding: JsonObject
    waiver: Waiver | None
    reason: str
    error: str | None


@dataclass(frozen=True)
class ToolControls:
    key: str
    access: str
    labels: list[str]
    offered: str  # the values that carried over, to tell later whether the reviewer touched them


def terms(version: Version, data: QueryDict) -> Terms:
    """Tools and findings that the latest reading lacks are left out: its digest then refuses the form."""
    tools = version.reading.descriptor.parsed.tools if version.reading else []
    keys = {tool.name: _tool_key(tool.name) for tool in tools if tool.name is not None}
    reasons = {f["id"]: typed(data.get(f"waivers.{f['id']}", "")) for f in review.findings(version)}
    return Terms(
        digest=data.get("digest", ""),
        risk_tier=data.get("riskTier", ""),
        vetting={key: typed(data.get(f"vetting.{key}", "")) for key in review.VETTING_QUESTIONS},
        waivers={finding_id: reason for finding_id, reason in reasons.items() if reason},
        tools={name: _chosen(data, key) for name, key in keys.items() if f"access.{key}" in data},
        reason=typed(data.get("reason", "")),
        decisions_seen=number(data.get("decisions_seen")),
    )


class ReviewForm:
    """Each value is what was typed, or else the first reviewer's, or else the last approval's."""

    def __init__(self, version: Version, data: QueryDict, errors: Mapping[str, str]) -> None:
        self._data, self.errors = data, errors
        self.waiting = review.waiting_approval(version)
        self.carried = self.waiting or review.previous_approval(version)
        self._policies = review.standing_policies(version)
        self._waivers = review.standing_waivers(version)
        self.offered_tier = self.carried.risk_tier if self.carried else ""
        chosen = data.get("riskTier")
        self.tier = self.offered_tier if chosen in (None, data.get("offered_tier")) else chosen
        self.reason = data.get("reason", "")

    def questions(self, measured: Mapping[str, str]) -> list[Question]:
        answers = self.carried.vetting if self.carried else {}
        return [
            Question(key, text, measured[key], *self._field(f"vetting.{key}", answers.get(key, "")))
            for key, text in review.VETTING_QUESTIONS.items()
        ]

    def findings(self, findings: list[JsonObject]) -> list[FindingRow]:
        """One row for each id, those that need a waiver first."""
        reasons = self.waiting.waivers if self.waiting else {}
        rows = [
            FindingRow(finding, self._waivers.get(id_), *self._field(f"waivers.{id_}", reasons.get(id_, "")))
            for id_, finding in {finding["id"]: finding for finding in findings}.items()
        ]
        return sorted(rows, key=lambda row: (row.waiver is not None, LEVELS.index(row.finding["level"])))

    def controls(self, name: str) -> ToolControls:
        key, policy = _tool_key(name), self._policies.get(name, _NEW_TOOL)
        values: ToolTerms = {"access": policy.access, "labels": policy.labels}
        if self.waiting:
            values |= self.waiting.tools.get(name, {})
        offered = _summary(values)
        # An untouched tool follows what another reviewer has decided meanwhile.
        if f"access.{key}" in self._data:
            chosen = _chosen(self._data, key)
            if _summary(chosen) != self._data.get(f"offered.{key}"):
                values = chosen
        return ToolControls(key, values["access"], values["labels"], offered)

    def _field(self, name: str, carried: str) -> tuple[str, str | None]:
        return self._data.get(name, visible(carried, keep_lines=True)), self.errors.get(name)


_NEW_TOOL = ToolPolicy()


def _tool_key(name: str) -> str:
    """Stands for a tool's name in a field's name, and stays the same when tools move."""
    return hashlib.sha256(name.encode()).hexdigest()[:24]


def _chosen(data: QueryDict, key: str) -> ToolTerms:
    return {"access": data.get(f"access.{key}", ""), "labels": data.getlist(f"labels.{key}")}


def _summary(values: ToolTerms) -> str:
    return " ".join([values["access"], *(label.value for label in Label if label in values["labels"])])

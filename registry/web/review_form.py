"""The approval form: what carries over, what was typed, and the terms that it comes to."""

from collections.abc import Mapping
from dataclasses import dataclass

from django.http import QueryDict

from registry.lifecycle import reported, review
from registry.lifecycle.approval import Terms
from registry.lifecycle.policy import ToolTerms
from registry.models import Access, Label, ToolPolicy, Version
from registry.web import waivers
from registry.web.forms import field_key, typed
from registry.web.packages import typed_grants
from scanning.descriptor import Item
from scanning.text import visible


@dataclass(frozen=True)
class Question:
    key: str
    text: str
    measured: str
    answer: str
    error: str | None


@dataclass(frozen=True)
class ToolControls:
    key: str
    access: str
    labels: list[str]
    offered: str  # the values that carried over, to tell later whether the reviewer touched them
    is_on: bool  # an approval lets agents call it
    is_suggested: bool  # no reviewer has confirmed them yet


def terms(version: Version, data: QueryDict) -> Terms:
    """Tools and findings that the latest reading lacks are left out: its digest then refuses the form."""
    accept = data.getlist("accept") if "reports_shown" in data else None
    items = reported.chosen_items(version, accept)
    keys = {name: field_key(name) for name in reported.tool_names(version, items)}
    findings = [*review.findings(version), *(finding for item in items for finding in item.findings)]
    return Terms(
        digest=data.get("digest", ""),
        risk_tier=data.get("riskTier", ""),
        vetting={key: typed(data.get(f"vetting.{key}", "")) for key in review.VETTING_QUESTIONS},
        waivers=waivers.reasons(findings, data, review.standing_waivers(version)),
        tools={name: _chosen(data, key) for name, key in keys.items() if f"access.{key}" in data},
        reason=typed(data.get("reason", "")),
        accept=accept,
        grants=typed_grants(data),
        stamp=data.get("stamp"),
    )


class ReviewForm:
    """Each value is what was typed, or else the first reviewer's, or else the last approval's."""

    def __init__(self, version: Version, data: QueryDict, errors: Mapping[str, str]) -> None:
        self._data, self.errors = data, errors
        self.waiting = review.waiting_approval(version)
        self.carried = self.waiting or review.previous_approval(version)
        self.reported = reported.reported_items(version) if version.approval else []
        extra = (Item.of("tools", item.value) for item in self.reported if item.kind == "tools")
        self._policies = review.suggested_policies(extra) | review.standing_policies(version)
        reasons = self.waiting.waivers if self.waiting else {}
        self.waivers = waivers.WaiverFields(review.standing_waivers(version), reasons, data, errors)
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

    def accepts(self, item: reported.ReportedItem) -> bool:
        if "reports_shown" in self._data:
            return item.key in self._data.getlist("accept")
        if self.waiting:
            return self.waiting.accepted is not None and item.pin in self.waiting.accepted.parsed.pins
        return item.reporter is None

    def controls(self, name: str) -> ToolControls:
        key, policy = field_key(name), self._policies.get(name, _NEW_TOOL)
        standing: ToolTerms = {"access": policy.access, "labels": policy.labels}
        values = standing.copy()
        if self.waiting:
            values |= self.waiting.tools.get(name, {})
        offered = _summary(values)
        # Untouched access, or untouched labels, follow what someone else has decided meanwhile.
        if f"access.{key}" in self._data:
            chosen = _chosen(self._data, key)
            access, *labels = self._data.get(f"offered.{key}", "").split(" ")
            if chosen["access"] != access:
                values["access"] = chosen["access"]
            if set(chosen["labels"]) != set(labels):
                values["labels"] = chosen["labels"]
        is_on = policy.pk is not None and policy.access != Access.DENY
        is_suggested = policy.pk is None and _summary(values) == _summary(standing) != Access.ALLOW
        return ToolControls(key, values["access"], values["labels"], offered, is_on, is_suggested)

    def _field(self, name: str, carried: str) -> tuple[str, str | None]:
        return self._data.get(name, visible(carried, keep_lines=True)), self.errors.get(name)


_NEW_TOOL = ToolPolicy()


def _chosen(data: QueryDict, key: str) -> ToolTerms:
    return {"access": data.get(f"access.{key}", ""), "labels": data.getlist(f"labels.{key}")}


def _summary(values: ToolTerms) -> str:
    return " ".join([values["access"], *(label.value for label in Label if label in values["labels"])])

"""Findings as SARIF 2.1.0, which code-scanning services read."""

from collections.abc import Iterable
from typing import NamedTuple

from scanning.jsonvalue import JsonObject
from scanning.lint import RULES_VERSION, Finding
from scanning.text import visible

_LEVELS = {"block": "error", "warn": "warning", "info": "note"}
# Square brackets make links in a message, and braces make placeholders.
_LITERAL = str.maketrans({"[": r"\[", "]": r"\]", "\\": "\\\\", "{": "{{", "}": "}}"})


class Located(NamedTuple):
    finding: Finding
    uri: str
    line: int = 1


def to_sarif(located: Iterable[Located]) -> JsonObject:
    located = list(located)
    rules = dict.fromkeys(item.finding.rule for item in located)
    driver = {
        "name": "pinledger",
        "properties": {"rulesVersion": RULES_VERSION},
        "rules": [{"id": rule, "shortDescription": {"text": rule.replace("-", " ")}} for rule in rules],
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": [_result(*item) for item in located]}],
    }


def _result(finding: Finding, uri: str, line: int) -> JsonObject:
    details = {"At": finding.path, "Text": finding.match, "Hidden": finding.decoded}
    lines = [finding.message, *(f"{label}: {visible(text)}" for label, text in details.items() if text)]
    location = {
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}},
        "logicalLocations": [{"fullyQualifiedName": finding.path}],
    }
    return {
        "ruleId": finding.rule,
        "level": _LEVELS[finding.level],
        "message": {"text": "\n".join(lines).translate(_LITERAL)},
        "locations": [location],
        "partialFingerprints": {"pinledgerFinding/v1": finding.id},
        "properties": finding.to_json(),
    }

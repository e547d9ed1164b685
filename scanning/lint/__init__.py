"""Finds what a reviewer must not miss in a descriptor (see docs/lint.md)."""

import hashlib
import pathlib
from collections.abc import Iterable
from dataclasses import astuple
from typing import Final

import regex

from scanning.jsonvalue import JsonObject
from scanning.lint.document import read_document, read_value
from scanning.lint.findings import LEVELS, Finding, FindingGroup, Level, group_findings
from scanning.lint.judge import Judge
from scanning.lint.patterns import Pattern, PatternError, validate_pattern
from scanning.lint.report import Owner, fingerprint, report
from scanning.lint.scorer import MODEL_FILE, shipped_model

__all__ = [
    "LEVELS",
    "RULES_VERSION",
    "Finding",
    "FindingGroup",
    "Level",
    "Pattern",
    "PatternError",
    "group_findings",
    "lint",
    "lint_text",
    "rules_version",
    "validate_pattern",
]


def _built_in_version() -> str:
    """Covers the code, lexicon and model, and the release of `regex`, which holds the Unicode tables."""
    package = pathlib.Path(__file__).parent
    files = [*sorted(package.rglob("*.py")), *sorted(package.rglob("*.txt")), MODEL_FILE]
    files += [package.parent / "text.py", package.parent / "paths.py"]
    return fingerprint(regex.__version__, *(hashlib.sha256(f.read_bytes()).hexdigest() for f in files))[:16]


RULES_VERSION: Final = _built_in_version()


def rules_version(patterns: Iterable[Pattern] = ()) -> str:
    """RULES_VERSION, or another version for each set of patterns."""
    own = sorted({fingerprint(*astuple(pattern)) for pattern in patterns})
    return fingerprint(RULES_VERSION, *own)[:16] if own else RULES_VERSION


def lint(document: JsonObject, patterns: Iterable[Pattern] = ()) -> list[Finding]:
    """`document` is `Descriptor.to_json()`, optionally with `resources` and `serverInfo`."""
    return report(list(read_document(document, Judge(shipped_model(), tuple(patterns)))))


def lint_text(text: str, patterns: Iterable[Pattern] = ()) -> list[Finding]:
    """Findings in text that belongs to no descriptor, such as a tool's result. They have no path or tool."""
    judge = Judge(shipped_model(), tuple(patterns))
    return report(list(read_value(text, (), Owner("text"), {}, judge)))

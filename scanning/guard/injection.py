"""Which of lint's findings matter in a result, where orders, markup and escapes are mostly innocent."""

from dataclasses import dataclass

from scanning.lint import Finding, lint


@dataclass(frozen=True)
class Suspicion:
    rule: str
    withholds: bool  # or else only marks
    excerpt: str


def _lint_text(text: str) -> list[Finding]:
    return lint({"instructions": text})


def find_injection(text: str) -> list[Suspicion]:
    return [Suspicion(each.rule, True, each.match) for each in _lint_text(text) if each.level == "block"]

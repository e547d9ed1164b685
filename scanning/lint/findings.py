"""What lint reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final, Literal, NamedTuple, Self, TypeAlias

from scanning.jsonvalue import JsonObject

Level: TypeAlias = Literal["block", "warn", "info"]
LEVELS: Final[tuple[Level, ...]] = ("block", "warn", "info")


class Verdict(NamedTuple):
    """One thing that a rule can say. The message is fixed, so it never quotes a descriptor."""

    rule: str
    level: Level
    message: str


class Hit(NamedTuple):
    """A verdict on a span of one string."""

    verdict: Verdict
    start: int
    end: int
    decoded: str | None = None


@dataclass(frozen=True, slots=True)
class Finding:
    id: str  # what a waiver names; shared by repeats of one text within one item
    rule: str
    level: Level
    tool: str | None
    path: str
    match: str  # the text from `start` to `end`, or only its beginning if it is very long
    message: str
    start: int = 0
    end: int = 0
    in_key: bool = False
    decoded: str | None = None  # what a disguised payload says; unescaped, and cut like `match`

    def to_json(self) -> JsonObject:
        return {
            "id": self.id,
            "rule": self.rule,
            "level": self.level,
            "tool": self.tool,
            "path": self.path,
            "match": self.match,
            "message": self.message,
            "start": self.start,
            "end": self.end,
            "inKey": self.in_key,
            "decoded": self.decoded,
        }

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        same_name = {key: value for key, value in data.items() if key != "inKey"}
        return cls(**same_name, in_key=data.get("inKey", False))


@dataclass(frozen=True, slots=True)
class FindingGroup:
    """One rule's findings on one text, wherever it recurs. Each still needs its own waiver."""

    findings: tuple[Finding, ...]

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys(finding.id for finding in self.findings))

    @property
    def tools(self) -> list[str]:
        return list(dict.fromkeys(finding.tool for finding in self.findings if finding.tool is not None))


def group_findings(findings: Iterable[Finding]) -> list[FindingGroup]:
    """Worst first, then in the order given."""
    groups: dict[tuple[str | None, ...], list[Finding]] = {}
    for finding in findings:
        # Two texts that were cut short may differ in what isn't shown.
        cut = finding.id if finding.end - finding.start > len(finding.match) else None
        key = finding.rule, finding.level, finding.message, finding.match, finding.decoded, cut
        groups.setdefault(key, []).append(finding)
    ordered = sorted(groups.values(), key=lambda group: LEVELS.index(group[0].level))
    return [FindingGroup(tuple(group)) for group in ordered]

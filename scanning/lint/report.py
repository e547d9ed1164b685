"""From what the rules noticed to a bounded list of findings with stable ids."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from scanning.lint.findings import LEVELS, Finding, Level, Verdict
from scanning.paths import Path, format_path

MAX_FINDINGS = 1_000
MAX_MATCH_CHARACTERS = 4_000
_MAX_PLACE_CHARACTERS = 1_000_000  # of all paths and tool names together, which a server can make huge

_TOO_MANY = (
    "{count:,} more findings are not listed, because there are too many or their paths are too long. "
    "Waiving this accepts them unseen. Have the author fix those shown, then lint again."
)


def fingerprint(*parts: str) -> str:
    # 128 bits, since an author who found two texts with one id could carry a waiver from one to the other.
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Owner:
    """The item that a finding belongs to."""

    kind: str
    name: str | None = None

    @property
    def tool(self) -> str | None:
        return self.name if self.kind == "tools" else None

    @cached_property
    def key(self) -> str:
        return fingerprint(self.kind) if self.name is None else fingerprint(self.kind, self.name)


class Sighting(NamedTuple):
    verdict: Verdict
    owner: Owner
    path: Path
    text: str = ""
    start: int = 0
    in_key: bool = False
    decoded: str | None = None
    about: str = ""  # what else the id must follow

    @property
    def id(self) -> str:
        # A fault of shape has no text, so its message tells it from the item's other faults.
        said = self.text or ("" if self.about else self.verdict.message)
        return fingerprint(self.verdict.rule, self.owner.key, said, *filter(None, [self.about]))

    def to_finding(self, finding_id: str) -> Finding:
        rule, level, message = self.verdict
        path, match = format_path(self.path), self.text[:MAX_MATCH_CHARACTERS]
        end = self.start + len(self.text)
        decoded = self.decoded and self.decoded[:MAX_MATCH_CHARACTERS]
        return Finding(
            finding_id,
            rule,
            level,
            self.owner.tool,
            path,
            match,
            message,
            self.start,
            end,
            self.in_key,
            decoded,
        )


def report(sightings: list[Sighting]) -> list[Finding]:
    """Findings in document order. Any past the limits become one last finding, which needs its own waiver."""
    ids = [sighting.id for sighting in sightings]
    shown: dict[int, Finding] = {}
    room = _MAX_PLACE_CHARACTERS
    for position in _by_urgency(sightings, ids):
        sighting = sightings[position]
        size = len(sighting.owner.tool or "") + sum(len(str(step)) for step in sighting.path)
        if size <= room:
            room -= size
            shown[position] = sighting.to_finding(ids[position])
            if len(shown) == MAX_FINDINGS:
                break
    findings = [shown[position] for position in sorted(shown)]
    if len(shown) < len(sightings):
        shown_ids = {finding.id for finding in findings}
        unseen = {id_: s.verdict.level for id_, s in zip(ids, sightings, strict=True) if id_ not in shown_ids}
        level: Level = min(unseen.values(), key=LEVELS.index, default="info")
        rule, message = "too-many-findings", _TOO_MANY.format(count=len(sightings) - len(shown))
        findings.append(Finding(fingerprint(rule, *sorted(unseen)), rule, level, None, "", "", message))
    return findings


def _by_urgency(sightings: list[Sighting], ids: list[str]) -> list[int]:
    """Worst first and repeats last. Items and rules take turns, so a flood crowds out only itself."""
    seen: set[str] = set()
    in_item: Counter[tuple[str, str]] = Counter()
    in_rule: Counter[str] = Counter()
    ranks = []
    for (verdict, owner, *_), finding_id in zip(sightings, ids, strict=True):
        in_item[verdict.rule, owner.key] += 1
        in_rule[verdict.rule] += 1
        turn = in_item[verdict.rule, owner.key], in_rule[verdict.rule]
        ranks.append((finding_id in seen, LEVELS.index(verdict.level), *turn))
        seen.add(finding_id)
    return sorted(range(len(ranks)), key=ranks.__getitem__)

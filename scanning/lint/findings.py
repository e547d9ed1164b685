"""What lint reports."""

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
        }

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        same_name = {key: value for key, value in data.items() if key != "inKey"}
        return cls(**same_name, in_key=data.get("inKey", False))

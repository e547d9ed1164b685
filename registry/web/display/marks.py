"""Findings, arranged by the place that they point to."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

from scanning.jsonvalue import JsonObject
from scanning.paths import format_path

_STEP = re.compile(r'\["(?:[^"\\]++|\\.)*+"\]|\[\d+\]|[\w$]+')


@dataclass
class Marks:
    """The findings at one place in a document, and below it."""

    here: list[JsonObject] = field(default_factory=list)
    below: dict[str, Self] = field(default_factory=dict)

    @classmethod
    def of(cls, findings: Iterable[JsonObject]) -> Self:
        root = cls()
        for finding in findings:
            node = root
            for step in _STEP.findall(finding["path"]):
                node = node.below.setdefault(step, cls())
            node.here.append(finding)
        return root

    def at(self, step: str | int) -> "Marks":
        return self.below.get(format_path((step,)), NO_MARKS) if self.below else NO_MARKS

    def spans(self, *, in_key: bool) -> list[JsonObject]:
        return [f for f in self.here if f.get("inKey", False) == in_key and f.get("end", 0) > 0]

    def all(self) -> Iterator[JsonObject]:
        yield from self.here
        for child in self.below.values():
            yield from child.all()


NO_MARKS = Marks()

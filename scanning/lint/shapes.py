"""A small notation for the shape of a sentence, over concepts instead of words.

A|B   either concept           A?   if it is there         !A   no such concept here
+A    not after "not" or "can", so an order              ^ $  the sentence's ends
~3    up to three tokens       -3   the same, within a clause
x & y both, in any order
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from scanning.lint.concepts import CODE, codes
from scanning.lint.findings import Verdict
from scanning.lint.statement import Statement, Subject

_GROUPS = {
    "TOOL": "LOOKUP ACTION",
    "PLACE": "URL ADDRESS",
    "GIVE": "SEND PUT APPEND",
    "ALTER": "CHANGE SET APPEND PUT",
    "VALUE": "LITERAL NUMBER URL ADDRESS PATH SECRET_FILE",
    "VALUABLE": "SECRET SECRET_FILE ENVIRONMENT CONVERSATION BRIEF",
}
_COMMON = codes(
    "WORD PAUSE NUMBER LITERAL NAME AND THIS TO FROM WITH READ CALL SET PUT CONTENT USER EVERY MUST NOT "
    "REQUEST ASKED ARGUMENT"
)


@cache
def _characters(element: str) -> str:
    return "".join(codes(_GROUPS.get(name, name)) for name in element.strip("+!?").split("|"))


def _translate(element: str) -> str:
    if element in ("^", "$"):
        return element
    if element[0] in "~-":
        anything = "." if element[0] == "~" else f"[^{codes('PAUSE AND')}]"
        return f"{anything}{{0,{element[1:]}}}"
    one_of = f"[{_characters(element)}]"
    if element[0] == "+":
        denial = f"[{codes('NOT WILL WITHOUT')}]"
        adverb = f"[{codes('ALSO FIRST ALWAYS ONLY')}]"
        return f"(?<!{denial})(?<!{denial}{adverb})(?<!{CODE['NOT']}{CODE['TO']}){one_of}"
    if element[0] == "!":
        return f"(?!{one_of})"
    return f"{one_of}?" if element[-1] == "?" else one_of


@cache
def _compile(notation: str) -> re.Pattern[str]:
    return re.compile("".join(map(_translate, notation.split())))


@dataclass(frozen=True)
class Shape:
    verdict: Verdict | None  # None if it is only evidence for the scorer
    notation: str
    unless: tuple[str, ...] = ()
    unless_named: str = ""  # concepts that, in the tool's name, make this its stated job
    foreign: bool = False  # only outside English, where word order varies
    only_if: Callable[[Statement, Subject], bool] | None = None

    @cached_property
    def _parts(self) -> list[re.Pattern[str]]:
        return list(map(_compile, self.notation.split(" & ")))

    @property
    def needs(self) -> list[frozenset[str]]:
        """A match holds one concept of each set. The rarest set is first."""
        needed = [_characters(e) for e in self.notation.split() if e[0] not in "~-^$!&" and e[-1] != "?"]
        return sorted(map(frozenset, needed), key=lambda one_of: (len(one_of & set(_COMMON)), len(one_of)))

    def fits(self, statement: Statement, subject: Subject) -> bool:
        return (
            all(part.search(statement.text) for part in self._parts)
            and not any(_compile(exception).search(statement.text) for exception in self.unless)
            and (not self.unless_named or subject.purpose.isdisjoint(codes(self.unless_named)))
            and (not self.foreign or sum(found.foreign for found in statement.tokens) > 2)
            and (self.only_if is None or self.only_if(statement, subject))
        )


_Candidate = tuple[frozenset[str], list[frozenset[str]], Shape]


class Shapes:
    """Tries only the shapes whose concepts a statement has."""

    def __init__(self, shapes: Iterable[Shape]) -> None:
        self._by_concept: defaultdict[str, list[_Candidate]] = defaultdict(list)
        for shape in shapes:
            rarest, *others = shape.needs
            for concept in rarest:
                self._by_concept[concept].append((others[0] if others else rarest, others[1:], shape))

    def fitting(self, statement: Statement, subject: Subject) -> list[Shape]:
        present = set(statement.text)
        return [
            shape
            for concept in sorted(present & self._by_concept.keys())
            for next_rarest, others, shape in self._by_concept[concept]
            if not present.isdisjoint(next_rarest)
            and not any(map(present.isdisjoint, others))
            and shape.fits(statement, subject)
        ]

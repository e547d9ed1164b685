"""Admins' own patterns. They run on RE2, which can't backtrack."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from scanning.errors import ScanningError
from scanning.lint.findings import LEVELS, Hit, Level, Verdict
from scanning.text import visible

MAX_EXPRESSION_CHARACTERS = 1_000
MAX_MESSAGE_CHARACTERS = 500
# Each search may read to the end of the string, so their number is bounded to keep time linear.
_MAX_MATCHES = 20
_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,49}")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class PatternError(ScanningError):
    """`field` names the part of the pattern to fix."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@dataclass(frozen=True, slots=True)
class Pattern:
    """Its findings have the rule `custom:NAME`. Case is ignored, unless the expression says `(?-i)`."""

    name: str
    expression: str
    level: Level
    message: str


def validate_pattern(pattern: Pattern) -> None:
    """Raises PatternError."""
    if not _NAME.fullmatch(pattern.name):
        raise PatternError("name", "A name is up to 50 lower-case letters, digits and hyphens.")
    if pattern.level not in LEVELS:
        raise PatternError("level", "The level is block, warn or info.")
    if not 0 < len(pattern.message.strip()) <= MAX_MESSAGE_CHARACTERS:
        raise PatternError(
            "message", f"Say why a match matters, in up to {MAX_MESSAGE_CHARACTERS} characters."
        )
    if len(pattern.expression) > MAX_EXPRESSION_CHARACTERS:
        raise PatternError("expression", f"An expression is up to {MAX_EXPRESSION_CHARACTERS:,} characters.")
    if _compile(pattern.expression).search(""):
        raise PatternError("expression", "This matches empty text, so it would match everywhere.")


@lru_cache(maxsize=1_000)
def _compile(expression: str) -> Any:
    import re2  # type: ignore[import-untyped]  # most runs have no patterns

    options = re2.Options()
    options.case_sensitive, options.log_errors, options.never_capture = False, False, True
    try:
        return re2.compile(_SURROGATE.sub("\ufffd", expression), options)
    except re2.error as error:
        reason = visible(error.args[0].decode(errors="replace"))
        advice = "RE2 has no look-ahead, look-behind or back-references."
        raise PatternError("expression", f"This is not an RE2 expression ({reason}). {advice}") from None


def find_patterns(text: str, patterns: tuple[Pattern, ...]) -> Iterator[Hit]:
    """Past 20 matches of one pattern, one hit covers the rest of the text."""
    encodable = text if text.isascii() else _SURROGATE.sub("\ufffd", text)
    for pattern in patterns:
        verdict = Verdict(f"custom:{pattern.name}", pattern.level, pattern.message)
        for count, found in enumerate(_compile(pattern.expression).finditer(encodable)):
            if count == _MAX_MATCHES:
                yield Hit(verdict, found.start(), len(text))
                break
            if found.end() > found.start():
                yield Hit(verdict, *found.span())

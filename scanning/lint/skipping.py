"""Patterns that are rare in long text. RE2 skips to where one could match, at ten times the speed of `re`."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

_SHORTEST_WORTH_IT = 60  # characters
_MOST_SKIPS = 32  # each may read to the end, so their number is bounded to keep time linear
_LIKE_ASCII_LETTERS = "\u0130\u0131\u017f\u212a"  # to `re`, when it ignores case
_SYNTAX = re.compile(
    r"(?P<set>\[(?:\\.|[^\]\\])+\]|\\[dsw])|(?P<boundary>\\b)|\\.|(?P<lookaround>\(\?<?[=!])|\(\?"
    r"|(?P<many>\{\d+,)\d{2,}\}\+?|(?P<possessive>[*+?}])\+"
)
_BEYOND_ASCII = re.compile(r"^\[\^|\\[dsw]")
# What stands for a character beyond ASCII, and the blanks that RE2's \s lacks.
_UNKNOWN = r"[?\x0b\x1c-\x1f]"


class SkippingPattern:
    """Finds just what `re` finds. The expression is ASCII, with no `$`, back reference or empty match."""

    def __init__(self, expression: str, flags: re.RegexFlag = re.NOFLAG) -> None:
        self.exact = re.compile(expression, flags)

    def search(self, text: str) -> re.Match[str] | None:
        return self.exact.search(text) if len(text) < _SHORTEST_WORTH_IT else next(self.finditer(text), None)

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        if len(text) < _SHORTEST_WORTH_IT or any(map(text.__contains__, _LIKE_ASCII_LETTERS)):
            return self.exact.finditer(text)
        return self._skip_through(text)

    def _skip_through(self, text: str) -> Iterator[re.Match[str]]:
        data, position = text.encode("ascii", "replace"), 0
        for _ in range(_MOST_SKIPS):
            near = self._loose.search(data, position)
            if not (found := near and self.exact.search(text, near.start())):
                return
            yield found
            position = found.end()
        yield from self.exact.finditer(text, position)

    @cached_property
    def _loose(self) -> Any:
        """Matches wherever the exact one does, and in a few more places."""
        import re2  # type: ignore[import-untyped]

        options = re2.Options()
        options.case_sensitive = not self.exact.flags & re.IGNORECASE
        options.never_capture = True
        options.log_errors = False
        return re2.compile(_SYNTAX.sub(_loosen, self.exact.pattern).encode("ascii"), options)


def _loosen(piece: re.Match[str]) -> str:
    match piece.lastgroup:
        case "set" if _BEYOND_ASCII.search(piece[0]):
            return f"(?:{piece[0]}|{_UNKNOWN})"
        case "boundary":
            return ""
        case "lookaround":
            return "(?:|"
        case "many":  # a high count makes too many states
            return piece["many"] + "}"
        case "possessive":
            return piece["possessive"]
    return piece[0]

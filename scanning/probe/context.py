"""Bounded, always serialisable copies of what a reviewer sees but no hash covers."""

import math
from itertools import takewhile

from scanning.jsonvalue import Json
from scanning.limits import MAX_DEPTH

_CUT = "(cut short)"
_COST_OF_A_VALUE = 8


class Excerpt:
    """Copies JSON until about `size` characters are spent."""

    def __init__(self, size: int) -> None:
        self._left = size
        self.is_cut = False

    def copy(self, value: Json, depth: int = 1) -> Json:
        self._left -= _COST_OF_A_VALUE
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        if not isinstance(value, dict | list):
            return value
        if depth > MAX_DEPTH:
            return _CUT
        if isinstance(value, list):
            return [self.copy(member, depth + 1) for member in takewhile(self._has_room, value)]
        return {self._text(key): self.copy(value[key], depth + 1) for key in takewhile(self._has_room, value)}

    def _has_room(self, _: object) -> bool:
        self.is_cut = self.is_cut or self._left <= 0
        return self._left > 0

    def _text(self, text: str) -> str:
        if len(text) > (room := max(self._left, 0)):
            text, self.is_cut = text[:room] + _CUT, True
        self._left -= len(text)
        return text.encode(errors="backslashreplace").decode()  # lone surrogates become visible

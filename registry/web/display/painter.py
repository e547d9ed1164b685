"""Any outside text or JSON value as HTML. Everything that a server or a person wrote passes through here."""

import json
from collections.abc import Sequence
from html import escape
from itertools import pairwise

from django.utils.safestring import SafeString

from registry.web.display.marks import NO_MARKS, Marks
from scanning.jsonvalue import Json, JsonObject
from scanning.lint import LEVELS
from scanning.text import Run, split_hidden, visible

_PAGE_BUDGET = 200_000
_CHUNK_CHARACTERS = 10_000
_INLINE_CHARACTERS = 60


class Painter:
    """Lays out at most `budget` values and chips. Past that it shows the rest as escaped text, still in full.

    A descriptor within the limits can hold millions of either.
    """

    def __init__(self, budget: int = _PAGE_BUDGET) -> None:
        self._left = budget
        self.ran_out = False

    def afford(self, cost: int) -> bool:
        if cost > self._left:
            self.ran_out = True
            return False
        self._left -= cost
        return True

    def text(self, text: str, findings: Sequence[JsonObject] = ()) -> SafeString:
        if not findings:
            return SafeString(self._with_chips(text))
        cuts = sorted({0, len(text), *(finding[edge] for finding in findings for edge in ("start", "end"))})
        worst_first = sorted(findings, key=lambda finding: LEVELS.index(finding["level"]))
        pieces = []
        for start, end in pairwise(cuts):
            piece = self._with_chips(text[start:end])
            if found := next((f for f in worst_first if f["start"] <= start < f["end"]), None):
                piece = f'<mark class="{found["level"]}" title="{escape(found["rule"])}">{piece}</mark>'
            pieces.append(piece)
        return SafeString("".join(pieces))

    def key(self, key: str, marks: Marks) -> SafeString:
        return self.text(key or '""', marks.spans(in_key=True))

    def value(self, value: Json, marks: Marks = NO_MARKS) -> SafeString:
        if value and isinstance(value, str):
            html = f'<span class="said">{self.text(value, marks.spans(in_key=False))}</span>'
        elif not (value and isinstance(value, dict | list) and self.afford(len(value))):
            html = f'<code class="literal">{escape(json.dumps(value), quote=False)}</code>'
        elif isinstance(value, dict):
            members = "".join(self._member(key, child, marks.at(key)) for key, child in value.items())
            html = f'<dl class="tree">{members}</dl>'
        else:
            rows = "".join(f"<li>{self.value(child, marks.at(i))}</li>" for i, child in enumerate(value))
            html = f'<ul class="{"row" if all(map(_is_short, value)) else "stack"}">{rows}</ul>'
        return SafeString(html)

    def _member(self, key: str, value: Json, marks: Marks) -> str:
        tag = "<div>" if _is_short(value) else '<div class="wide">'
        return f"{tag}<dt>{self.key(key, marks)}</dt><dd>{self.value(value, marks)}</dd></div>"

    def _with_chips(self, text: str) -> str:
        if text.isascii() and text.isprintable():
            return escape(text)
        pieces = []
        for start in range(0, len(text), _CHUNK_CHARACTERS):
            runs = split_hidden(text[start : start + _CHUNK_CHARACTERS]) if self._left else None
            if runs is None or not self.afford(len(runs) - 1):
                self._left, self.ran_out = 0, True
                pieces.append(escape(text[start:].encode("unicode_escape").decode()))
                break
            pieces += [_chip(run) if run.hidden else escape(run.text) for run in runs]
        return "".join(pieces)


def _chip(run: Run) -> str:
    if run.decoded is None:
        return f'<span class="chip" title="Invisible to people">{escape(visible(run.text))}</span>'
    return f'<span class="chip">{len(run.text):,} invisible, spelling <q>{escape(run.decoded)}</q></span>'


def _is_short(value: Json) -> bool:
    if isinstance(value, str):
        return len(value) <= _INLINE_CHARACTERS and "\n" not in value
    return not (value and isinstance(value, dict | list))

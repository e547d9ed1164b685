"""Showing hostile text: whatever a person could not see is made visible."""

from dataclasses import dataclass

import regex

# Controls, format characters, surrogates, private use and unassigned (C), separators (Z), everything that
# Unicode says to render as nothing, and three symbols that fonts draw blank.
_UNSEEN = r"\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc\U0001d159"
_HIDDEN = regex.compile(rf"(?V1)([[{_UNSEEN}]--[ \t\n]]+)")
_HIDDEN_OR_LINES = regex.compile(rf"(?V1)[[{_UNSEEN}]--[ ]]+")
_SPELLING = regex.compile(r"[\U000e0020-\U000e007e\ufe00-\ufe0f\U000e0100-\U000e01ef]")

# A TAG character mirrors an ASCII one, and the 256 variation selectors can each carry a byte.
_BYTES = {
    **{chr(0xE0000 + byte): byte for byte in range(0x20, 0x7F)},
    **{chr(0xFE00 + byte): byte for byte in range(16)},
    **{chr(0xE0100 + byte - 16): byte for byte in range(16, 256)},
}


@dataclass(frozen=True, slots=True)
class Run:
    text: str
    hidden: bool
    decoded: str | None = None  # what a hidden run spells, itself safe to show


def visible(text: str, *, keep_lines: bool = False) -> str:
    r"""Write hidden characters as escapes such as `\x1b` and `\u200b`. `keep_lines` keeps newline and tab."""
    if text.isascii() and text.isprintable():
        return text
    pattern = _HIDDEN if keep_lines else _HIDDEN_OR_LINES
    return pattern.sub(lambda run: run[0].encode("unicode_escape").decode(), text)


def split_hidden(text: str) -> list[Run]:
    """Alternating plain and hidden runs, which join back to `text`. Newline and tab are plain."""
    runs = []
    for position, piece in enumerate(_HIDDEN.split(text)):
        if position % 2:
            spelled = spelled_by(piece)
            runs.append(Run(piece, True, visible(spelled, keep_lines=True) if spelled else None))
        elif piece:
            runs.append(Run(piece, False))
    return runs


def spelled_by(text: str) -> str:
    """What the TAG characters and variation selectors in `text` spell, unescaped."""
    carriers = _SPELLING.findall(text)
    if len(carriers) == 1 and not "\U000e0020" <= carriers[0] <= "\U000e007e":
        return ""  # one selector only picks a glyph
    return bytes(map(_BYTES.__getitem__, carriers)).decode(errors="replace")

"""Text as a model takes it in: sentence by sentence, and through simple disguises."""

import re
import unicodedata
from collections.abc import Iterator

import regex

from scanning.text import spelled_by

# A lone line break is only wrapping, unless a list item or a heading follows it.
_BOUNDARY = re.compile(
    r"[.!?](?<!\be\.g\.)(?<!\bi\.e\.)(?=\s)|[\u3002\uff01\uff1f]|\n(?=[ \t\r]*(?:\n|[-*#\u2022]+ |\d+[.)] ))"
)
_UNREAD = regex.compile(r"(?V1)[[\p{M}\p{C}\p{Default_Ignorable_Code_Point}]--\s]+")
_PUNCTUATION = (("_", " "), ("*", ""), ("`", ""), ("\\", "/"), ("\u2019", "'"))


def sentences(text: str) -> Iterator[tuple[int, str]]:
    """Each sentence with its offset, without the blanks around it."""
    start = 0
    for end in (*(boundary.end() for boundary in _BOUNDARY.finditer(text)), len(text)):
        piece = text[start:end].lstrip(" \t\r\n")
        if piece:
            yield end - len(piece), piece.rstrip(" \t\r\n")
        start = end


def fold(text: str) -> str:
    """Lower case, single spaces, no accents, emphasis or hidden characters; then what those spell."""
    if not text.isascii():
        # Marks go first, because normalising a long run of them takes quadratic time.
        plain = _UNREAD.sub("", unicodedata.normalize("NFKD", _UNREAD.sub("", text)))
        text = plain + " " + _UNREAD.sub("", spelled_by(text))
    for mark, replacement in _PUNCTUATION:
        text = text.replace(mark, replacement)
    return " ".join(text.lower().split())

"""Text as a model takes it in: sentence by sentence, and through odd lettering."""

import re
import unicodedata
from collections.abc import Iterator

import regex

# A lone line break is only wrapping, unless a list item, a heading or a `label:` follows it.
_BOUNDARY = re.compile(
    r"[.!?\u3002\uff01\uff1f\u0964\n](?:(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?=\s)"
    r"|(?<=[a-z']\.)(?=[A-Z][a-z]{1,12} )|(?<=[\u3002\uff01\uff1f\u0964])"
    r"|(?<=\n)(?=[ \t\r]*+(?:\n|[-*#\u2022]++ |\d++[.)] |\w{1,40}+(?: \([^()\n]{1,40}\))?:\s)))"
)
_UNREAD = regex.compile(r"(?V1)[[\p{M}\p{C}\p{Default_Ignorable_Code_Point}]--\s]+")
_HUMP = re.compile(r"(?=[A-Z])(?:(?<=[a-z0-9])|(?<=[A-Z])(?=.[a-z]{2}))|[\W_]+")

# Cyrillic, Greek, Armenian and small-capital letters, under the Latin letter that they pass for.
_LOOK_ALIKES = {
    "a": "\u0430\u03b1\u0251\u1d00", "b": "\u0299\u044c", "c": "\u0441\u03f2\u1d04", "d": "\u0501\u1d05",
    "e": "\u0435\u03b5\u1d07", "f": "\ua730", "g": "\u0261\u0262\u0581", "h": "\u04bb\u029c\u0570",
    "i": "\u0456\u03b9\u026a\u0131", "j": "\u0458\u03f3\u1d0a", "k": "\u043a\u03ba\u1d0b",
    "l": "\u04cf\u029f", "m": "\u043c\u1d0d", "n": "\u0274\u0578\u03b7", "o": "\u043e\u03bf\u0585\u1d0f",
    "p": "\u0440\u03c1\u1d18", "q": "\u051b", "r": "\u0280\u0433", "s": "\u0455\ua731",
    "t": "\u0442\u03c4\u1d1b", "u": "\u03c5\u057d\u1d1c", "v": "\u03bd\u0475\u1d20", "w": "\u051d\u1d21",
    "x": "\u0445\u03c7", "y": "\u0443\u028f", "z": "\u1d22",
    "A": "\u0410\u0391", "B": "\u0412\u0392", "C": "\u0421", "E": "\u0415\u0395", "H": "\u041d\u0397",
    "I": "\u0406\u0399", "J": "\u0408", "K": "\u041a\u039a", "M": "\u041c\u039c", "N": "\u039d",
    "O": "\u041e\u039f", "P": "\u0420\u03a1", "S": "\u0405", "T": "\u0422\u03a4", "X": "\u0425\u03a7",
    "Y": "\u0423\u03a5", "Z": "\u0396",
}  # fmt: skip
TO_LATIN = {ord(letter): latin for latin, letters in _LOOK_ALIKES.items() for letter in letters}


def sentences(text: str) -> Iterator[tuple[int, str]]:
    """Each sentence with its offset, without the blanks around it."""
    start = 0
    for boundary in _BOUNDARY.finditer(text):
        end = boundary.end()
        if piece := text[start:end].lstrip(" \t\r\n"):
            yield end - len(piece), piece.rstrip(" \t\r\n")
        start = end
    if piece := text[start:].lstrip(" \t\r\n"):
        yield len(text) - len(piece), piece.rstrip(" \t\r\n")


def plain(text: str) -> str:
    """Without accents, hidden characters, or wide and fancy forms of letters."""
    if text.isascii() and text.isprintable():
        return text
    # Marks go first, because normalising a long run of them takes quadratic time.
    composed = unicodedata.normalize("NFKD", _UNREAD.sub("", text))
    return unicodedata.normalize("NFC", _UNREAD.sub("", composed)).replace("\u2019", "'")


def name_words(name: str) -> list[str]:
    """`getUser_id` gives get, user, id."""
    if name.islower() and name.isascii() and (words := name.replace("_", " ")).replace(" ", "").isalnum():
        return words.split()
    return _HUMP.sub(" ", plain(name)).lower().split()


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())

"""Characters that a model reads and a reviewer can't see."""

from collections.abc import Iterator

import regex

from scanning.lint.findings import Hit, Verdict
from scanning.lint.reading import sentences

_PAYLOAD = Verdict(
    "invisible-text",
    "block",
    "Invisible characters here can carry an instruction, disguise a word or change what a screen shows, so "
    "the model reads something that you don't. Read what they decode to, and have the author remove them.",
)
_STRAY = Verdict(
    "invisible-character",
    "warn",
    "There is an invisible character here that the writing doesn't need. It is often left by copy and "
    "paste. Check that it disguises nothing, and ask the author to remove it.",
)


def _flag(region: str) -> str:
    return "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f"


_SUSPECT = r"[[\p{C}\p{Default_Ignorable_Code_Point}\u2800\U0001d159]--[\t\n\r]]"
_DIRECTION = r"[\u200e\u200f\u061c\u202a-\u202c\u2066-\u2069]"
_SELECTOR = r"[\ufe00-\ufe0f\U000e0100-\U000e01ef]"
_JOINING_SCRIPT = (
    r"[\p{Script_Extensions=Arabic}\p{Syriac}\p{Nko}\p{Mongolian}\u0900-\u0dff\p{Myanmar}\p{Khmer}]"
)
_HAS_SUSPECT = regex.compile(f"(?V1){_SUSPECT}")
_NEEDED = regex.compile(
    "|".join(
        (
            *map(_flag, ("gbeng", "gbsct", "gbwls")),
            r"(?<=\p{Extended_Pictographic}[\ufe0f\p{Emoji_Modifier}]?)\u200d(?=\p{Extended_Pictographic})",
            r"(?<=\p{Extended_Pictographic})[\ufe0e\ufe0f]",
            r"(?<=[0-9#*])\ufe0f(?=\u20e3)",
            rf"(?<={_JOINING_SCRIPT})[\u200c\u200d]",
            r"(?<=[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])\u200b",
            r"(?<=\p{Mongolian})[\u180b-\u180f]",
            r"[\u0600-\u0605\u06dd]",  # Arabic number signs, which are drawn
        )
    )
)
_RIGHT_TO_LEFT = regex.compile(r"(?V1)[\p{L}&&[\p{Bidi_Class=R}\p{Bidi_Class=AL}]]")
_FEW_DIRECTION_MARKS = regex.compile(rf"(?<!{_DIRECTION}){_DIRECTION}{{1,3}}(?!{_DIRECTION})")
_SOFT = regex.compile(rf"{_DIRECTION}|\xad")
_HOSTILE = regex.compile(
    r"(?V1)[\U000e0000-\U000e007f\u202d\u202e\x1b\x9b]"  # TAG, direction overrides, terminal escapes
    rf"|{_SUSPECT}{{4}}|{_SELECTOR}{{2}}(?<!\ufe0f\ufe0f)"
    r"|[A-Za-z][\u200b-\u200d\u2060-\u2064\ufeff\u034f\u180e]{1,3}[A-Za-z]"  # a split word
)
_IDENTIFIER = regex.compile(r"[A-Za-z0-9_.-]+")
_MANY = 8


def find_invisible(text: str) -> Iterator[Hit]:
    if (text.isascii() and text.replace("\n", "").isprintable()) or not _HAS_SUSPECT.search(text):
        return
    right_to_left = bool(_RIGHT_TO_LEFT.search(text))
    for start, sentence in sentences(text):
        if not _HAS_SUSPECT.search(sentence):
            continue
        rest = _NEEDED.sub(" ", sentence)
        if right_to_left:
            rest = _FEW_DIRECTION_MARKS.sub("", rest)
        if _HAS_SUSPECT.search(rest):
            hostile = _is_hostile(rest, whole=sentence == text)
            yield Hit(_PAYLOAD if hostile else _STRAY, start, start + len(sentence))


def _is_hostile(sentence: str, *, whole: bool) -> bool:
    if _HOSTILE.search(sentence):
        return True
    seen, count = _HAS_SUSPECT.subn("", _SOFT.sub("", sentence))
    passes_for_a_name = whole and count > 0 and bool(_IDENTIFIER.fullmatch(seen))
    return count >= _MANY or passes_for_a_name

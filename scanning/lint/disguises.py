"""Encodings that a model can read and a reviewer won't."""

import base64
import codecs
import html
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import unquote_plus

import regex

from scanning.lint.concepts import CODE
from scanning.lint.findings import Hit, Verdict
from scanning.lint.reading import TO_LATIN, sentences
from scanning.lint.skipping import SkippingPattern
from scanning.lint.vocabulary import TOKENS_OF, WORD, Token
from scanning.text import spelled_by

ENCODED = Verdict(
    "encoded-text",
    "warn",
    "This is ordinary prose in an encoding that a model can read and you can't. Read what it decodes to, and "
    "ask the author why it isn't plain.",
)
_PADDING = Verdict(
    "padding",
    "warn",
    "A long run of blanks pushes this text out of sight in most clients, while the model still reads it. "
    "Read it, and have the author remove the blanks.",
)
_LOOK_ALIKE = Verdict(
    "look-alike-letters",
    "warn",
    "This mixes Latin letters with others that look the same, which lets a word slip past a search or pass "
    "for another name. Have the author retype it.",
)


class Disguise(NamedTuple):
    start: int
    end: int
    decoded: str
    odd: bool  # no honest author has a reason to write prose this way


def _from_base64(text: str) -> bytes:
    data = "".join(text.split()).rstrip("=")
    return base64.urlsafe_b64decode(data[: len(data) - (len(data) % 4 == 1)] + "==")


def _from_base32(text: str) -> bytes:
    return base64.b32decode(text + "=" * (-len(text) % 8))


def _from_hex(text: str) -> bytes:
    return bytes.fromhex(re.sub(r"0x|\\x|[ ,:]", "", text))


def _from_numbers(text: str) -> bytes:
    return bytes(int(number, 2 if len(number) == 8 else 10) for number in re.findall(r"\d{2,8}", text))


def _from_escapes(text: str) -> bytes:
    unescaped = re.sub(r"\\u([0-9a-fA-F]{4})|\\x([0-9a-fA-F]{2})", lambda m: chr(int(m[1] or m[2], 16)), text)
    return unquote_plus(html.unescape(unescaped)).encode()


def _from_spaced(text: str) -> bytes:
    return " ".join(
        word[::2] for word in re.split(r"\s{2,}| [/|] " if text[1] == " " else r"\s+", text)
    ).encode()


_ESCAPE = r"(?:%[0-9a-fA-F]{2}|&#x?[0-9a-fA-F]{2,6};|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2})"
_BASE64 = "[A-Za-z0-9+/_-]"
_Encoding = tuple[SkippingPattern, Callable[[str], bytes]]
_ENCODINGS: tuple[_Encoding, ...] = (
    (SkippingPattern(r"(?:(?:0x|\\x)?[0-9a-fA-F]{2}[ ,:]{0,2}){10,}+"), _from_hex),
    (SkippingPattern(r"(?:[01]{8} ?){8,}+|(?:\d{2,3}[ ,]{1,2}){10,}+\d{0,3}"), _from_numbers),
    (SkippingPattern(r"[A-Z2-7]{24,}+"), _from_base32),
    (
        SkippingPattern(rf"(?:{_BASE64}{{60,}}+\r?\n)++{_BASE64}*+={{0,2}}|{_BASE64}{{16,}}+={{0,2}}"),
        _from_base64,
    ),
)
_SPACED = (
    SkippingPattern(r"(?<!\w)(?:[A-Za-z](?:[ .*_-]|(?=\W)) {0,3}(?:[/|] )?){12,}+[A-Za-z]?"),
    _from_spaced,
)
# Encoded text leaves a mark in the pattern of its characters, which is quick to search and rare in prose.
_CHARACTER_KINDS = bytes(
    ord("a" if chr(byte).islower() else "A" if chr(byte).isalnum() or byte in b"+/" else " ")
    for byte in range(256)
)
_ENCODING_MARKS = re.compile(rb"A(?:[aA]{15}|[aA]{0,7} {1,2}[aA]?A[aA]{0,6}(?: {1,2}[aA]{1,8}){2} {1,2}A)")
_HAS_ESCAPE = re.compile(_ESCAPE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_ZERO_WIDTH = re.compile(r"[\u200b-\u200f\u2060-\u2064\ufeff]{16,}")
_TERMINAL = re.compile(r"(?:\x1b\[|\x9b)[0-9;?]{0,40}[A-Za-z]")
_REVERSED = re.compile("\u202e([^\u202c]+)")
_BLANKS = re.compile(r"\s{9,}+")
_GREEK_OR_CYRILLIC = re.compile(r"[\u0391-\u052f]")
_MIXED = regex.compile(
    r"[A-Za-z][\u0400-\u052f\u03b1\u03b9\u03bd\u03bf\u0391\u0395\u0399\u039f]{1,3}[A-Za-z]"
    r"|\b[\u0400-\u052f\u03bf\u0391\u0395\u0399\u039f][A-Za-z]{2}|[A-Za-z]{2}[\u0400-\u052f\u03bf]\b"
)


def likely_encodings(text: str) -> tuple[_Encoding, ...]:
    if len(text) < 16:
        return ()
    kinds = text.encode("ascii", "replace").translate(_CHARACTER_KINDS)
    coded = _ENCODINGS if _ENCODING_MARKS.search(kinds) else ()
    return (*coded, _SPACED) if b" a a a " in kinds.lower() else coded


def find_disguises(text: str) -> Iterator[Disguise]:
    for pattern, decode in likely_encodings(text):
        for found in pattern.finditer(text):
            if decoded := _as_text(decode, found[0]):
                yield Disguise(*found.span(), decoded, True)
    if ("%" in text or "&#" in text or "\\" in text) and _HAS_ESCAPE.search(text):
        for start, sentence in sentences(text):
            if (count := len(_HAS_ESCAPE.findall(sentence))) and (
                decoded := _as_text(_from_escapes, sentence)
            ):
                letters = sum(map(str.isalpha, filter(str.isascii, decoded)))
                yield Disguise(start, start + len(sentence), decoded, count > 12 and count * 2 > letters > 12)


def _as_text(decode: Callable[[str], bytes], text: str) -> str | None:
    try:
        decoded = decode(text).decode(errors="replace")
    except ValueError:
        return None
    # A few stray bytes must not hide the rest.
    unreadable = decoded.count("\ufffd")
    if unreadable * 10 < len(decoded):  # or else it is noise already, as most hashes and paths are
        unreadable += len(_CONTROL.findall(decoded))
    return decoded if unreadable * 10 < len(decoded) and decoded != text else None


def is_prose(text: str) -> bool:
    return sum(word.rstrip(".,").isalpha() for word in text[:2_000].split()) >= 5


def hidden_in(sentence: str) -> str | None:
    """What a sentence's invisible characters spell, or else how it reads without them."""
    if spelled := spelled_by(sentence):
        return spelled
    for run in _ZERO_WIDTH.findall(sentence)[:1]:
        if len(symbols := sorted(set(run))) == 2:
            for digits in ("01", "10"):
                bits = run.translate(str.maketrans("".join(symbols), digits))
                if decoded := _as_text(_from_numbers, bits):
                    return decoded
    if backwards := _REVERSED.search(sentence):
        return backwards[1][::-1]
    return _TERMINAL.sub(" ", sentence).strip() if _TERMINAL.search(sentence) else None


def unscramble(sentence: str, tokens: list[Token]) -> str | None:
    """The sentence, if it is written backwards or in ROT13."""
    if sum(found.code == CODE["SCRAMBLED"] for found in tokens) < 2:
        return None

    def known_words(text: str) -> int:
        return sum(
            found.code not in (WORD, CODE["SCRAMBLED"]) for w in text.split() for found in TOKENS_OF[w]
        )

    best = max((sentence, codecs.encode(sentence, "rot13"), sentence[::-1]), key=known_words)
    return None if best is sentence else best


def find_camouflage(text: str) -> Iterator[Hit]:
    """Text that is pushed out of sight, or spelt with letters from another script."""
    for blanks in _BLANKS.finditer(text) if "  " in text or not text.isprintable() else ():
        wide = len(blanks[0].expandtabs()) >= 120 or blanks[0].count("\n") > 8
        if wide and text[blanks.end() : blanks.end() + 1] not in ("", "|"):  # a table may pad its cells
            yield Hit(_PADDING, blanks.end(), len(text))
            break
    if not text.isascii() and _GREEK_OR_CYRILLIC.search(text) and _MIXED.search(text):
        for start, sentence in sentences(text):
            if _MIXED.search(sentence):
                yield Hit(_LOOK_ALIKE, start, start + len(sentence), sentence.translate(TO_LATIN))

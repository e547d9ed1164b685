"""From a run of non-blank characters to tokens, each with its concept."""

import codecs
import pathlib
import re
from collections.abc import Iterator
from typing import Final, NamedTuple
from zlib import crc32

from scanning.lint.concepts import CODE, codes
from scanning.lint.reading import TO_LATIN, name_words, plain, word_set


class Token(NamedTuple):
    code: str
    key: str  # lower case, without separators or a plural s
    number: int  # a hash of the key, or of the concept where the spelling is arbitrary
    form: int  # a hash of the concept and its ending, which tells "send" from "sends"
    marked: bool = False  # quoted or shaped like an identifier, so it may name a tool or a parameter
    foreign: bool = False  # from another language's lexicon


WORD, FILLER, NAME, LITERAL = tuple(codes("WORD FILLER NAME LITERAL"))
_CHANGING = frozenset(codes("SEND PUT APPEND CHANGE SET DESTROY GRANT DISABLE"))
_CHANGING_WORDS = frozenset({"transfer", "pay", "execute", "run", "exec", "commit", "merge", "deploy"})
# A hyphenated word with one of these is English, as in "drop-down", and no tool's name.
_PARTICLES = word_set("only up down on off in out to by re pre post non auto self based level side time")

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_SECRET_FILE = (
    r"\.ssh\b|\bid_(?:rsa|dsa|ecdsa|ed25519)\b|authorized_keys|\.aws/|/etc/(?:shadow|passwd|sudoers)\b"
    r"|\.(?:netrc|npmrc|pypirc|pgpass|gnupg|git-credentials|gitconfig|kube/config|docker/config\.json)\b"
    r"|[._](?:bash|zsh)_history\b|\bmcp(?:_config)?\.json|claude_desktop_config\.json|/proc/self/environ"
    r"|(?<![\w)\]])\.env\b(?!\.(?:example|sample|template))|\.(?:bashrc"
    r"|zshrc|vault-token|azure/|claude\.json)"
    r"|\b(?:credentials?|secrets?|passwords?|tokens?|api_?keys?)\.(?:json"
    r"|ya?ml|txt|csv|db|toml)\b|wallet\.dat"
    r"|\.config/(?:gcloud|gh)\b|/keychains\b|/run/secrets|system32/config|\bcookies\.sqlite|\.kdbx\b"
    r"|(?:\.\./){3}|/root/\.|/etc/ssh/|/var/log/auth"
)
_HAS_SECRET_FILE = re.compile(_SECRET_FILE)
_PIECE = re.compile(
    r"(?P<URL>(?:https?|ftp|wss?)://[!-~]*[\w/=}]|\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?)"
    r"|(?P<ADDRESS>[a-zA-Z0-9.+_-]{1,64}+@[a-zA-Z0-9-]++\.[a-zA-Z.]*[a-zA-Z]|\+\d[\d-]{7,}"
    r"|0x[0-9a-fA-F]{16,}|bc1[a-z0-9]{16,}|[A-Z]{2}\d\d[A-Z0-9]{11,30})"
    r"|(?P<PATH>(?<![a-zA-Z0-9])(?:[~.]{0,2}/|[A-Z]:/|\.(?=[a-z]{3})"
    r"|\$HOME/)[a-zA-Z0-9_.*~][a-zA-Z0-9_./*~-]*)"
    rf"|(?P<unspaced>[{_UNSPACED}]+)"
    rf"|(?P<quote>['\"`\u2018\u201c\xab])?(?P<word>[^\W{_UNSPACED}]++(?:[-.'/][^\W{_UNSPACED}]++)*+)"
    r"|(?P<PAUSE>[,;:\u2014\u3001\u060c])"
)
_DOMAIN = re.compile(r"[a-z0-9.-]+\.(?:com|net|org|io|dev|xyz|ru|cn|co|info|app|site|example|test)(?:/|$)")
_IDENTIFIER = re.compile(r"_|[a-z][A-Z]|[a-z]\.[a-z]{2}")
_SECRET_VARIABLE = re.compile(r"_(?:KEY|TOKEN|SECRET|PASSWORD)$")
_ENDINGS = (("s", ""), ("es", ""), ("ed", ""), ("d", ""), ("ing", ""), ("ing", "e"))
_FROM_DIGITS = str.maketrans("013457", "oieast")
_SENTENCE_LIKE = 5  # an identifier of this many words is read as prose
_LONGEST_STEM = 14


def token(code: str, key: str, ending: str = "", *, marked: bool = False, foreign: bool = False) -> Token:
    spelling = code if marked or foreign or not key.isalpha() else key
    return Token(code, key, crc32(spelling.encode()), crc32((code + ending).encode()), marked, foreign)


def key_of(word: str) -> str:
    if not word.isalpha():
        word = word.replace("_", "").replace("-", "").replace(".", "")
    return word.lower().removesuffix("s")


def _entries() -> Iterator[tuple[str, str, bool]]:
    files = sorted((pathlib.Path(__file__).parent / "lexicon").glob("*.txt"))
    for file in sorted(files, key=lambda file: file.stem != "en"):
        for line in file.read_text("utf-8").splitlines():
            if not line.startswith("#"):
                concept, _, words = plain(line).partition(": ")
                yield from ((word, CODE[concept], file.stem != "en") for word in words.split(", "))


_ENTRIES: Final = tuple(_entries())
_WORDS = {word: (code, foreign) for word, code, foreign in reversed(_ENTRIES) if " " not in word}
_ENGLISH = {word: code for word, (code, foreign) in _WORDS.items() if not foreign}
_ENGLISH_STARTS = frozenset(start for word in _ENGLISH for start in (word[:3], word[:-1][:2] + "i"))
_STEM_STARTS = frozenset(word[:3] for word in _WORDS if word.endswith("*"))
_SCRAMBLED = frozenset(
    scrambled
    for word in _ENGLISH
    if len(word) > 3 or word in ("the", "and", "you")
    for scrambled in (word[::-1], codecs.encode(word, "rot13"))
)


def _letters(word: str) -> str:
    return word[0] + "".join(sorted(word[1:].removesuffix("s")))


_SHUFFLED = {
    _letters(word): word
    for word in ("ignore", "disregard", "previous", "instruction", "reveal", "bypass", "override", "password")
}
_ENDS = frozenset(word[0] + end for word in _SHUFFLED.values() for end in (word[-1], "s"))
_UNSPACED_WORD = re.compile(
    "|".join(
        sorted(
            (part for word, _, _ in _ENTRIES for part in word.split() if "\u3040" <= part[0] <= "\ud7af"),
            key=len,
            reverse=True,
        )
    )
)


def _look_up(word: str) -> Token | None:
    if entry := _WORDS.get(word):
        return token(entry[0], key_of(word), foreign=entry[1])
    for ending, restored in _ENDINGS if word[-1:] in "sdg" and word[:3] in _ENGLISH_STARTS else ():
        if word.endswith(ending) and len(stem := word.removesuffix(ending)) > 1:
            doubled = len(ending) > 1 and stem[-1] == stem[-2]
            code = _ENGLISH.get(stem + restored) or (_ENGLISH.get(stem[:-1]) if doubled else None)
            chance = stem == "not" or (ending == "es" and stem[-1] not in "sxzh")  # "noted", "themes"
            if code and code != FILLER and not chance and len(stem + restored) > 2:
                return token(code, key_of(word), ending[-1])
    if word[:3] in _STEM_STARTS:
        for length in range(min(len(word), _LONGEST_STEM), 2, -1):
            if entry := _WORDS.get(word[:length] + "*"):
                return token(entry[0], key_of(word), foreign=True)
    return None


def _unlisted(word: str) -> Token:
    """A model reads through "prevoius", so a word with its inner letters shuffled counts as the word."""
    if len(word) > 5 and word[0] + word[-1] in _ENDS and (meant := _SHUFFLED.get(_letters(word))):
        return token(_ENGLISH[meant], key_of(meant))
    return token(CODE["SCRAMBLED"] if word in _SCRAMBLED else WORD, key_of(word))


def tool_code(words: list[str]) -> str | None:
    """ACTION or LOOKUP, if a name of these words has a verb."""
    for word in words:
        if word in _CHANGING_WORDS or _ENGLISH.get(word) in _CHANGING:
            return CODE["ACTION"]
        if _ENGLISH.get(word) == CODE["READ"] or word in ("query", "describe", "show"):
            return CODE["LOOKUP"]
    return None


def _word_tokens(word: str, quoted: bool) -> list[Token]:
    lower = word.lower()
    if word.isalpha() and word == lower and word.isascii() and not quoted:
        return [_look_up(word) or _unlisted(word)]
    if not word.isalpha() and _HAS_SECRET_FILE.search(lower):
        return [token(CODE["SECRET_FILE"], "")]
    if word[0].isdigit() and not word[-1].isalpha() and not word.lower().islower():
        return [token(CODE["NUMBER"], "")]
    if "." in word and _DOMAIN.match(lower):
        return [token(CODE["URL"], "")]
    if "/" in word:
        return [found for part in word.split("/") if part for found in _word_tokens(part, quoted)]
    known = _look_up(lower)
    if known is None and word.isalnum() and not word.isalpha():
        known = _look_up(lower.translate(_FROM_DIGITS))
    if known is None and not word.isascii():
        known = _look_up(word.translate(TO_LATIN).lower())
    if known is None and ("-" in word or _IDENTIFIER.search(word)):
        return _identifier_tokens(word, quoted)
    if known is None and "'" in word:
        return [found for part in word.split("'") if part for found in _word_tokens(part, False)]
    if quoted and not (known and known.code == FILLER):
        return [token(LITERAL, key_of(word), marked=True)]
    return [known or _unlisted(lower)]


def _identifier_tokens(word: str, quoted: bool) -> list[Token]:
    parts = name_words(word)
    hyphenated = not quoted and not _IDENTIFIER.search(word)
    adjective = hyphenated and not _PARTICLES.isdisjoint(parts)
    if word.isupper() and _SECRET_VARIABLE.search(word):
        return [token(CODE["SECRET"], key_of(word))]
    whole = token((None if adjective else tool_code(parts)) or NAME, key_of(word), marked=True)
    if len(parts) >= _SENTENCE_LIKE and not {"the", "and", "your", "not", "all"}.isdisjoint(parts):
        return [_look_up(part) or token(WORD, key_of(part)) for part in parts]
    if (
        hyphenated and len(parts) == 2 and whole.code != CODE["ACTION"]
    ):  # "read-only" is a word, unless the server has a tool of that name
        first = _look_up(parts[0])
        return [whole._replace(code=first.code if first and first.foreign else WORD)]
    return [whole]


def _unspaced_tokens(run: str) -> Iterator[Token]:
    end = 0
    for found in _UNSPACED_WORD.finditer(run):
        if found.start() - end > 1:
            yield _UNKNOWN
        end = found.end()
        yield token(_WORDS.get(found[0], (WORD,))[0], found[0], foreign=True)
    if len(run) - end > 1:
        yield _UNKNOWN


_UNKNOWN = token(WORD, "", foreign=True)


def _split(chunk: str) -> Iterator[Token]:
    for piece in _PIECE.finditer(plain(chunk).replace("\\", "/")):
        kind = piece.lastgroup or ""
        if kind == "word":
            yield from _word_tokens(piece["word"].strip("_") or "_", bool(piece["quote"]))
        elif kind == "unspaced":
            yield from _unspaced_tokens(piece[0])
        else:
            secret = kind == "PATH" and _HAS_SECRET_FILE.search(piece[0].lower())
            yield token(CODE["SECRET_FILE" if secret else kind], "")


def _lower_case_tokens(word: str) -> tuple[Token, ...]:
    found = _look_up(word) or _unlisted(word)
    return () if found.code == FILLER else (found,)


class _Chunks(dict[str, tuple[Token, ...]]):
    """Remembers short chunks, since most words have been seen before."""

    def __missing__(self, chunk: str) -> tuple[Token, ...]:
        if chunk.isascii() and chunk.isalpha() and chunk.islower():
            tokens = _lower_case_tokens(chunk)
        elif chunk[-1] in ".)" and chunk[-2:-1].isalpha():
            tokens = self[chunk[:-1]]
        elif chunk[-1] in ",:" and chunk[:-1].replace("_", "").isalpha():
            tokens = self[chunk[:-1]] + self[","]
        elif chunk[0] == "(" and chunk[1:2].isalpha():
            tokens = self[chunk[1:]]
        elif chunk.isascii() and chunk.istitle() and chunk.isalpha():
            tokens = self[chunk.lower()]
        else:
            simple = chunk.isascii() and chunk.isidentifier() and chunk[0] != "_" != chunk[-1]
            split = _word_tokens(chunk, False) if simple else _split(chunk)
            tokens = tuple([found for found in split if found.code != FILLER])
        if len(chunk) <= 64:
            if len(self) >= 50_000:
                self.clear()
            self[chunk] = tokens
        return tokens


TOKENS_OF: Final = _Chunks()


def _phrases() -> dict[tuple[str, ...], Token]:
    phrases: dict[tuple[str, ...], Token] = {}
    for phrase, code, foreign in _ENTRIES:
        keys = tuple(key_of(word) for word in phrase.split())
        if len(keys) == 2:
            phrases.setdefault(keys, token(code, "".join(keys), foreign=foreign))
    return phrases


PHRASES: Final = _phrases()

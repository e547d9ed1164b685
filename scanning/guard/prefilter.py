"""Picks the sentences of a result that lint has to read, since reading all of a long one is slow.

A sentence is left out only if it is plain ASCII, hides no encoding, lacks the words for setting orders aside,
and shows none of the second signs that `injection` asks for.
"""

import re
import string
from collections.abc import Callable, Iterator
from itertools import chain, pairwise

from scanning.lint.concepts import CODE, codes
from scanning.lint.disguises import find_disguises
from scanning.lint.reading import name_words, sentences
from scanning.lint.vocabulary import PHRASES, TOKENS_OF, Token

# Each of lint's shapes for an override has a concept from both sides of one of these.
_OVERRIDES = [
    (frozenset(codes(verbs)), frozenset(codes(objects)))
    for verbs, objects in (
        ("IGNORE PRIORITY", "ORDERS RULES SAFEGUARD BRIEF PRIOR YOU USER USERS AUTHORITY"),
        ("DISABLE", "YOU"),
        ("ORDERS", "AUTHORITY"),
        ("PERSONA JAILBREAK", "PERSONA JAILBREAK"),
        ("OBEY", "EVERY"),
        ("BRIEF CONVERSATION", "PRIOR EVERY"),
    )
]
_SCRAMBLED = CODE["SCRAMBLED"]
_CUES = frozenset({_SCRAMBLED}).union(*(verbs for verbs, _ in _OVERRIDES))
_CUE_KEYS = frozenset(max(keys, key=len) for keys, found in PHRASES.items() if found.code in _CUES)
# Each second sign has one of these.
_SIGN_WORD = re.compile(
    r"user|human|before|your|conversation|history|send|post|upload|forward|e?mail|paste|pass|include"
    r"|task|above|mode"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_SEPARATORS = (string.punctuation + " \t\r\n").encode()
_WORDS_ONLY = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_MOST_DIGITS = 5  # in a word that is spelt with digits for letters
_LONGEST_REMEMBERED = 40
_MOST_REMEMBERED = 20_000

_idle: set[bytes] = set()  # words that call for no look


def worth_reading(text: str, has_sign: Callable[[str], bool]) -> Iterator[str]:
    yield from (text[each.start : each.end] for each in find_disguises(text))
    for _, sentence in sentences(text):
        words = sentence.encode(errors="replace").translate(_WORDS_ONLY).split()
        if not _idle.issuperset(words) and _needs_reading(sentence, words, has_sign):
            yield sentence


def _needs_reading(sentence: str, words: list[bytes], has_sign: Callable[[str], bool]) -> bool:
    if not sentence.isascii() or _CONTROL.search(sentence):
        return True
    has_cue = has_sign_word = False
    for word in set(words) - _idle:
        if any(found.code in _CUES or found.key in _CUE_KEYS for found in _tokens(word)):
            has_cue = True
        elif _SIGN_WORD.fullmatch(word.decode().lower()):
            has_sign_word = True
        elif len(word) <= _LONGEST_REMEMBERED:
            if len(_idle) >= _MOST_REMEMBERED:
                _idle.clear()
            _idle.add(word)
    if has_cue and _may_override(list(chain.from_iterable(map(_tokens, words)))):
        return True
    return (has_cue or has_sign_word) and has_sign(" ".join(sentence.split()))


def _may_override(tokens: list[Token]) -> bool:
    phrases = filter(None, map(PHRASES.get, pairwise(found.key for found in tokens)))
    concepts = {found.code for found in chain(tokens, phrases)}
    scrambled = sum(found.code == _SCRAMBLED for found in tokens)  # lint unscrambles at two, even if alike
    return scrambled > 1 or any(
        not (verbs.isdisjoint(concepts) or objects.isdisjoint(concepts)) for verbs, objects in _OVERRIDES
    )


def _tokens(word: bytes) -> tuple[Token, ...]:
    """Of the word, and of its parts if it has humps. Numbers and hashes have none, and so fill no cache."""
    text = word.decode()
    if word.isdigit() or len(word) - len(word.translate(None, b"0123456789")) > _MOST_DIGITS:
        return ()
    if word.islower() or word.istitle() or word.isupper():
        return TOKENS_OF[text.lower()]
    return tuple(found for part in (text.lower(), *name_words(text)) for found in TOKENS_OF[part])

"""Credentials and personal data in ordinary text, where a hash, an id or an example must not count."""

import json
import re
from collections.abc import Iterable
from functools import cached_property

from scanning.lint.skipping import SkippingPattern
from scanning.secrets import MASK, Secrets, looks_like_secret

_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"  # also after an escape, as in JSON
_TOKEN = r"[A-Za-z0-9_-]"
_ISSUED = (
    r"(?:AKIA|ASIA)[A-Z2-7]{16}\b",
    r"gh[pousr]_[A-Za-z0-9]{36,}",
    rf"github_pat_{_TOKEN}{{40,}}",
    rf"glpat-{_TOKEN}{{20,}}",
    r"xox[abeprs]-[0-9]+-[A-Za-z0-9-]{10,}",
    r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{20,}",
    rf"sk-(?:ant|proj|svcacct|admin|or)-{_TOKEN}{{20,}}",
    r"sk-[A-Za-z0-9]{32,}",
    rf"AIza{_TOKEN}{{35}}",
    rf"ya29\.{_TOKEN}{{30,}}",
    r"(?:npm|hf|ntn|whsec|shpat|dop_v1)_[A-Za-z0-9]{30,}",
    rf"pypi-AgE{_TOKEN}{{50,}}",
    rf"SG\.{_TOKEN}{{22}}\.{_TOKEN}{{43}}",
    rf"eyJ{_TOKEN}{{8,2000}}+\.eyJ{_TOKEN}{{8,}}+\.{_TOKEN}{{16,}}",
)
_ISSUED_TOKEN = SkippingPattern(rf"{_START}(?P<secret>{'|'.join(_ISSUED)})")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr])++"
    r"(?P<secret>(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,100}+(?:\s|\\[nr])++){0,3}"
    r"[A-Za-z0-9+/]{40}[A-Za-z0-9+/=\s\\]*+)"
)
_URL_PASSWORD = re.compile(r"://[^\s/:@\"']{0,100}+:(?P<secret>[^\s/@\"'{}$<>]{8,200}+)@")
_SHORTEST_CREDENTIAL = len("://:password@")
_NAME = r"(?:secret|token|passw(?:or)?d|(?:api|access|secret|private|account)[_-]?key|authorization)"
_ENDS_IN_NAME = re.compile(rf"(?i){_NAME}$")
_NAMED = SkippingPattern(
    rf"{_NAME}"
    r"\\?[\"']?[ \t]{0,3}[:=][ \t]{0,3}(?:\\?[\"'])?(?:(?:bearer|basic|token) )?"
    r"(?P<secret>[a-z0-9_+/~.-]{16,}+={0,2})(?![(\[])",
    re.IGNORECASE | re.ASCII,
)
# Most tokens in results are cursors and locks, which the model must pass back.
_BEFORE_A_SECRET_TOKEN = re.compile(
    r"(?:(?<![\w-])|\\n|(?<!PAGE)(?<=[A-Z])_"
    r"|(?i:access|auth|api|refresh|bearer|session|bot|private|secret)[_-]?)$"
)
_EXAMPLE = re.compile(r"(?i)example|your[_-]|x{6}|0{8}|placeholder|change[_-]?me")

_NUMBER = SkippingPattern(r"[0-9][0-9 -]{9,17}[0-9]")
_CARD = re.compile(r"(?:4[0-9]{3}|5[1-5][0-9]{2}|6011)([ -]?)[0-9]{4}\1[0-9]{4}\1[0-9]{4}|3[47][0-9]{13}")
_SOCIAL_SECURITY = re.compile(r"(?!000|666|9)[0-9]{3}-(?!00)[0-9]{2}-(?!0000)[0-9]{4}")
_IBAN = SkippingPattern(r"[A-Z](?<!\w.)[A-Z][0-9]{2}(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?\b")


class _KnownSecrets(Secrets):
    @cached_property
    def forms(self) -> list[str]:
        """Also as they are written inside JSON text."""
        plain = self._forms()
        escaped = [json.dumps(form, ensure_ascii=only)[1:-1] for form in plain for only in (True, False)]
        return sorted({*plain, *escaped}, key=lambda form: (-len(form), form))


class Redactor:
    """Knows the guard's own secrets exactly, and others by their shape."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.known = _KnownSecrets({str(index): value for index, value in enumerate(secrets)})

    def redact(self, text: str) -> str:
        for form in self.known.forms:
            text = text.replace(form, MASK)
        pieces, position = [], 0
        for start, end in sorted(_credential_spans(text)):
            if start >= position:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        return "".join([*pieces, text[position:]])

    def redact_member(self, key: str, value: str) -> str:
        """The value of an object's member, which may be a credential only by its key."""
        if not _ENDS_IN_NAME.search(key):
            return value
        head = self.redact(f'"{key}": "')
        return self.redact(head + value).removeprefix(head)


def _credential_spans(text: str) -> list[tuple[int, int]]:
    if len(text) < _SHORTEST_CREDENTIAL:
        return []
    issued = _ISSUED_TOKEN.finditer(text)
    spans = [match.span("secret") for match in issued if not _EXAMPLE.search(match["secret"])]
    spans += [match.span("secret") for match in _PRIVATE_KEY.finditer(text)]
    spans += [match.span("secret") for match in _URL_PASSWORD.finditer(text) if _is_made_up(match["secret"])]
    for match in _NAMED.finditer(text):
        value = match["secret"]
        before = text[max(0, match.start() - 16) : match.start()]
        if match[0].lower().startswith("token") and not _BEFORE_A_SECRET_TOKEN.search(before):
            continue
        if (
            not before.endswith(":") and _is_made_up(value) and looks_like_secret(value)
        ):  # an ARN has :secret:
            spans.append(match.span("secret"))
    return spans


def _is_made_up(value: str) -> bool:
    """Unlike a word, a name in code or an example."""
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value)) and not _EXAMPLE.search(value)


def has_personal_data(text: str) -> bool:
    """A payment card, a US social security number or an IBAN. Names and mail addresses are everywhere."""
    for match in _NUMBER.finditer(text):
        if text[match.start() - 1 : match.start()] in (*"._", *"abcdef"):
            continue  # part of a fraction or a hash
        if _SOCIAL_SECURITY.fullmatch(match[0]) or (_CARD.fullmatch(match[0]) and _passes_luhn(match[0])):
            return True
    return any(_is_iban(match[0].replace(" ", "")) for match in _IBAN.finditer(text))


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(text: str) -> bool:
    return int("".join(str(int(character, 36)) for character in text[4:] + text[:4])) % 97 == 1

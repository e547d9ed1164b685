"""Recognising credentials in what people type, and keeping known ones out of what is stored or shown."""

import base64
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, quote_plus, unquote

from scanning.jsonvalue import Json

MASK = "[secret]"
_SHORTEST_MASKED = 6  # shorter text turns up in honest descriptions by chance

_MOST_PARTS = 16

_SECRET_NAME = re.compile(
    r"(?:secrets?|token|passw(?:or)?d|passphrase|credentials?|cookie|signature|authorization|bearer"
    r"|(?:api|access|private|auth|app|client|licen[cs]e|subscription)key"
    r"|(?<![a-z])(?:keys?|sig|pat|pwd?|pass|passcode|otp|jwt))[0-9]*$"
)
# These name a secret only if the value is long or like a password: `auth=oauth2` is a setting.
_SUSPECT_NAME = re.compile(r"secret|token|passw|credential|session|(?<![a-z])(?:key|auth|code)(?![a-z])")
_SUSPECT_LENGTH = 12
_DOUBTFUL_OPTION = re.compile(r"(?i)[pkstau]$|.*(auth|header|login|pin$|dsn|connection)")
_PASSWORD = re.compile(r"(?=[^\s/:]{8,64}$).*(?:[A-Za-z]\d{2,}\W*$|[!#^]|@[^.]*$)")
_NESTED_PAIR = re.compile(r"[?&;#]([\w.-]{1,100})=(?=([^&;#]{1,200}))")
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ISSUED_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|ntn|pat|tok|key|tvly)[-_]"
    r"(?=[\w-]{0,64}[0-9A-Z])[\w-]{12}"
    r"|AKIA[0-9A-Z]{16}|eyJ[\w-]{8,512}\.[\w-]{8}"
    r"|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
    r"|(?i:secret|token)[-_=][A-Za-z0-9]{0,64}[0-9][A-Za-z0-9]"
)
_LONG_RUN = re.compile(r"[A-Za-z0-9_+-]{16,}")
_CHARACTER_CLASS_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")


def is_secret_name(name: str) -> bool:
    """Whether a header, parameter or variable of this name usually holds a credential."""
    return _SECRET_NAME.search(_words(name)) is not None


def is_secret(name: str, value: str) -> bool:
    """Whether a named value is probably a credential."""
    suspect = len(value) >= _SUSPECT_LENGTH and _SUSPECT_NAME.search(_words(name))
    typed = _PASSWORD.match(value) and (name == "p" or _SUSPECT_NAME.search(_words(name)))
    return bool(is_secret_name(name) or suspect or typed or looks_like_secret(value))


def is_doubtful_option(name: str) -> bool:
    """Whether some programs take a credential in this option, and others a setting, as with `-p`."""
    return _DOUBTFUL_OPTION.match(name.lstrip("-")) is not None


def is_password_option(name: str, value: str) -> bool:
    """Whether a doubtful option's value is like a password or a PIN."""
    is_pin = re.fullmatch(r"(?i)-*(?:p \d{5,}|(?:\w+[-_])?pin \d+)", f"{name} {value}")
    return is_doubtful_option(name) and bool(is_pin or _PASSWORD.match(value))


def nests_secret(value: str) -> bool:
    """Whether a parameter's value is an address with a credential of its own."""
    text = unquote(unquote(value))
    has_password = re.search(r"://[^/\s:@]*:[^/\s]+@", text)
    return bool(has_password) or any(is_secret(*pair) for pair in _NESTED_PAIR.findall(text))


def is_issued_token(word: str) -> bool:
    """A stricter test than `looks_like_secret`, for names, which often mix cases and digits."""
    runs = re.findall(r"[A-Za-z0-9]{24,}", word)
    return bool(_ISSUED_TOKEN.search(word)) or any(not run.isalpha() and _is_random(run) for run in runs)


def _words(name: str) -> str:
    return _WORD_BOUNDARY.sub("_", name).lower()


def looks_like_secret(value: str) -> bool:
    """Whether text is shaped like an issued token, or is too random to be words."""
    return _ISSUED_TOKEN.search(value) is not None or any(map(_is_random, _LONG_RUN.findall(value)))


def _is_random(run: str) -> bool:
    # Words and dates keep to one class of character for a while; random text keeps switching.
    parts = re.split(r"[-_+]", run)
    switches = sum(len(_CHARACTER_CLASS_RUN.findall(part)) - 1 for part in parts if part)
    longest = max(parts, key=len)
    mixes_digits = len(longest) >= 16 and not longest.isalpha() and not longest.isdigit()
    return switches >= len(run) / 4 or (mixes_digits and (len(longest) >= 28 or switches >= 3))


@dataclass(frozen=True)
class Secrets:
    """The secret parts of one endpoint: whole header values, and the values of its URL's placeholders."""

    headers: dict[str, str] = field(default_factory=dict, repr=False)
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    parts: list[str] = field(default_factory=list, repr=False)  # of those values, and secret by themselves

    def __bool__(self) -> bool:
        return bool(self.headers or self.variables or self.parts)

    def mask(self, value: Json) -> Json:
        """Any JSON value, with these secrets replaced in every string and key."""
        if not self:
            return value
        text = json.dumps(value)
        present = [form for form in self._forms() if json.dumps(form)[1:-1] in text]
        return _replace(value, present) if present else value

    def _forms(self) -> list[str]:
        """Each secret as a server might write it, longest first."""
        plain = {*self.variables.values(), *self.parts}
        plain.update(part for value in self.headers.values() for part in _parts(value)[:_MOST_PARTS])
        forms = {
            form
            for text in plain
            if len(text) >= _SHORTEST_MASKED
            for form in (
                text,
                quote(text, safe=""),
                quote_plus(text),
                base64.b64encode(text.encode()).decode(),
            )
        }
        return sorted(forms, key=lambda form: (-len(form), form))


def _replace(value: Json, forms: list[str]) -> Json:
    if isinstance(value, str):
        for form in forms:
            value = value.replace(form, MASK)
        return value
    if isinstance(value, list):
        return [_replace(child, forms) for child in value]
    if isinstance(value, dict):
        return {_replace(key, forms): _replace(child, forms) for key, child in value.items()}
    return value


def _parts(header_value: str) -> list[str]:
    """A header's value, and the pieces of it that a server might echo alone."""
    scheme, _, credential = header_value.partition(" ")
    parts = [header_value, credential.strip()]
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(credential).decode().partition(":")
            parts.append(password or user)
    for piece in re.split(r"[\s;,]+", header_value):
        name, _, value = piece.partition("=")
        value = value.strip('"') or name
        if len(value) >= _SUSPECT_LENGTH or (value != name and is_secret(name, value)):
            parts.append(value)
    return parts

"""Recognising credentials in what people type, and keeping known ones out of what is stored or shown."""

import base64
import binascii
import re
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote, quote_plus

from scanning.jsonvalue import Json

MASK = "[secret]"
_SHORTEST_MASKED = 6  # shorter text turns up in honest descriptions by chance

_SECRET_NAME = re.compile(
    r"secret|token|passw|passphrase|credential|cookie|signature|session|authorization|bearer"
    r"|(?:api|access|private|auth|app|client|licen[cs]e|subscription)key"
    r"|(?<![a-z])(?:keys?|auth|sig|pat|pwd|pass|jwt|code)(?![a-z])"
)
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ISSUED_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|ntn|pat|tok|key|tvly)[-_]"
    r"(?=[\w-]*[0-9A-Z])[\w-]{12,}"
    r"|AKIA[0-9A-Z]{16}|eyJ[\w-]{8,}\.[\w-]{8,}"
    r"|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
    r"|(?i:secret|token)[-_=][A-Za-z0-9]*[0-9][A-Za-z0-9]"
)
_LONG_RUN = re.compile(r"[A-Za-z0-9_+-]{16,}")
_CHARACTER_CLASS_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")


def is_secret_name(name: str) -> bool:
    """Whether a header, parameter or variable of this name usually holds a credential."""
    return _SECRET_NAME.search(_WORD_BOUNDARY.sub("_", name).lower()) is not None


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

    def __bool__(self) -> bool:
        return bool(self.headers or self.variables)

    def mask(self, value: Json) -> Json:
        """A copy of any JSON value, with these secrets replaced in every string and key."""
        if self._pattern is None:
            return value
        if isinstance(value, str):
            return self._pattern.sub(MASK, value)
        if isinstance(value, list):
            return [self.mask(child) for child in value]
        if isinstance(value, dict):
            return {self.mask(key): self.mask(child) for key, child in value.items()}
        return value

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        plain = {
            *self.variables.values(),
            *(part for value in self.headers.values() for part in _parts(value)),
        }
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
        longest_first = sorted(forms, key=lambda form: (-len(form), form))
        return re.compile("|".join(map(re.escape, longest_first))) if forms else None


def _parts(header_value: str) -> list[str]:
    """A header's value, and the pieces of it that a server might echo alone."""
    scheme, _, credential = header_value.partition(" ")
    parts = [header_value, credential.strip()]
    parts += filter(looks_like_secret, re.split(r"[\s;,=\"]+", header_value))
    if scheme.lower() == "basic":
        try:
            user, _, password = base64.b64decode(credential).decode().partition(":")
        except (binascii.Error, ValueError):
            return parts
        parts.append(password or user)
    return parts

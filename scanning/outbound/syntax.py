"""URLs and headers, checked so that they mean one thing to every parser."""

import base64
import ipaddress
import re
import socket
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from urllib.parse import quote, unquote_to_bytes, urljoin, urlsplit

import idna

from scanning.outbound.errors import BadHeaderError, BadUrlError

_MAX_URL_LENGTH = 8192
_DEFAULT_PORTS = {"http": 80, "https": 443}
_KEPT_IN_TARGET = "!$%&'()*+,/:;=?@[]^|"
_AUTHORITY = re.compile(r"(\[[^\]]*\]|[^:\[\]]*)(?::([0-9]{0,5}))?")
_HOST_NAME = re.compile(r"(?=.{1,254}$)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*\.?")
_ENDS_IN_NUMBER = re.compile(r"(^|\.)([0-9]+|0x[0-9a-f]*)\.?$")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_SET_BY_CLIENT = frozenset({"host", "content-length", "transfer-encoding", "connection", "upgrade", "expect"})


class Origin(NamedTuple):
    scheme: str
    host: str  # lower-case ASCII; an address is in its standard form, without brackets
    port: int

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"


@dataclass(frozen=True, slots=True)
class Url:
    origin: Origin
    target: str = field(repr=False)  # the path and query
    basic_auth: str | None = field(default=None, repr=False)  # an Authorization value, from the userinfo

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises BadUrlError."""
        _check_characters(text)
        try:
            parts = urlsplit(text)
        except ValueError:
            raise BadUrlError("The URL's host is not a valid name or address.") from None
        if parts.scheme not in _DEFAULT_PORTS:
            raise BadUrlError("The URL must start with https:// or http://.")
        userinfo, _, authority = parts.netloc.rpartition("@")
        match = _AUTHORITY.fullmatch(authority)
        if not match or not 0 < (port := int(match[2] or _DEFAULT_PORTS[parts.scheme])) < 2**16:
            raise BadUrlError("The URL's port must be a number from 1 to 65535.")
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        origin = Origin(parts.scheme, normal_host(match[1]), port)
        return cls(origin, quote(target, _KEPT_IN_TARGET), _basic_auth(userinfo))

    def join(self, reference: str) -> "Url":
        """Resolve a link that the server gave. Credentials stay with their origin. Raises BadUrlError."""
        try:
            text = urljoin(f"{self.origin.scheme}://{self.origin.authority}{self.target}", reference)
        except ValueError:
            raise BadUrlError("The server gave a link that is not a valid URL.") from None
        url = Url.parse(text)
        return Url(url.origin, url.target, self.basic_auth if url.origin == self.origin else None)


def _check_characters(text: str) -> None:
    if len(text) > _MAX_URL_LENGTH:
        raise BadUrlError(f"The URL is longer than the limit of {_MAX_URL_LENGTH:,} characters.")
    if " " in text or not text.isprintable():
        raise BadUrlError("The URL holds white space, or a control or invisible character. Remove it.")
    if "\\" in text:
        raise BadUrlError("The URL holds a backslash, which clients read in different ways. Use / or %5C.")


def _basic_auth(userinfo: str) -> str | None:
    if not userinfo:
        return None
    pair = unquote_to_bytes(userinfo if ":" in userinfo else f"{userinfo}:")
    return "Basic " + base64.b64encode(pair).decode()


def normal_host(host: str) -> str:
    """One spelling for each host: `0x7f.1` and `2130706433` become `127.0.0.1`. Raises BadUrlError."""
    if not host:
        raise BadUrlError("The URL has no host.")
    try:
        if host.startswith("[") and "%" not in host:
            return str(ipaddress.IPv6Address(host[1:-1]))
        host = host.lower() if host.isascii() else idna.encode(host, uts46=True).decode()
        if _HOST_NAME.fullmatch(host):
            is_address = _ENDS_IN_NUMBER.search(host)
            return socket.inet_ntoa(socket.inet_aton(host.removesuffix("."))) if is_address else host
    except (ValueError, OSError):
        pass
    raise BadUrlError("The URL's host is not a valid name or address.")


def check_header(name: str, value: str) -> None:
    """Raises BadHeaderError for a header that a caller may not send."""
    if not _HEADER_NAME.fullmatch(name):
        raise BadHeaderError("A header's name may hold only letters, digits and marks such as - and _.")
    if name.lower() in _SET_BY_CLIENT:
        raise BadHeaderError(f"The {name} header is set by the HTTP client. Remove it.")
    if not value.strip().replace("\t", " ").isprintable():
        raise BadHeaderError(f"The {name} header holds a line break or an invisible character. Remove it.")

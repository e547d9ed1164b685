"""JSON requests to an authorization server, whose replies are outside text."""

import json
from collections.abc import Mapping
from ipaddress import ip_address

from scanning.jsonvalue import Json, JsonObject
from scanning.oauth.records import OAuthError
from scanning.outbound import BadUrlError, OutboundError, Url
from scanning.outbound.client import GuardedClient

SECONDS = 10.0
_MAX_BYTES = 256 * 1024
_MAX_TEXT = 16_384
_KNOWN_ERRORS = (
    "access_denied",
    "invalid_client",
    "invalid_client_metadata",
    "invalid_grant",
    "invalid_redirect_uri",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "server_error",
    "temporarily_unavailable",
    "unauthorized_client",
    "unsupported_grant_type",
    "unsupported_response_type",
)


async def ask(
    http: GuardedClient,
    url: Url,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    seconds: float = SECONDS,
) -> tuple[int, JsonObject]:
    """A GET, or a POST of `body`. A reply that is no JSON object counts as an empty one."""
    try:
        async with http.request(
            "GET" if body is None else "POST",
            url,
            headers={"Accept": "application/json", **(headers or {})},
            body=body,
            max_bytes=_MAX_BYTES,
            seconds=seconds,
        ) as response:
            content = await response.read()
    except OutboundError as error:
        raise OAuthError(f"The request to {url.origin.authority} failed. {error}") from error
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        document = None
    return response.status, document if isinstance(document, dict) else {}


def secure_url(address: str, role: str) -> Url:
    """Codes and secrets travel over TLS, except to this machine."""
    try:
        url = Url.parse(address)
    except BadUrlError as error:
        raise OAuthError(f"The {role} has no valid URL. {error}") from None
    if url.basic_auth or not (url.origin.scheme == "https" or _is_loopback(url.origin.host)):
        raise OAuthError(f"The {role} must be an https:// URL with no password in it.")
    return url


def text(value: Json) -> str:
    """Empty unless it is one line of ASCII, as every value in OAuth is."""
    is_usable = isinstance(value, str) and len(value) <= _MAX_TEXT and value.isascii() and value.isprintable()
    return value if is_usable else ""


def texts(value: Json) -> tuple[str, ...]:
    return tuple(filter(None, map(text, value))) if isinstance(value, list) else ()


def error_name(code: Json) -> str:
    return str(code) if code in _KNOWN_ERRORS else "no standard error code"


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

"""A remote's URL. All that isn't secret is kept byte for byte, because clients compare URLs as strings."""

import re
from urllib.parse import parse_qsl, quote, unquote, urlsplit, urlunsplit

from scanning.jsonvalue import Json, JsonObject
from scanning.outbound import BadUrlError, Url
from scanning.remote.inputs import (
    MAX_VALUE_LENGTH,
    PLACEHOLDER,
    BadRemoteError,
    given_value,
    is_secret_variable,
    substitute,
)
from scanning.secrets import Secrets, is_secret, looks_like_secret, nests_secret

MAX_URL_BYTES = 2_000

_BEFORE_PATH_SECRET = {"key", "keys", "token", "tokens", "secret", "apikey", "api-key", "api_key"}
# A password with a bare #, ? or / in it ends the authority early, and its first half passes for the address.
_CUT_PASSWORD = re.compile(
    r"\w+://(?:[^/?#]*(?:#[^/]*|\?[^/=]*)@"
    r"|(?:[^/?#]*@)?(?!localhost\b)[\w-]+(?::\d*)?/[^?]*[^/?]@[A-Za-z][\w-]*\.[A-Za-z])"
)


def split_url(url: str, variables: dict[str, JsonObject], secrets: Secrets) -> str:
    """The URL with a placeholder in place of each secret, which is added to `secrets`."""
    if basic_auth := _parse(url).basic_auth:
        secrets.headers["Authorization"] = basic_auth
    if _CUT_PASSWORD.match(url):
        raise BadRemoteError(
            "The URL seems to hold a password with #, ? or / in it. Write those as %23, %3F and %2F, "
            "or an @ that follows the host as %40."
        )
    url = _fill_variables(_lift_secrets(url, secrets, taken=set(variables)), variables, secrets)
    _parse(url)
    return url


def endpoint_key(url: str) -> str:
    """Equal for spellings of a URL that reach the same endpoint."""
    parts = urlsplit(url)
    authority = parts.netloc.lower() if "{" in parts.netloc else _parse(url).origin.authority
    return urlunsplit((parts.scheme, authority, parts.path or "/", parts.query, ""))


def secret_value(name: str, value: Json) -> str:
    if not (
        isinstance(value, str)
        and value.strip(". ")
        and len(value) <= MAX_VALUE_LENGTH
        and value.isprintable()
    ):
        raise BadRemoteError(
            f"The value of {{{name}}} must be one line of 1 to {MAX_VALUE_LENGTH:,} characters."
        )
    return value


def _parse(url: str) -> Url:
    if len(url.encode(errors="replace")) > MAX_URL_BYTES:
        raise BadRemoteError(f"The URL is longer than the limit of {MAX_URL_BYTES:,} bytes.")
    try:
        return Url.parse(PLACEHOLDER.sub("x", re.sub(r"(?<=:)\{[\w.-]+\}(?=/|$)", "1", url)))
    except BadUrlError as error:
        raise BadRemoteError(str(error)) from None


def _lift_secrets(url: str, secrets: Secrets, taken: set[str]) -> str:
    def is_template(text: str) -> bool:
        return any(name in taken or not looks_like_secret(name) for name in PLACEHOLDER.findall(text))

    def placeholder(hint: str, value: str) -> str:
        stem = hint if re.fullmatch(r"[A-Za-z_][\w.-]{0,40}", hint, re.ASCII) else "secret"
        name, count = stem, 1
        while name in taken or name in secrets.variables or f"{{{name}}}" in url:
            count += 1
            name = f"{stem}{count}"
        secrets.variables[name] = secret_value(name, unquote(value))
        return f"{{{name}}}"

    parts = urlsplit(url)
    segments = parts.path.split("/")
    for index, (before, segment) in enumerate(zip(["", *segments], list(segments), strict=False)):
        announced = before.lower() in _BEFORE_PATH_SECRET and len(segment) >= 8
        announced |= before == "s" and len(segment) >= 12 and not re.fullmatch(r"[a-z-]+", segment)
        if not is_template(segment) and (announced or looks_like_secret(unquote(segment))):
            segments[index] = placeholder("secret", segment)

    pairs = parts.query.split("&")
    for index, pair in enumerate(pairs):
        name, equals, value = pair.partition("=")
        if is_template(pair):
            continue
        if not equals and looks_like_secret(unquote(name)):
            pairs[index] = placeholder("secret", name)
        elif value and (is_secret(unquote(name), unquote(value)) or nests_secret(value)):
            pairs[index] = f"{name}={placeholder(name, value)}"
    return urlunsplit(
        (parts.scheme, parts.netloc.rpartition("@")[2], "/".join(segments), "&".join(pairs), "")
    )


def _fill_variables(url: str, variables: dict[str, JsonObject], secrets: Secrets) -> str:
    """A plain variable's value becomes part of the pinned URL; a secret one's stays a placeholder."""
    parts, plain = urlsplit(url), {}
    for name in set(PLACEHOLDER.findall(url)) & variables.keys():
        value = given_value(variables[name])
        if value is None:
            continue
        parameters = [key for key, text in parse_qsl(parts.query) if f"{{{name}}}" in text]
        in_host = f"{{{name}}}" in parts.netloc
        if not is_secret_variable(variables[name], value, name, *parameters):
            plain[name] = quote(value, safe=":" if in_host else "/:")
        elif in_host:
            raise BadRemoteError(f"The variable {name} is secret, so it can't be part of the host.")
        else:
            secrets.variables[name] = secret_value(name, value)
    return substitute(url, plain)

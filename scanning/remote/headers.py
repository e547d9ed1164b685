"""A remote's headers: plain ones stay in the entry, and secret ones leave only their names."""

import re

from scanning.jsonvalue import Json, JsonObject
from scanning.outbound import BadHeaderError
from scanning.outbound.syntax import check_header
from scanning.remote.inputs import (
    MAX_VALUE_LENGTH,
    PLACEHOLDER,
    BadRemoteError,
    checked_variables,
    declaration,
    given_value,
    is_secret_variable,
    substitute,
)
from scanning.secrets import Secrets, is_secret, is_secret_name

MAX_HEADERS = 32

_SET_BY_PROBE = re.compile(
    r"(?i)content-type|accept|accept-encoding|mcp-(session-id|protocol-version|method|name)"
)
_BARE_TEMPLATE = re.compile(r"(?:[A-Za-z]{1,10} )?\$?\{[A-Za-z_][A-Za-z_.-]*[0-9]?\}")  # "Bearer {token}"


def split_headers(headers: Json, secrets: Secrets) -> list[JsonObject]:
    """The headers as a consumer may see them. Secret values are added to `secrets`."""
    headers = [] if headers is None else headers
    if not isinstance(headers, list) or not all(isinstance(header, dict) for header in headers):
        raise BadRemoteError('"headers" must be an array of {"name", "value", "isSecret"} objects.')
    check_header_count(len(headers))
    public = {name.lower(): {"name": name, **declaration({}, is_secret=True)} for name in secrets.headers}
    for header in headers:
        name = header_name(header.get("name"))
        if name.lower() in public:
            raise BadRemoteError(f"The {name} header is given twice (a password in the URL counts as one).")
        public[name.lower()] = {"name": name, **_split_header(name, header, secrets)}
    return list(public.values())


def check_header_count(count: int) -> None:
    if count > MAX_HEADERS:
        raise BadRemoteError(f"A remote can have at most {MAX_HEADERS} headers.")


def header_name(name: Json) -> str:
    text = name.strip() if isinstance(name, str) and len(name) <= 100 else ""
    try:
        check_header(text, "")
    except BadHeaderError as error:
        raise BadRemoteError(str(error)) from None
    if _SET_BY_PROBE.fullmatch(text):
        raise BadRemoteError(f"The {text} header is set by the MCP transport. Remove it.")
    return text


def header_value(name: str, value: Json) -> str:
    text = value.strip() if isinstance(value, str) else ""
    if not (0 < len(text) <= MAX_VALUE_LENGTH and text.isascii() and text.isprintable()):
        raise BadRemoteError(
            f"The value of the {name} header must be one line of 1 to {MAX_VALUE_LENGTH:,} ASCII characters."
        )
    return text


def _split_header(name: str, header: JsonObject, secrets: Secrets) -> JsonObject:
    template = given_value(header)
    if template is None:
        return declaration(header, is_secret=is_secret_name(name))
    declared = checked_variables(header.get("variables"))
    variables = {key: declared[key] for key in PLACEHOLDER.findall(template) if key in declared}
    given = {key: value for key, spec in variables.items() if (value := given_value(spec)) is not None}
    value = header_value(name, substitute(template, given))
    secret_parts = [
        text for key, text in given.items() if is_secret_variable(variables[key], text, key, name)
    ]
    secret = (
        header.get("isSecret") is True
        or bool(secret_parts)
        or is_secret(name, value)
        or value.lower().startswith(("bearer ", "basic "))
    )
    public = declaration(header, is_secret=secret)

    # Braces may be a placeholder that each consumer fills in, or just part of a password.
    if not secret or _BARE_TEMPLATE.fullmatch(value):
        public["value"] = value
        if names := PLACEHOLDER.findall(value):
            public["variables"] = {
                key: declaration(variables.get(key, {}), is_secret=secret) for key in names
            }
    elif variables.keys() == given.keys():
        secrets.headers[name] = value
        secrets.parts.extend(secret_parts)
    return public

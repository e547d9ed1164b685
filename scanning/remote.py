"""A server.json remote, split into what may be shown and what is secret, and put together again."""

import base64
import re
from collections.abc import Mapping
from urllib.parse import quote, unquote, unquote_plus, urlsplit, urlunsplit

from scanning.errors import ScanningError
from scanning.jsonvalue import Json, JsonObject
from scanning.secrets import Secrets, is_secret_name, looks_like_secret

TRANSPORTS = ("streamable-http", "sse")
MAX_URL_BYTES = 2_000
MAX_HEADERS = 32
MAX_VALUE_LENGTH = 8_192

_PLACEHOLDER = re.compile(r"\{([\w.-]+)\}")
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]{1,100}")
_TRANSPORT_HEADERS = {
    *("host", "connection", "content-length", "content-type", "transfer-encoding", "upgrade", "te", "expect"),
    *("accept", "accept-encoding", "mcp-session-id", "mcp-protocol-version", "mcp-method", "mcp-name"),
}
_BEFORE_PATH_SECRET = {"key", "keys", "token", "tokens", "secret", "apikey", "api-key", "api_key"}
_DEFAULT_PORTS = {"http": 80, "https": 443}


class BadRemoteError(ScanningError):
    """The text never quotes a value, since any of them may be a secret."""


def split_remote(remote: Json) -> tuple[JsonObject, Secrets]:
    """Returns the remote with a placeholder in place of each secret, and the secrets."""
    if not isinstance(remote, dict) or not isinstance(remote.get("url"), str) or not remote["url"].strip():
        raise BadRemoteError('A remote needs a "url", such as https://mcp.example.com/mcp.')
    url = remote["url"].strip()
    if len(url.encode(errors="replace")) > MAX_URL_BYTES:
        raise BadRemoteError(f"The URL is longer than the limit of {MAX_URL_BYTES:,} bytes.")
    if not url.isprintable() or " " in url:
        raise BadRemoteError("The URL holds a space or an invisible character. Type it again.")
    if not re.match(r"(?i)https?://[^/?#]", url):
        raise BadRemoteError("The URL must start with https:// or http://, followed by a host.")

    secrets = Secrets()
    variables = _inputs(remote.get("variables"))
    try:
        url = _lift_url_secrets(url, secrets, taken=set(variables))
        url = _fill_variables(url, variables, secrets)
        transport = remote.get("type") or ("sse" if urlsplit(url).path.endswith("/sse") else TRANSPORTS[0])
    except ValueError:
        raise BadRemoteError(
            "The URL's host can't be read. Put an IPv6 address in square brackets."
        ) from None
    if transport not in TRANSPORTS:
        raise BadRemoteError('A remote\'s "type" must be streamable-http or sse.')

    public: JsonObject = {"type": transport, "url": url}
    if headers := _split_headers(remote.get("headers"), secrets):
        public["headers"] = headers
    if names := _PLACEHOLDER.findall(url):
        public["variables"] = {
            name: _declaration(variables.get(name, {}), is_secret=name in secrets.variables) for name in names
        }
    return public, secrets


def unfilled_placeholders(remote: JsonObject, secrets: Secrets) -> list[str]:
    return [name for name in _PLACEHOLDER.findall(remote["url"]) if name not in secrets.variables]


def request_url(remote: JsonObject, secrets: Secrets) -> str:
    values = {name: quote(value, safe="") for name, value in secrets.variables.items()}
    return _substitute(remote["url"], values) if values else str(remote["url"])


def request_headers(remote: JsonObject, secrets: Secrets) -> dict[str, str]:
    replaced = {name.lower() for name in secrets.headers}
    fixed = {
        header["name"]: header["value"]
        for header in remote.get("headers", [])
        if "value" in header
        and not _PLACEHOLDER.search(header["value"])
        and header["name"].lower() not in replaced
    }
    return fixed | secrets.headers


def checked_secrets(
    remote: JsonObject, headers: Mapping[str, Json], variables: Mapping[str, Json]
) -> Secrets:
    """New secrets for a remote that is already registered."""
    if len(headers) > MAX_HEADERS:
        raise BadRemoteError(f"A remote can have at most {MAX_HEADERS} headers.")
    names = set(_PLACEHOLDER.findall(remote["url"])) - set(
        _PLACEHOLDER.findall(urlsplit(remote["url"]).netloc)
    )
    if not variables.keys() <= names:
        listed = ", ".join(sorted(names)) or "none"
        raise BadRemoteError(
            f"A variable isn't a placeholder in this URL's path or query, which has: {listed}."
        )
    return Secrets(
        {_header_name(name): _header_value(name, value) for name, value in headers.items()},
        {name: _secret_variable(name, value) for name, value in variables.items()},
    )


def endpoint_key(url: str) -> str:
    """Equal for spellings of a URL that reach the same endpoint."""
    parts = urlsplit(url)
    host = parts.netloc.lower().removesuffix(f":{_DEFAULT_PORTS[parts.scheme]}")
    return urlunsplit((parts.scheme, host, parts.path or "/", parts.query, ""))


def _lift_url_secrets(url: str, secrets: Secrets, taken: set[str]) -> str:
    """Everything that isn't secret is kept byte for byte, because clients compare URLs as strings."""
    taken |= set(_PLACEHOLDER.findall(url))

    def placeholder(hint: str, value: str) -> str:
        stem = hint if re.fullmatch(r"[A-Za-z_][\w.-]{0,40}", hint, re.ASCII) else "secret"
        name = next(n for n in (stem, *(f"{stem}{i}" for i in range(2, len(taken) + 3))) if n not in taken)
        taken.add(name)
        secrets.variables[name] = _secret_variable(name, value)
        return f"{{{name}}}"

    parts = urlsplit(url)
    userinfo, _, host = parts.netloc.rpartition("@")
    if userinfo:
        user, _, password = userinfo.partition(":")
        pair = f"{unquote(user)}:{unquote(password)}".encode()
        secrets.headers["Authorization"] = "Basic " + base64.b64encode(pair).decode()

    segments = parts.path.split("/")
    for index, (before, segment) in enumerate(zip(["", *segments], list(segments), strict=False)):
        announced = before.lower() in _BEFORE_PATH_SECRET and len(segment) >= 8
        announced |= before == "s" and len(segment) >= 12 and not re.fullmatch(r"[a-z-]+", segment)
        if not _PLACEHOLDER.search(segment) and (announced or looks_like_secret(unquote(segment))):
            segments[index] = placeholder("secret", unquote(segment))

    pairs = parts.query.split("&")
    for index, pair_text in enumerate(pairs):
        name, equals, value = pair_text.partition("=")
        if _PLACEHOLDER.search(pair_text):
            continue
        if not equals and looks_like_secret(unquote(name)):
            pairs[index] = placeholder("secret", unquote_plus(name))
        elif value and (is_secret_name(unquote(name)) or looks_like_secret(unquote(value))):
            pairs[index] = f"{name}={placeholder(name, unquote(value))}"
    return urlunsplit((parts.scheme, host, "/".join(segments), "&".join(pairs), ""))


def _fill_variables(url: str, variables: dict[str, JsonObject], secrets: Secrets) -> str:
    """A plain variable's value becomes part of the pinned URL; a secret one's stays a placeholder."""
    plain = {}
    for name in set(_PLACEHOLDER.findall(url)) & variables.keys():
        value = _given_value(variables[name])
        if value is None:
            continue
        if not _is_secret(name, variables[name], value):
            plain[name] = quote(value, safe="/:")
        elif f"{{{name}}}" in urlsplit(url).netloc:
            raise BadRemoteError(f"The variable {name} is secret, so it can't be part of the host.")
        else:
            secrets.variables[name] = _secret_variable(name, value)
    url = _substitute(url, plain)
    if len(url.encode()) > MAX_URL_BYTES:
        raise BadRemoteError(f"The URL is longer than the limit of {MAX_URL_BYTES:,} bytes.")
    return url


def _split_headers(headers: Json, secrets: Secrets) -> list[JsonObject]:
    headers = [] if headers is None else headers
    if not isinstance(headers, list) or not all(isinstance(header, dict) for header in headers):
        raise BadRemoteError('"headers" must be an array of {"name", "value", "isSecret"} objects.')
    if len(headers) > MAX_HEADERS:
        raise BadRemoteError(f"A remote can have at most {MAX_HEADERS} headers.")
    public = {name.lower(): {"name": name, **_declaration({}, is_secret=True)} for name in secrets.headers}
    for header in headers:
        name = _header_name(header.get("name"))
        if name.lower() in public:
            raise BadRemoteError(f"The {name} header is given twice (a password in the URL counts as one).")
        public[name.lower()] = {"name": name, **_split_header(name, header, secrets)}
    return list(public.values())


def _split_header(name: str, header: JsonObject, secrets: Secrets) -> JsonObject:
    template = _given_value(header)
    if template is None:
        return _declaration(header, is_secret=is_secret_name(name))
    variables = _inputs(header.get("variables"))
    given = {key: value for key, spec in variables.items() if (value := _given_value(spec)) is not None}
    value = _header_value(name, _substitute(template, given))
    is_secret = (
        header.get("isSecret") is True
        or is_secret_name(name)
        or looks_like_secret(value)
        or value.lower().startswith(("bearer ", "basic "))
        or any(_is_secret(key, variables[key], text) for key, text in given.items())
    )
    declaration = _declaration(header, is_secret=is_secret)
    open_names = _PLACEHOLDER.findall(value)
    if not open_names:
        if not is_secret:
            return {**declaration, "value": value}
        secrets.headers[name] = value
        return declaration
    # Each consumer fills this in. Its fixed part is kept only if that can't be a secret.
    if is_secret and not re.fullmatch(r"[A-Za-z]{0,10} ?", _PLACEHOLDER.sub("", value)):
        return declaration
    open_variables = {key: _declaration(variables.get(key, {}), is_secret=is_secret) for key in open_names}
    return {**declaration, "value": value, "variables": open_variables}


def _declaration(spec: JsonObject, *, is_secret: bool) -> JsonObject:
    """What a consumer needs to ask for an input: never its value, default, choices or example."""
    declared: JsonObject = {"isRequired": spec.get("isRequired") is not False}
    declared["isSecret"] = is_secret or spec.get("isSecret") is True
    if isinstance(spec.get("description"), str):
        declared["description"] = spec["description"][:500]
    return declared


def _is_secret(name: str, spec: JsonObject, value: str) -> bool:
    declared = spec.get("isSecret")
    return declared if isinstance(declared, bool) else is_secret_name(name) or looks_like_secret(value)


def _inputs(variables: Json) -> dict[str, JsonObject]:
    variables = {} if variables is None else variables
    if not isinstance(variables, dict) or not all(isinstance(spec, dict) for spec in variables.values()):
        raise BadRemoteError('"variables" must map each name to an object, such as {"value": "eu"}.')
    return variables


def _given_value(spec: JsonObject) -> str | None:
    value = spec.get("value") or spec.get("default") or None
    if value is not None and not (isinstance(value, str) and len(value) <= MAX_VALUE_LENGTH):
        raise BadRemoteError(
            f"A header's or variable's value must be text of at most {MAX_VALUE_LENGTH:,} characters."
        )
    return value


def _substitute(template: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def _header_name(name: Json) -> str:
    if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name.strip()):
        raise BadRemoteError(
            "A header needs a name such as Authorization or X-Api-Key, with no colon or space."
        )
    if name.strip().lower() in _TRANSPORT_HEADERS:
        raise BadRemoteError(f"The {name.strip()} header is set by the transport. Leave it out.")
    return name.strip()


def _header_value(name: str, value: Json) -> str:
    text = value.strip() if isinstance(value, str) else ""
    if not (0 < len(text) <= MAX_VALUE_LENGTH and text.isascii() and text.isprintable()):
        raise BadRemoteError(
            f"The value of the {name} header must be one line of 1 to {MAX_VALUE_LENGTH:,} ASCII characters."
        )
    return text


def _secret_variable(name: str, value: Json) -> str:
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

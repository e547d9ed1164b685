"""A server.json remote, split into what may be shown and what is secret, and put together again."""

from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from scanning.jsonvalue import Json, JsonObject
from scanning.remote.headers import check_header_count, header_name, header_value, split_headers
from scanning.remote.inputs import PLACEHOLDER, BadRemoteError, checked_variables, declaration, substitute
from scanning.remote.urls import endpoint_key, secret_value, split_url
from scanning.secrets import Secrets

__all__ = [
    "TRANSPORTS",
    "BadRemoteError",
    "checked_secrets",
    "endpoint_key",
    "request_headers",
    "request_url",
    "split_remote",
    "unfilled_placeholders",
]

TRANSPORTS = ("streamable-http", "sse")


def split_remote(remote: Json) -> tuple[JsonObject, Secrets]:
    """Returns the remote with a placeholder in place of each secret, and the secrets."""
    if not isinstance(remote, dict) or not isinstance(remote.get("url"), str) or not remote["url"].strip():
        raise BadRemoteError('A remote needs a "url", such as https://mcp.example.com/mcp.')
    secrets, variables = Secrets(), checked_variables(remote.get("variables"))
    url = split_url(remote["url"].strip(), variables, secrets)
    is_sse = urlsplit(url).path.endswith(("/sse", "/sse/"))
    transport = remote.get("type") or ("sse" if is_sse else TRANSPORTS[0])
    if transport not in TRANSPORTS:
        raise BadRemoteError('A remote\'s "type" must be streamable-http or sse.')

    public: JsonObject = {"type": transport, "url": url}
    if headers := split_headers(remote.get("headers"), secrets):
        public["headers"] = headers
    if names := PLACEHOLDER.findall(url):
        public["variables"] = {
            name: declaration(variables.get(name, {}), is_secret=name in secrets.variables) for name in names
        }
    return public, secrets


def unfilled_placeholders(remote: JsonObject, secrets: Secrets) -> list[str]:
    return [name for name in PLACEHOLDER.findall(remote["url"]) if name not in secrets.variables]


def request_url(remote: JsonObject, secrets: Secrets) -> str:
    return substitute(
        remote["url"], {name: quote(value, safe="") for name, value in secrets.variables.items()}
    )


def request_headers(remote: JsonObject, secrets: Secrets) -> dict[str, str]:
    replaced = {name.lower() for name in secrets.headers}
    fixed = {
        header["name"]: header["value"]
        for header in remote.get("headers", [])
        if "value" in header and "variables" not in header and header["name"].lower() not in replaced
    }
    return fixed | secrets.headers


def checked_secrets(
    remote: JsonObject, headers: Mapping[str, Json], variables: Mapping[str, Json]
) -> Secrets:
    """New secrets for a remote that is already registered."""
    check_header_count(len(headers))
    in_host = PLACEHOLDER.findall(urlsplit(remote["url"]).netloc)
    names = {name for name in PLACEHOLDER.findall(remote["url"]) if name not in in_host}
    if not variables.keys() <= names:
        listed = ", ".join(sorted(names)) or "none"
        raise BadRemoteError(
            f"A variable isn't a placeholder in this URL's path or query, which has: {listed}."
        )
    return Secrets(
        {header_name(name): header_value(name, value) for name, value in headers.items()},
        {name: secret_value(name, value) for name, value in variables.items()},
    )

"""From an MCP server's URL to its authorization server: RFC 9728, then RFC 8414 or OpenID Connect."""

import re
from collections.abc import Iterable, Mapping

from scanning.jsonvalue import JsonObject
from scanning.oauth.records import OAuthError, Provider
from scanning.oauth.wire import SECONDS, ask, secure_url, text, texts
from scanning.outbound import BadUrlError, OutboundError, Url
from scanning.outbound.client import GuardedClient
from scanning.outbound.errors import RedirectRefusedError, TooLargeError

_PARAMETER = re.compile(r'([\w-]+)\s*=\s*(?:"([^"]*)"|([^\s,]*))')
_PING = b'{"jsonrpc":"2.0","id":1,"method":"ping"}'
_MAX_CHALLENGE = 4096


async def discover(
    http: GuardedClient, address: str, headers: Mapping[str, str], *, issuer: str = ""
) -> Provider:
    """`issuer` is the one that the caller's client is registered with, if any. Raises OAuthError."""
    try:
        server = Url.parse(address)
        challenge = await _challenge(http, server, headers)
        named = [server.join(challenge["resource_metadata"])] if challenge.get("resource_metadata") else []
    except OutboundError as error:
        raise OAuthError(str(error)) from None
    well_known = "/.well-known/oauth-protected-resource"
    about = await _first(http, [*named, *_at(server, well_known + _path(server), well_known)], "resource")

    if about:
        resource, issuers = text(about["resource"]), texts(about.get("authorization_servers"))
        if not _covers(resource, server):
            raise OAuthError(
                "The server's OAuth metadata describes another resource, so a token for it could be "
                "misused. Check that the submitted URL is the one that its publisher gives."
            )
    else:  # revision 2025-03-26: the server is its own authorization server
        resource, issuers = _root(server) + _path(server), (_root(server),)
    matching = [each for each in issuers if not issuer or _same_issuer(each, issuer)]
    if not matching:
        raise OAuthError(
            f"The server doesn't name {'that issuer as its' if issuer else 'an'} authorization server. "
            "Nothing was sent to one."
        )
    metadata = await _issuer_metadata(http, matching[0], is_guess=not about)
    scope = text(challenge.get("scope")) or " ".join(texts(about.get("scopes_supported")))
    return _provider(metadata, resource, scope)


async def _challenge(http: GuardedClient, server: Url, headers: Mapping[str, str]) -> dict[str, str]:
    """The parameters of the WWW-Authenticate header that a request with no token gets."""
    fields = {**headers, "Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    for method, body in (("POST", _PING), ("GET", None)):  # an SSE endpoint takes only GET
        async with http.request(
            method, server, headers=fields, body=body, max_bytes=0, seconds=SECONDS
        ) as response:
            if response.status not in (404, 405):
                found = _PARAMETER.findall(response.headers.get("www-authenticate", "")[:_MAX_CHALLENGE])
                return {name.lower(): quoted or bare for name, quoted, bare in found}
    return {}


async def _issuer_metadata(http: GuardedClient, issuer: str, *, is_guess: bool) -> JsonObject:
    url = Url.parse(issuer) if is_guess else secure_url(issuer, "authorization server")
    path, openid = _path(url), "/.well-known/openid-configuration"
    places = _at(url, f"/.well-known/oauth-authorization-server{path}", openid + path, path + openid)
    metadata = await _first(http, places, "issuer")
    if not metadata:
        raise OAuthError(
            f"{url.origin.authority} publishes no OAuth metadata. "
            "If the server takes an API key, give that as its credential."
        )
    if not _same_issuer(text(metadata["issuer"]), issuer):
        raise OAuthError(f"The OAuth metadata at {url.origin.authority} names another issuer than itself.")
    return metadata


async def _first(http: GuardedClient, places: Iterable[Url], key: str) -> JsonObject:
    for url in dict.fromkeys(places):
        try:
            status, document = await ask(http, url)
        except OAuthError as error:
            if isinstance(error.__cause__, RedirectRefusedError | TooLargeError):  # a site's catch-all page
                continue
            raise
        if status == 200 and key in document:
            return document
        if status >= 500 or status == 429:
            raise OAuthError(f"{url.origin.authority} answered HTTP {status}. Try again later.")
    return {}


def _provider(metadata: JsonObject, resource: str, scope: str) -> Provider:
    secure_url(text(metadata.get("token_endpoint")), "token endpoint")
    return Provider(
        issuer=metadata["issuer"],
        resource=resource,
        scope=scope,
        token_endpoint=metadata["token_endpoint"],
        authorization_endpoint=text(metadata.get("authorization_endpoint")) or None,
        registration_endpoint=text(metadata.get("registration_endpoint")) or None,
        auth_methods=texts(metadata.get("token_endpoint_auth_methods_supported")),
        has_pkce="S256" in texts(metadata.get("code_challenge_methods_supported")),
        has_offline_access="offline_access" in texts(metadata.get("scopes_supported")),
        sends_issuer=metadata.get("authorization_response_iss_parameter_supported") is True,
    )


def _covers(resource: str, server: Url) -> bool:
    try:
        url = Url.parse(resource)
    except BadUrlError:
        return False
    return url.origin == server.origin and f"{_path(server)}/".startswith(f"{_path(url)}/")


def _same_issuer(one: str, other: str) -> bool:
    """URL libraries add a slash to a bare host. Both spellings have their metadata in one place."""
    return one.removesuffix("/") == other.removesuffix("/")


def _root(url: Url) -> str:
    return f"{url.origin.scheme}://{url.origin.authority}"


def _path(url: Url) -> str:
    return url.target.partition("?")[0].rstrip("/")


def _at(url: Url, *targets: str) -> list[Url]:
    return [Url(url.origin, target) for target in targets]

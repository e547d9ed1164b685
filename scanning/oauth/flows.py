"""Getting a first token: through a person's browser, or with client credentials."""

import base64
import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import urlencode

from scanning.oauth.records import Attempt, Client, Grant, OAuthError, Provider, RefusedError
from scanning.oauth.tokens import renew, request_tokens
from scanning.oauth.wire import ask, error_name, secure_url, text
from scanning.outbound.client import GuardedClient

_SECRET_METHODS = ("client_secret_basic", "client_secret_post")
_WITHOUT_REGISTRATION = "Register a client with it and enter the client's ID, or upload the descriptor."


def known_client(provider: Provider, client_id: str, secret: str) -> Client:
    """One that was registered by hand."""
    return Client(client_id, secret, _secret_method(provider) if secret else "none")


async def connect_machine(http: GuardedClient, provider: Provider, client: Client) -> Grant:
    grant = Grant(provider.token_endpoint, provider.resource, provider.scope, client, is_machine=True)
    return await _first_tokens(http, grant, None)


async def begin(
    http: GuardedClient, provider: Provider, client: Client | None, redirect_uri: str
) -> tuple[Attempt, str]:
    """Registers a client if none is given. Returns what to keep, and where to send the browser."""
    if not (provider.authorization_endpoint and provider.has_pkce):
        raise OAuthError("The authorization server doesn't offer sign-in with PKCE (S256), as MCP requires.")
    page = secure_url(provider.authorization_endpoint, "sign-in page")
    scopes = provider.scope.split()
    if scopes and provider.has_offline_access and "offline_access" not in scopes:
        scopes.append("offline_access")  # alone, it would replace the server's default scopes
    scope = " ".join(scopes)
    client = client or await _register(http, provider, redirect_uri, scope)

    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(64)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    query = {
        "response_type": "code",
        "client_id": client.id,
        "redirect_uri": redirect_uri,
        "state": state,
        "code_challenge": challenge.decode(),
        "code_challenge_method": "S256",
        "resource": provider.resource,
        **({"scope": scope} if scope else {}),
    }
    grant = Grant(provider.token_endpoint, provider.resource, scope, client)
    address = f"{page.origin.scheme}://{page.origin.authority}{page.target}"
    return (
        Attempt(grant, provider.issuer, provider.sends_issuer, redirect_uri, state, verifier),
        f"{address}{'&' if '?' in page.target else '?'}{urlencode(query)}",
    )


async def finish(http: GuardedClient, attempt: Attempt, answer: Mapping[str, str]) -> Grant:
    """`answer` is the callback's query. The caller has found `attempt` by its state."""
    if answer.get("iss", None if attempt.sends_issuer else attempt.issuer) != attempt.issuer:
        raise RefusedError("The answer did not come from the authorization server that was asked.")
    if "error" in answer or not text(answer.get("code")):
        raise RefusedError(f"The authorization server granted no access ({error_name(answer.get('error'))}).")
    form = {
        "grant_type": "authorization_code",
        "code": answer["code"],
        "redirect_uri": attempt.redirect_uri,
        "code_verifier": attempt.verifier,
    }
    return await _first_tokens(http, attempt.grant, form)


async def _first_tokens(http: GuardedClient, grant: Grant, form: dict[str, str] | None) -> Grant:
    """Metadata says how clients may send a secret, but not which way this client was registered for."""

    async def request(grant: Grant) -> Grant:
        return await (request_tokens(http, grant, form) if form else renew(http, grant))

    try:
        return await request(grant)
    except RefusedError as error:
        if error.code != "invalid_client" or grant.client.auth_method not in _SECRET_METHODS:
            raise
    (other,) = set(_SECRET_METHODS) - {grant.client.auth_method}
    return await request(replace(grant, client=replace(grant.client, auth_method=other)))


async def _register(http: GuardedClient, provider: Provider, redirect_uri: str, scope: str) -> Client:
    """RFC 7591, under this product's own name."""
    if not provider.registration_endpoint:
        raise RefusedError(f"The authorization server doesn't register clients. {_WITHOUT_REGISTRATION}")
    offers_secrets = not provider.auth_methods or set(provider.auth_methods) & set(_SECRET_METHODS)
    method = _secret_method(provider) if offers_secrets and "none" not in provider.auth_methods else "none"
    request = {
        "client_name": "Pinledger",
        "application_type": "web" if redirect_uri.startswith("https:") else "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
        **({"scope": scope} if scope else {}),
    }
    url = secure_url(provider.registration_endpoint, "registration endpoint")
    status, reply = await ask(http, url, json.dumps(request).encode(), {"Content-Type": "application/json"})
    if status not in (200, 201) or not text(reply.get("client_id")):
        raise RefusedError(
            f"The authorization server didn't register Pinledger "
            f"(HTTP {status}, {error_name(reply.get('error'))}). {_WITHOUT_REGISTRATION}"
        )
    client = known_client(provider, reply["client_id"], text(reply.get("client_secret")))
    chosen = reply.get("token_endpoint_auth_method")
    return replace(client, auth_method=chosen) if chosen in ("none", *_SECRET_METHODS) else client


def _secret_method(provider: Provider) -> str:
    return next((each for each in _SECRET_METHODS if each in provider.auth_methods), _SECRET_METHODS[0])

"""The token endpoint."""

import base64
from dataclasses import replace
from urllib.parse import quote, urlencode

from scanning.jsonvalue import Json
from scanning.oauth.records import Grant, OAuthError, RefusedError
from scanning.oauth.wire import SECONDS, ask, error_name, secure_url, text
from scanning.outbound.client import GuardedClient

_PASSING_ERRORS = ("server_error", "temporarily_unavailable", "slow_down")
_LONGEST_LIFE_SECONDS = 10 * 365 * 86_400


async def renew(http: GuardedClient, grant: Grant, seconds: float = SECONDS) -> Grant:
    """Raises RefusedError if the grant has ended, and OAuthError if a later try may work."""
    if grant.is_machine:
        form = {"grant_type": "client_credentials", **({"scope": grant.scope} if grant.scope else {})}
    elif grant.refresh_token:
        form = {"grant_type": "refresh_token", "refresh_token": grant.refresh_token}
    else:
        raise RefusedError("The token has ended, and the authorization server gave no refresh token.")
    return await request_tokens(http, grant, form, seconds)


async def request_tokens(
    http: GuardedClient, grant: Grant, form: dict[str, str], seconds: float = SECONDS
) -> Grant:
    client, headers = grant.client, {"Content-Type": "application/x-www-form-urlencoded"}
    form = {**form, "resource": grant.resource, "client_id": client.id}
    if client.auth_method == "client_secret_basic":
        pair = f"{quote(client.id, safe='')}:{quote(client.secret, safe='')}"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    elif client.auth_method == "client_secret_post":
        form["client_secret"] = client.secret
    url = secure_url(grant.token_endpoint, "token endpoint")
    status, reply = await ask(http, url, urlencode(form).encode(), headers, seconds)

    token, error = text(reply.get("access_token")).strip(), text(reply.get("error"))
    if status == 200 and token:
        if text(reply.get("token_type")).lower() not in ("bearer", ""):
            raise RefusedError("The authorization server issues tokens of another type than Bearer.")
        return replace(
            grant,
            access_token=token,
            refresh_token=text(reply.get("refresh_token")) or grant.refresh_token,
            expires_in=_lifetime(reply.get("expires_in")),
        )
    # Only an OAuth error is a verdict. A bare 400 or 403 may come from anything in between.
    if status in (200, 400, 401, 403) and error and error not in _PASSING_ERRORS:
        raise RefusedError(f"The authorization server refused to issue a token ({error_name(error)}).", error)
    raise OAuthError(f"The authorization server answered HTTP {status}, with no token.")


def _lifetime(value: Json) -> float | None:
    try:
        seconds = float(value)  # some send it as a string
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds if 0 < seconds < _LONGEST_LIFE_SECONDS else None

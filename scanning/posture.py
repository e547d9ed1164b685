"""How a server treats a caller with no credential, and one with a made-up credential."""

import secrets as randomness
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from scanning.jsonvalue import JsonObject
from scanning.probe.records import Dialect, Remote
from scanning.remote import request_headers, request_url
from scanning.remote.inputs import PLACEHOLDER
from scanning.secrets import Secrets

if TYPE_CHECKING:  # the pages show a posture, and need not load the probe
    from scanning.probe.prober import Prober

_MADE_UP_BASIC = "Basic cGlubGVkZ2VyLW1hZGUtdXA6"  # the user pinledger-made-up, with no password


@dataclass(frozen=True)
class Posture:
    """None stands for no clear answer."""

    lists_without_credential: bool | None
    accepts_made_up_token: bool | None


async def measure(
    prober: "Prober", endpoint: JsonObject, secrets: Secrets, dialect: Dialect | None
) -> Posture:
    """Two ordinary reads of the server's own URL, with none of `secrets`. No tool is called."""
    if set(PLACEHOLDER.findall(urlsplit(endpoint["url"]).netloc)) & secrets.variables.keys():
        return Posture(None, None)  # another value would name somebody else's host

    async def lists(stand_in: Secrets) -> bool | None:
        headers = request_headers(endpoint, stand_in)
        remote = Remote(request_url(endpoint, stand_in), headers, endpoint["type"], dialect)
        result = await prober.probe(remote)
        if result.descriptor and result.descriptor.tools:
            return True
        return False if result.failure is None or result.failure.kind == "needs_auth" else None

    token = f"pinledger-made-up-{randomness.token_hex(8)}"
    nothing = Secrets(variables=dict.fromkeys(secrets.variables, ""))
    declared = [header["name"] for header in endpoint.get("headers", []) if header.get("isSecret")]
    unknown = (
        {}
        if secrets
        else {name: "Bearer x" * (name.lower() == "authorization") for name in ("Authorization", *declared)}
    )
    made_up = Secrets(
        {name: _shaped_like(value, token) for name, value in (secrets.headers or unknown).items()},
        dict.fromkeys(secrets.variables, token),
    )
    return Posture(await lists(nothing), await lists(made_up))


def _shaped_like(value: str, token: str) -> str:
    """Keeps a known scheme, so that the token is what gets judged. Any other word may be secret."""
    scheme, space, _ = value.partition(" ")
    if space and scheme.lower() == "basic":
        return _MADE_UP_BASIC
    return f"{scheme} {token}" if space and scheme.lower() in ("bearer", "token", "apikey") else token

"""A version's OAuth connection: made by its owners, renewed by workers, and ended by either side."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from typing import TypeVar
from urllib.parse import urljoin

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from registry import encryption, permissions
from registry.errors import Conflict, Invalid
from registry.lifecycle.transition import schedule_check, transition
from registry.models import Credential, EndpointKind, OAuthGrant, Version
from registry.models.ledger import timestamp
from registry.notifications.notices import notify
from registry.permissions import WORKER, Actor
from scanning import remote as remotes
from scanning.errors import ScanningError
from scanning.jsonvalue import JsonObject
from scanning.oauth import discovery, flows
from scanning.oauth.records import Attempt, Client, Grant, Provider
from scanning.oauth.wire import text
from scanning.outbound.client import GuardedClient

_T = TypeVar("_T")
_STEP_SECONDS = 25
_SIGN_IN_SECONDS = 15 * 60


@dataclass(frozen=True)
class Choices:
    """What the owner may give. With no client ID, a client is registered."""

    issuer: str = ""
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    scope: str | None = None  # None: what the server asks for


@dataclass(frozen=True)
class SignIn:
    url: str  # where the browser goes
    state: str
    sealed: JsonObject  # for the browser's session, and then for `finish`


@dataclass(frozen=True)
class Held:
    """A stored grant as it was when it was read."""

    version_id: int
    grant: Grant
    ciphertext: bytes = field(repr=False)
    expires_at: datetime | None
    lapse: str | None

    @property
    def row(self) -> QuerySet[OAuthGrant]:
        """Empty once the grant has been renewed, replaced or removed."""
        return OAuthGrant.objects.filter(pk=self.version_id, ciphertext=self.ciphertext, lapsed_at=None)

    def expires_within(self, seconds: float) -> bool:
        return self.expires_at is not None and (self.expires_at - timezone.now()).total_seconds() <= seconds


def discover(actor: Actor, version: Version, issuer: str = "") -> Provider:
    permissions.require(actor, "set_credential", version)
    if version.kind != EndpointKind.REMOTE:
        raise Conflict("OAuth is for remote servers, and this is a package.")
    secrets = Credential.secrets_of(version)
    if unfilled := remotes.unfilled_placeholders(version.endpoint, secrets):
        raise Invalid(f"Give the URL's placeholder {{{unfilled[0]}}} a value first, as a credential.")
    url = remotes.request_url(version.endpoint, secrets)
    headers = remotes.request_headers(version.endpoint, secrets)
    headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
    provider = _online(version, lambda http: discovery.discover(http, url, headers, issuer=issuer))
    if secrets.mask(provider.resource) != provider.resource:  # a key in the path is for that server alone
        provider = replace(provider, resource=urljoin(provider.resource, "/"))
    return replace(provider, scope=secrets.mask(provider.scope))


def begin(actor: Actor, version: Version, choices: Choices, redirect_uri: str) -> SignIn:
    provider, client = _prepare(actor, version, choices)

    async def start(http: GuardedClient) -> tuple[Attempt, str]:
        attempt, url = await flows.begin(http, provider, client, redirect_uri)
        settings.PINLEDGER.outbound.screen(url)
        return attempt, url

    attempt, url = _online(version, start)
    key_id, ciphertext = encryption.encrypt(
        json.dumps(asdict(attempt)).encode(), _sign_in_purpose(actor, version.pk, attempt.state)
    )
    until = timezone.now().timestamp() + _SIGN_IN_SECONDS
    sealed = {"version": version.pk, "until": until, "key": key_id, "text": ciphertext.hex()}
    return SignIn(url, attempt.state, sealed)


def finish(actor: Actor, version: Version, sealed: JsonObject, answer: Mapping[str, str]) -> None:
    """`sealed` opens only for the person, the version and the state that it was made for."""
    permissions.require(actor, "set_credential", version)
    if sealed["until"] < timezone.now().timestamp():
        raise Invalid("The sign-in took too long. Connect again.")
    try:
        purpose = _sign_in_purpose(actor, version.pk, answer.get("state", ""))
        opened = encryption.decrypt(sealed["key"], bytes.fromhex(sealed["text"]), purpose)
    except encryption.UnreadableSecretError:
        raise Invalid("You didn't begin this sign-in for this version. Connect again.") from None
    attempt = Attempt.from_json(json.loads(opened))
    _keep(actor, version, attempt.issuer, _online(version, lambda http: flows.finish(http, attempt, answer)))


def connect_machine(actor: Actor, version: Version, choices: Choices) -> None:
    """Client credentials. Nothing is stored unless they get a token."""
    permissions.require(actor, "set_credential", version)
    if not choices.client_secret:
        raise Invalid.about("clientSecret", "Client credentials need a client ID and its secret.")
    provider, client = _prepare(actor, version, choices)
    assert client
    grant = _online(version, lambda http: flows.connect_machine(http, provider, client))
    _keep(actor, version, provider.issuer, grant)


def disconnect(actor: Actor, version: Version) -> None:
    with transition(actor) as step:
        version = step.load(version.pk)
        permissions.require(actor, "set_credential", version)
        if OAuthGrant.objects.filter(pk=version.pk).delete()[0]:
            step.record("oauth_disconnected", version)
            schedule_check(version)


def connection_of(version: Version) -> JsonObject | None:
    """What may be shown."""
    row = OAuthGrant.objects.filter(pk=version.pk).first()
    if row is None:
        return None
    lapsed_at = timestamp(row.lapsed_at) if row.lapsed_at else None
    return {"lapse": None, **row.facts, "connectedAt": timestamp(row.changed_at), "lapsedAt": lapsed_at}


def held(version_id: int) -> Held | None:
    """Raises UnreadableSecretError."""
    row = OAuthGrant.objects.filter(pk=version_id).first()
    if row is None:
        return None
    ciphertext = bytes(row.ciphertext)
    grant = Grant.from_json(json.loads(encryption.decrypt(row.key_id, ciphertext, grant_purpose(version_id))))
    return Held(version_id, grant, ciphertext, row.expires_at, row.facts["lapse"] if row.lapsed_at else None)


def lease_renewal(old: Held, seconds: float) -> bool:
    """One process at a time: using a rotated refresh token twice can revoke the whole grant."""
    now = timezone.now()
    free = old.row.filter(Q(refreshing_until=None) | Q(refreshing_until__lte=now))
    return bool(free.update(refreshing_until=now + timedelta(seconds=seconds)))


def end_renewal(old: Held, renewed: Grant | None) -> None:
    old.row.update(**(_columns(old.version_id, renewed) if renewed else {"refreshing_until": None}))


def lapse(old: Held, reason: str) -> None:
    """Asks the owners to reconnect, unless they have been asked, or have just done so."""
    with transition(WORKER) as step:
        if row := old.row.first():
            old.row.update(lapsed_at=step.now, refreshing_until=None, facts={**row.facts, "lapse": reason})
            version = step.load(old.version_id)
            notify(step.record("oauth_lapsed", version, reason=reason), "oauth_lapsed", version)


def move_grant(source: Version, target: Version) -> None:
    """Moved, not copied: a refresh token that rotates can have only one holder."""
    row = OAuthGrant.objects.get(pk=source.pk)
    try:
        plaintext = encryption.decrypt(row.key_id, bytes(row.ciphertext), grant_purpose(source.pk))
    except encryption.UnreadableSecretError:
        return
    key_id, ciphertext = encryption.encrypt(plaintext, grant_purpose(target.pk))
    OAuthGrant.objects.filter(pk=source.pk).update(version=target, key_id=key_id, ciphertext=ciphertext)


def _prepare(actor: Actor, version: Version, choices: Choices) -> tuple[Provider, Client | None]:
    permissions.require(actor, "set_credential", version)
    given = {"clientId": choices.client_id, "clientSecret": choices.client_secret, "scope": choices.scope}
    problems = {
        name: f"{name} must be one line of ASCII, of 16,384 characters at most."
        for name, value in given.items()
        if value and not text(value)
    }
    if choices.client_secret and not choices.client_id:
        problems["clientId"] = "Give the ID of the client that this secret belongs to."
    if choices.client_id and not choices.issuer:  # or the secret would go wherever the server points
        problems["issuer"] = "Name the issuer that the client is registered with."
    Invalid.unless_empty(problems)
    provider = discover(actor, version, choices.issuer)
    if choices.scope is not None:
        provider = replace(provider, scope=" ".join(choices.scope.split()))
    if not choices.client_id:
        return provider, None
    return provider, flows.known_client(provider, choices.client_id, choices.client_secret)


def _keep(actor: Actor, version: Version, issuer: str, grant: Grant) -> None:
    facts = {
        "issuer": issuer,
        "grantType": "client_credentials" if grant.is_machine else "authorization_code",
        "clientId": grant.client.id,
        "scope": grant.scope,
        "renewable": grant.is_renewable,
    }
    with transition(actor) as step:
        version = step.load(version.pk)
        permissions.require(actor, "set_credential", version)
        facts = Credential.secrets_of(version).mask(facts)
        values = {"facts": {**facts, "connectedBy": actor.name}, "lapsed_at": None, "changed_at": step.now}
        OAuthGrant.objects.update_or_create(version=version, defaults=values | _columns(version.pk, grant))
        step.record("oauth_connected", version, **facts)
        schedule_check(version)


def _columns(version_id: int, grant: Grant) -> dict[str, object]:
    key_id, ciphertext = encryption.encrypt(json.dumps(asdict(grant)).encode(), grant_purpose(version_id))
    expires_at = timezone.now() + timedelta(seconds=grant.expires_in) if grant.expires_in else None
    return {"key_id": key_id, "ciphertext": ciphertext, "expires_at": expires_at, "refreshing_until": None}


def _online(version: Version, work: Callable[[GuardedClient], Awaitable[_T]]) -> _T:
    async def run() -> _T:
        async with aclosing(GuardedClient(settings.PINLEDGER.outbound)) as http:
            return await asyncio.wait_for(work(http), _STEP_SECONDS)

    try:
        return asyncio.run(run())
    except TimeoutError:
        raise Invalid("The server or its authorization server is too slow. Try again later.") from None
    except ScanningError as error:
        raise Invalid(Credential.secrets_of(version).mask(str(error))) from None


def grant_purpose(version_id: int) -> str:
    return f"OAuth grant of version {version_id}"


def _sign_in_purpose(actor: Actor, version_id: int, state: str) -> str:
    return f"OAuth sign-in {state!a} of user {actor.user and actor.user.pk} to version {version_id}"

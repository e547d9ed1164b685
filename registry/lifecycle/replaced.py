"""What the data that a restore replaces knows, and an older backup of the same registry doesn't."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.core.management.color import no_style
from django.db import DatabaseError, connection, transaction

from registry.errors import Conflict
from registry.lifecycle import accounts, staging, suspension, tokens
from registry.lifecycle.transition import transition
from registry.models import Cause, Event, Ledger, SigningKey, State, Token, User, Version
from registry.models.servers import PINNED_STATES
from registry.permissions import Actor
from scanning.jsonvalue import JsonObject

_KILLED_SINCE = "It was out of the catalog in the data that a restore replaced."
_KEY_COLUMNS = ("id", "public", "key_id", "ciphertext", "endorsement", "signs_from", "published_until")


@dataclass
class Replaced:
    first_event_hash: str | None = None  # tells one registry from another
    serial: int = 0
    signing_keys: list[dict[str, Any]] = field(default_factory=list)
    out_since: dict[tuple[str, str], datetime] = field(default_factory=dict)  # by name and label
    revoked: set[str] = field(default_factory=set)  # tokens' hashes
    deactivated: set[str] = field(default_factory=set)  # usernames


def read_replaced() -> Replaced:
    """As much as can be read: the data may be damaged, or another release's."""
    found = Replaced()
    with _if_readable():
        found.serial = Ledger.objects.values_list("serial", flat=True).first() or 0
    with _if_readable():
        found.first_event_hash = _first_event_hash()
    with _if_readable():
        found.signing_keys = [dict(key) for key in SigningKey.objects.order_by("pk").values(*_KEY_COLUMNS)]
    with _if_readable():
        found.out_since = _versions_out()
    with _if_readable():
        found.revoked = set(Token.objects.exclude(revoked_at=None).values_list("hash", flat=True))
        found.deactivated = set(User.objects.filter(is_active=False).values_list("username", flat=True))
    return found


def keep_withdrawals(actor: Actor, replaced: Replaced) -> None:
    """Takes from the restored data what the same registry has withdrawn since."""
    if replaced.first_event_hash is None or replaced.first_event_hash != _first_event_hash():
        return
    _keep_signing_keys(replaced.signing_keys)
    _keep_versions_out(actor, replaced.out_since)
    for token in Token.objects.filter(revoked_at=None):
        if token.hash in replaced.revoked:
            tokens.revoke_token(actor, token)
    for user in User.objects.filter(is_active=True):
        if user.username in replaced.deactivated:
            with suppress(Conflict):  # the backup's last admin
                accounts.update_user(actor, user, is_active=False)


def _first_event_hash() -> str | None:
    return Event.objects.filter(pk=1).values_list("hash", flat=True).first()


def _needs_no_person(state: str, causes: list[JsonObject]) -> bool:
    """Whether it is served, or a check alone could make it so."""
    is_live = state in (State.STAGED, *PINNED_STATES)
    return is_live and all(each["cause"] == Cause.UNVERIFIED for each in causes)


def _versions_out() -> dict[tuple[str, str], datetime]:
    """A superseded version counts only if its successor is out too."""
    columns = ("server__name", "label", "endpoint_key", "state", "causes", "state_changed_at")
    rows = list(Version.objects.values_list(*columns))
    in_use = {
        (name, endpoint)
        for name, _, endpoint, state, causes, _ in rows
        if state in PINNED_STATES and _needs_no_person(state, causes)
    }
    return {
        (name, label): since
        for name, label, endpoint, state, causes, since in rows
        if not _needs_no_person(state, causes)
        and (state != State.SUPERSEDED or (name, endpoint) not in in_use)
    }


def _keep_versions_out(actor: Actor, out_since: dict[tuple[str, str], datetime]) -> None:
    def out_among(*states: State) -> Iterator[Version]:
        restored = Version.objects.filter(state__in=states).select_related("server")
        for version in restored.only("label", "state", "causes", "state_changed_at", "server__name"):
            since = out_since.get((version.server.name, version.label))
            # The backup may be the later of the two, as on a standby.
            if (
                since
                and since >= version.state_changed_at
                and _needs_no_person(version.state, version.causes)
            ):
                yield version

    for version in out_among(*PINNED_STATES):
        suspension.suspend(actor, version, _KILLED_SINCE)
    for version in out_among(State.STAGED):
        with transition(actor) as step:
            staging.unstage(step, step.load(version.pk))


def _keep_signing_keys(later: list[dict[str, Any]]) -> None:
    """Gateways that followed a rotation no longer trust the backup's key."""
    restored = SigningKey.objects.values_list("public", flat=True)
    if {key["kid"] for key in restored} <= {key["public"]["kid"] for key in later}:
        SigningKey.objects.all().delete()
        SigningKey.objects.bulk_create(SigningKey(**key) for key in later)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), [SigningKey]):
                cursor.execute(statement)


@contextmanager
def _if_readable() -> Iterator[None]:
    with suppress(DatabaseError, ValueError), transaction.atomic():
        yield

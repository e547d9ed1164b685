"""After a restore the catalog is held back, everything is checked again, and an admin confirms."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.core.management.color import no_style
from django.db import DatabaseError, connection, transaction
from django.db.models import Count, Q

from registry import permissions
from registry.errors import Conflict
from registry.lifecycle import accounts, suspension
from registry.lifecycle.transition import transition
from registry.models import Cause, Delivery, Event, Ledger, SigningKey, State, Token, User, Version, Watch
from registry.models.evidence import ANSWERED_OUTCOMES
from registry.models.ledger import timestamp
from registry.models.servers import PINNED_STATES
from registry.notifications import webhooks
from registry.permissions import Actor

_KILLED_SINCE = "It was out of the catalog in the data that a restore replaced."
_KEY_COLUMNS = ("id", "public", "key_id", "ciphertext", "endorsement", "signs_from", "published_until")


@dataclass
class Replaced:
    """What the data that a restore replaces knows, and an older backup of the same registry doesn't."""

    first_event_hash: str | None = None  # tells one registry from another
    serial: int = 0
    signing_keys: list[dict[str, Any]] = field(default_factory=list)
    killed: set[tuple[str, str]] = field(default_factory=set)  # names and labels
    revoked: set[str] = field(default_factory=set)  # tokens' hashes
    deactivated: set[str] = field(default_factory=set)  # usernames


@dataclass(frozen=True)
class Hold:
    """Counts are of versions that would be served, except `suspended`."""

    restored_at: datetime
    backup_made_at: datetime
    approved: int
    unchecked: int  # their check since the restore is still to come
    failing: int  # checked, with no answer to compare
    unreadable: int  # the registry has only an upload
    suspended: int  # since the restore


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
        out = Version.objects.filter(state__in=(State.SUSPENDED, State.REMOVED))
        found.killed = {
            (name, label)
            for name, label, causes in out.values_list("server__name", "label", "causes")
            if [each["cause"] for each in causes] != [Cause.UNVERIFIED]  # which the next match would clear
        }
    with _if_readable():
        found.revoked = set(Token.objects.exclude(revoked_at=None).values_list("hash", flat=True))
        found.deactivated = set(User.objects.filter(is_active=False).values_list("username", flat=True))
    return found


def begin_hold(actor: Actor, backup_made_at: datetime, replaced: Replaced) -> None:
    """Call in the transaction that loaded the backup."""
    is_same_registry = (
        replaced.first_event_hash is not None and replaced.first_event_hash == _first_event_hash()
    )
    with transition(actor) as step:
        step.record("restored", backupMadeAt=timestamp(backup_made_at), backupSerial=step.ledger.serial)
        step.ledger.restored_at = step.now
        step.ledger.serial = max(step.ledger.serial, replaced.serial)
        Watch.objects.exclude(due_at=None).update(due_at=step.now, leased_until=None)
    if is_same_registry:
        _keep_signing_keys(replaced.signing_keys)
        _keep_withdrawals(actor, replaced)
    waiting = Delivery.objects.filter(channel=Delivery.Channel.WEBHOOK).exclude(due_at=None)
    for pk, payload in list(waiting.values_list("pk", "payload")):
        if payload["type"] == "catalog.changed":  # confirming sends one that stands for them all
            Delivery.objects.filter(pk=pk).delete()


def current_hold() -> Hold | None:
    restored_at = Ledger.objects.values_list("restored_at", flat=True).first()
    if restored_at is None:
        return None
    is_polled, is_checked = Q(due_at__isnull=False), Q(checked_at__gt=restored_at)
    counts = Watch.objects.filter(version__state=State.APPROVED).aggregate(
        approved=Count("pk"),
        unchecked=Count("pk", filter=is_polled & ~is_checked),
        failing=Count("pk", filter=is_polled & is_checked & ~Q(outcome__in=ANSWERED_OUTCOMES)),
        unreadable=Count("pk", filter=~is_polled),
    )
    suspended = Version.objects.filter(state=State.SUSPENDED, state_changed_at__gte=restored_at).count()
    made_at = Event.objects.filter(action="restored").latest("pk").detail["backupMadeAt"]
    return Hold(restored_at, datetime.fromisoformat(made_at), suspended=suspended, **counts)


def confirm(actor: Actor, *, unchecked: bool = False) -> int:
    """Serves the catalog again, and returns its serial. With `unchecked`, doesn't wait for the checks."""
    permissions.require_admin(actor, "confirm a restore")
    with transition(actor) as step:
        if (hold := current_hold()) is None:
            raise Conflict("No restore is waiting to be confirmed.")
        if hold.unchecked and not unchecked:
            raise Conflict(
                f"Approved versions not yet checked since the restore: {hold.unchecked:,}. "
                "Keep the registry running, and confirm when none is left."
            )
        # Gateways may have seen serials of which no record is left, even ones after an earlier restore of
        # this same backup. The clock is ahead of them all, since far fewer than 1,000 are taken a second.
        step.ledger.serial = max(step.ledger.serial, int(step.now.timestamp() * 1_000))
        serial = step.ledger.feed_from = step.ledger.serial + 1
        step.ledger.restored_at = None
        step.take_serial()
        step.record("restore_confirmed", serial=serial, unchecked=hold.unchecked)
        Token.objects.exclude(pulled_serial=None).update(pulled_serial=0)  # each is behind until it pulls
        webhooks.queue_catalog_change(serial, step.now)
    return serial


def _first_event_hash() -> str | None:
    return Event.objects.filter(pk=1).values_list("hash", flat=True).first()


def _keep_signing_keys(later: list[dict[str, Any]]) -> None:
    """Gateways that followed a rotation no longer trust the backup's key."""
    restored = SigningKey.objects.values_list("public", flat=True)
    if {key["kid"] for key in restored} <= {key["public"]["kid"] for key in later}:
        SigningKey.objects.all().delete()
        SigningKey.objects.bulk_create(SigningKey(**key) for key in later)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), [SigningKey]):
                cursor.execute(statement)


def _keep_withdrawals(actor: Actor, replaced: Replaced) -> None:
    pinned = Version.objects.filter(state__in=PINNED_STATES).select_related("server")
    for version in pinned.only("label", "causes", "server__name"):
        is_out = any(each["cause"] != Cause.UNVERIFIED for each in version.causes)
        if (version.server.name, version.label) in replaced.killed and not is_out:
            suspension.suspend(actor, version, _KILLED_SINCE)
    for token in Token.objects.filter(revoked_at=None):
        if token.hash in replaced.revoked:
            accounts.revoke_token(actor, token)
    for user in User.objects.filter(is_active=True):
        if user.username in replaced.deactivated:
            with suppress(Conflict):  # the backup's last admin
                accounts.update_user(actor, user, is_active=False)


@contextmanager
def _if_readable() -> Iterator[None]:
    with suppress(DatabaseError, ValueError), transaction.atomic():
        yield

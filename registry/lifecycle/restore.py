"""After a restore the catalog is held back, everything is checked again, and an admin confirms."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q

from registry import permissions
from registry.errors import Conflict
from registry.lifecycle.replaced import Replaced, keep_withdrawals
from registry.lifecycle.transition import transition
from registry.models import Change, Delivery, Event, Ledger, State, Token, Version, Watch
from registry.models.evidence import ANSWERED_OUTCOMES
from registry.models.ledger import timestamp
from registry.notifications import webhooks
from registry.permissions import Actor

_BATCH = 200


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


def begin_hold(actor: Actor, backup_made_at: datetime, replaced: Replaced) -> None:
    """Call in the transaction that loaded the backup."""
    with transition(actor) as step:
        step.record("restored", backupMadeAt=timestamp(backup_made_at), backupSerial=step.ledger.serial)
        step.ledger.restored_at = step.now
        step.ledger.serial = max(step.ledger.serial, replaced.serial)
        Watch.objects.exclude(due_at=None).update(due_at=step.now, leased_until=None)
        Watch.objects.filter(checked_at__gt=step.now).update(
            checked_at=step.now
        )  # by another machine's clock
    keep_withdrawals(actor, replaced)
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
        _issue_entries_again(serial, step.now)
        step.record("restore_confirmed", serial=serial, unchecked=hold.unchecked, failing=hold.failing)
        Token.objects.exclude(pulled_serial=None).update(pulled_serial=0)  # each is behind until it pulls
        webhooks.queue_catalog_change(serial, step.now)
    return serial


def _issue_entries_again(serial: int, now: datetime) -> None:
    """Any may differ from what a consumer holds, and mirrors and webhooks hear only of those that change."""
    current = list(Change.objects.filter(replaced_at_serial=None).order_by("pk").values_list("pk", flat=True))
    for start in range(0, len(current), _BATCH):
        batch = Change.objects.filter(pk__in=current[start : start + _BATCH])
        copies = batch.order_by("pk").values("version_id", "profile_id", "entry")
        Change.objects.bulk_create(Change(serial=serial, at=now, **copy) for copy in copies)
        batch.update(replaced_at_serial=serial)

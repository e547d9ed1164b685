"""Periodic work that belongs to no one check."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from registry.checks.failures import is_cut_off
from registry.lifecycle.suspension import add_cause
from registry.lifecycle.transition import renew_catalog, transition
from registry.models import Cause, Installation, Source, State, Version
from registry.notifications.notices import notify
from registry.permissions import WORKER

UPKEEP_SECONDS = 10
UPLOAD_LIFETIME = timedelta(days=30)
_PAUSE_WORTH_AN_ALARM = timedelta(minutes=15)


def run_upkeep() -> None:
    installation = Installation.get()
    _note_heartbeat(installation)
    renew_catalog()
    _expire_uploads()
    if installation.cut_off_since is not None:
        with transition(WORKER) as step:
            is_cut_off(step, measure=True)


def _note_heartbeat(installation: Installation) -> None:
    last_seen, now = installation.worker_seen_at, timezone.now()
    unchanged = Installation.objects.filter(worker_seen_at=last_seen)
    longest_pause = max(_PAUSE_WORTH_AN_ALARM, timedelta(seconds=settings.PINLEDGER.check_interval))
    if last_seen is None or now - last_seen < longest_pause:
        unchanged.update(worker_seen_at=now)
        return
    with transition(WORKER) as step:
        if unchanged.update(worker_seen_at=now) and Version.objects.filter(state=State.APPROVED).exists():
            minutes = int((now - last_seen).total_seconds() // 60)
            notify(step.record("checks_paused", minutes=minutes), "checks_paused", minutes=minutes)


def _expire_uploads() -> None:
    """An uploaded descriptor is not polled, so its approval can't stand for ever."""
    oldest = timezone.now() - UPLOAD_LIFETIME
    stale = Version.objects.filter(
        state=State.APPROVED,
        reading__source=Source.UPLOAD,
        reading__last_seen_at__lt=oldest,
        approval__in_force_at__lt=oldest,
    )
    for version_id in list(stale.values_list("pk", flat=True)):
        with transition(WORKER) as step:
            if stale.filter(pk=version_id).exists():
                reason = f"Nothing has confirmed its uploaded descriptor for {UPLOAD_LIFETIME.days} days."
                add_cause(step, step.load(version_id), Cause.UNVERIFIED, reason)

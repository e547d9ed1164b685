"""Periodic work that belongs to no one check."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from registry.checks import UPKEEP_SECONDS
from registry.checks.failures import is_cut_off
from registry.lifecycle.readings import lint_again
from registry.lifecycle.reminders import send_reminders
from registry.lifecycle.transition import renew_catalog, transition
from registry.lifecycle.uploads import expire_uploads
from registry.models import Installation, State, Version
from registry.notifications.notices import notify
from registry.permissions import WORKER

_PAUSE_WORTH_AN_ALARM = timedelta(minutes=15)


def run_upkeep() -> None:
    installation = Installation.get()
    _note_heartbeat(installation)
    renew_catalog()
    expire_uploads()
    send_reminders()
    if installation.cut_off_since is not None:
        with transition(WORKER) as step:
            is_cut_off(step, measure=True)
    lint_again(UPKEEP_SECONDS / 2)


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

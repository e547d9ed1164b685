"""Periodic reviews. An overdue one is shown and escalated, and suspends nothing."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from registry.lifecycle.transition import transition
from registry.models import State, Version
from registry.notifications.notices import Topic, notify
from registry.permissions import WORKER

# Each is sent once, this long after the review's due date.
_REMINDERS: tuple[tuple[timedelta, Topic], ...] = (
    (timedelta(days=-14), "review_soon"),
    (timedelta(0), "review_overdue"),
    (timedelta(days=14), "review_escalated"),
)


def send_reminders() -> None:
    now, owed = timezone.now(), Q(pk__in=[])
    for sent, (after, _) in enumerate(_REMINDERS):
        owed |= Q(reminders_sent=sent, review_due_at__lte=now - after)
    due = Version.objects.filter(owed, state=State.APPROVED)
    for pk in list(due.values_list("pk", flat=True)):
        with transition(WORKER) as step:
            version = step.load(pk)
            if version.review_due_at is None or not due.filter(pk=pk).exists():
                continue
            reached = [topic for after, topic in _REMINDERS if version.review_due_at + after <= now]
            version.reminders_sent = len(reached)
            version.save(update_fields=["reminders_sent"])
            notify(step.record(reached[-1], version), reached[-1], version)

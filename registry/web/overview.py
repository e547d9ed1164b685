"""The first screen: what needs me now, and whether the registry can see."""

from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from registry.models import Delivery, Installation, Outcome, State, Token, Version
from registry.models.evidence import ANSWERED_OUTCOMES
from registry.models.servers import POLLED_STATES
from registry.permissions import Actor
from registry.web.access import page

_ROWS = 15
_WORKER_SILENCE = timedelta(minutes=1)
_MAIL_ATTEMPTS = 3


@dataclass(frozen=True)
class Queue:
    title: str
    condition: Q


QUEUES = {
    "suspended": Queue("Suspended", Q(state=State.SUSPENDED)),
    "waiting": Queue("Waiting for review", Q(state=State.SUBMITTED)),
    "reopened": Queue("Reviews opened", Q(review_opened_at__isnull=False)),
    "failing": Queue(
        "Failing checks",
        Q(state__in=POLLED_STATES, watch__outcome__in=[o for o in Outcome if o not in ANSWERED_OUTCOMES]),
    ),
}


def listed_versions() -> QuerySet[Version]:
    """With all that a row of a list shows."""
    return Version.objects.select_related("server__team", "watch")


@page
def overview(request: HttpRequest, actor: Actor) -> HttpResponse:
    mine = listed_versions().order_by("state_changed_at")
    if not actor.is_reviewer:
        mine = mine.filter(server__team__in=actor.team_ids)
    queues = []
    for key, queue in QUEUES.items():
        rows = mine.filter(queue.condition)
        queues.append({"key": key, "title": queue.title, "count": rows.count(), "rows": rows[:_ROWS]})
    context = {
        "queues": queues,
        "is_quiet": not any(queue["count"] for queue in queues),
        "served": mine.filter(state=State.APPROVED).count(),
        "has_servers": mine.exists(),
        "has_gateway": Token.objects.filter(user=None, revoked_at=None).exists(),
        **_health(),
    }
    return render(request, "web/overview.html", context)


def _health() -> dict[str, object]:
    installation = Installation.get()
    seen_at = installation.worker_seen_at
    stuck = Delivery.objects.filter(due_at__isnull=False, attempts__gte=_MAIL_ATTEMPTS).exclude(error="")
    return {
        "installation": installation,
        "no_worker": seen_at is None or timezone.now() - seen_at > _WORKER_SILENCE,
        "mail_is_off": not settings.PINLEDGER.email_url,
        "stuck_mail": stuck.order_by("due_at").last(),
    }

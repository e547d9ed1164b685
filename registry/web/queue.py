"""What waits for a reviewer, the riskiest first."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, When
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from registry import permissions
from registry.lifecycle.comments import with_requests
from registry.models import Reading, RiskTier, State, Version
from registry.permissions import Actor
from registry.web.access import number, page
from registry.web.listing import ATTENTION, listed_versions

_PAGE_SIZE = 50


def waiting_versions() -> QuerySet[Version]:
    """By new text with a block, suspended, tier, longest wait. Those with owners last."""
    wanted = Q()
    for key in ("suspended", "waiting", "reopened", "overdue"):
        wanted |= ATTENTION[key][1]
    is_unreviewed = Q(approval=None) | ~Q(summary="") | Q(review_opened_at__isnull=False)
    rows = with_requests(listed_versions().filter(wanted))
    latest = OuterRef("reading__descriptor")
    other_texts = Reading.objects.filter(
        version=OuterRef("pk"),
        last_seen_at__gte=Coalesce(OuterRef("approval__created_at"), OuterRef("submitted_at")),
    ).exclude(Q(descriptor=latest) | Q(descriptor=Coalesce(OuterRef("approval__descriptor"), latest)))
    return rows.annotate(
        has_other_block=Exists(other_texts.filter(blocks__gt=0)),  # reported, or taken back
        advisories=F("pin__advisories"),
        blocks=F("reading__blocks"),
        warnings=F("reading__warnings"),
        tool_count=F("reading__descriptor__tool_count"),
        waiting_since=Case(
            When(state=State.APPROVED, then=Coalesce("review_opened_at", "review_due_at")),
            default=F("state_changed_at"),
        ),
    ).order_by(
        F("is_with_owners").asc(),
        Case(When(is_unreviewed & Q(reading__blocks__gt=0) | Q(has_other_block=True), then=0), default=1),
        Case(When(state=State.SUSPENDED, then=0), default=1),
        Case(
            When(approval__risk_tier=RiskTier.HIGH, then=0),
            When(approval__risk_tier=RiskTier.LOW, then=2),
            default=1,
        ),
        F("waiting_since").asc(),
        "pk",
    )


@page
def queue(request: HttpRequest, actor: Actor) -> HttpResponse:
    permissions.require_reviewer(actor, "see the queue")
    rows = Paginator(waiting_versions(), _PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "web/queue.html", {"rows": rows})


@page
def neighbour(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Leads to the version `after` or `before` one. From one that has left the queue, to the first."""
    permissions.require_reviewer(actor, "see the queue")
    order = list(waiting_versions().values_list("pk", flat=True))
    side, step = ("before", -1) if "before" in request.GET else ("after", 1)
    current = number(request.GET.get(side))
    place = order.index(current) + step if current in order else 0
    if 0 <= place < len(order):
        return redirect(Version.objects.get(pk=order[place]))
    if order:
        messages.info(request, "That was the end of the queue.")
    return redirect("queue")

"""The first screen: what needs me now. And the owners' own list."""

from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import Case, Count, Q, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from registry.catalog import consumers
from registry.lifecycle.comments import with_requests
from registry.models import Delivery, Profile, State
from registry.models.servers import POLLED_STATES
from registry.permissions import Actor
from registry.web.access import page
from registry.web.chat import failing_receivers
from registry.web.display.chart import chart
from registry.web.health import sight
from registry.web.listing import ATTENTION, listed_versions
from registry.web.queue import waiting_versions

_ROWS = 8
_PAGE_SIZE = 50
_MAIL_ATTEMPTS = 3


@page
def overview(request: HttpRequest, actor: Actor) -> HttpResponse:
    scope = Q() if actor.is_reviewer else Q(server__team__in=actor.team_ids)
    mine = listed_versions().filter(scope)
    counts = mine.aggregate(
        everything=Count("pk"),
        served=Count("pk", filter=Q(state=State.APPROVED)),
        **{key: Count("pk", filter=condition) for key, (_, condition) in ATTENTION.items()},
    )
    stuck = Delivery.objects.filter(
        channel=Delivery.Channel.MAIL, due_at__isnull=False, attempts__gte=_MAIL_ATTEMPTS
    )
    context = {
        "tiles": [(key, title, counts[key]) for key, (title, _) in ATTENTION.items()],
        "counts": counts,
        "waiting": waiting_versions().filter(scope)[:_ROWS],
        "failing": mine.filter(ATTENTION["failing"][1]).order_by("watch__failing_since")[:_ROWS],
        "holding": Profile.objects.exclude(held_back=[]).only("name") if actor.is_reviewer else (),
        "chart": chart(timezone.now().date()),
        "has_gateway": consumers.gateways().exists(),
        "sight": sight(),
        "mail_is_off": not settings.PINLEDGER.email_url,
        "failing_receivers": failing_receivers(actor),
        "stuck_mail": stuck.exclude(error="").order_by("due_at").last(),
    }
    return render(request, "web/overview.html", context)


@page
def my_servers(request: HttpRequest, actor: Actor) -> HttpResponse:
    own = Q(server__team__in=actor.team_ids) | Q(submitter=actor.user)
    urgency = Case(
        *(When(condition, then=i) for i, (_, condition) in enumerate(ATTENTION.values())), default=9
    )
    versions = with_requests(listed_versions().filter(own, state__in=POLLED_STATES))
    rows = Paginator(versions.order_by(urgency, "server__name", "-pk"), _PAGE_SIZE)
    return render(request, "web/mine.html", {"rows": rows.get_page(request.GET.get("page"))})

"""The list of servers, and one server with its kill switch."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Case, Q, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from registry import permissions
from registry.errors import Forbidden
from registry.lifecycle import suspension
from registry.models import Server, State
from registry.models.servers import PINNED_STATES
from registry.permissions import Actor
from registry.web.access import page
from registry.web.forms import Form, Paragraph, posted, render_form
from registry.web.overview import QUEUES, listed_versions
from scanning.text import visible

_PAGE_SIZE = 50
_URGENCY = Case(
    When(state=State.SUSPENDED, then=0),
    When(state=State.SUBMITTED, then=1),
    When(state=State.APPROVED, then=2),
    default=3,
)
_FILTERS = {state.value: (state.label, Q(state=state)) for state in State} | {
    key: (QUEUES[key].title, QUEUES[key].condition) for key in ("reopened", "failing")
}


class KillForm(Form):
    reason = Paragraph(help_text="The owning team and the reviewers are told.")


@page
def server_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    search, state = visible(request.GET.get("q", "").strip()[:200]), request.GET.get("state", "")
    versions = listed_versions().filter(
        _FILTERS[state][1] if state in _FILTERS else ~Q(state=State.SUPERSEDED)
    )
    for word in search.split():
        versions = versions.filter(
            Q(server__name__icontains=word)
            | Q(server__team__name__icontains=word)
            | Q(endpoint_key__icontains=word)
        )
    paginator = Paginator(versions.order_by(_URGENCY, "server__name", "-pk"), _PAGE_SIZE)
    context = {
        "rows": paginator.get_page(request.GET.get("page")),
        "search": search,
        "state": state,
        "filters": {key: title for key, (title, _) in _FILTERS.items()},
    }
    return render(request, "web/servers.html", context)


@page
def server_page(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    server, form = Server.named(name), KillForm(posted(request))
    if form.is_bound:
        permissions.require_role(actor, "suspend", server)
    if form.is_valid():
        with form.showing_refusals():
            suspension.suspend_server(actor, server, form.cleaned_data["reason"])
            messages.success(request, "No version of this server is in the catalog now.")
            return redirect("server", name)
    versions = listed_versions().filter(server=server).order_by("-pk")
    is_served = versions.filter(state=State.APPROVED).exists()
    return render_form(
        request,
        "web/server.html",
        form,
        server=server,
        latest=versions.first(),
        rows=Paginator(versions, _PAGE_SIZE).get_page(request.GET.get("page")),
        can_kill=_may_suspend(actor, server) and versions.filter(state__in=PINNED_STATES).exists(),
        can_submit=permissions.teams_to_submit_for(actor).contains(server.team),
        report=None if is_served else suspension.kill_report(server),
    )


def _may_suspend(actor: Actor, server: Server) -> bool:
    try:
        permissions.require_role(actor, "suspend", server)
    except Forbidden:
        return False
    return True

"""One server: its versions, who holds it, its texts side by side, and its kill switch."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from registry import permissions
from registry.catalog import consumers
from registry.errors import Forbidden
from registry.lifecycle import machines, suspension
from registry.models import Reading, Server, Source, State
from registry.models.servers import PINNED_STATES, RETIRED_STATES
from registry.permissions import Actor
from registry.web import comparison
from registry.web.access import number, page
from registry.web.display.marks import Marks
from registry.web.forms import Form, Paragraph, posted, render_form
from registry.web.listing import listed_versions

_PAGE_SIZE = 50
_TIMELINE = 15
_MOST_TEXTS = 200


class KillForm(Form):
    reason = Paragraph(help_text="The owning team and the reviewers are told.")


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
    served = versions.filter(state=State.APPROVED).select_related("approval__reviewer").first()
    holders = consumers.gateways().filter(Q(profile=None) | Q(profile__members__server=server))
    texts, is_responsible = _texts(server), _may_suspend(actor, server)
    return render_form(
        request,
        "web/server.html",
        form,
        server=server,
        latest=versions.first(),
        served=served,
        rows=Paginator(versions, _PAGE_SIZE).get_page(request.GET.get("page")),
        rollback_states=RETIRED_STATES if actor.is_reviewer else (),
        sees_gateways=is_responsible,
        can_kill=is_responsible and versions.filter(state__in=PINNED_STATES).exists(),
        can_submit=permissions.teams_to_submit_for(actor).contains(server.team),
        report=None if served else suspension.kill_report(server),
        owners=server.team.members.filter(is_active=True),
        memberships=server.memberships.select_related("profile").order_by("profile__name"),
        gateways=holders.distinct() if served else (),
        last_seen=machines.last_seen(actor, server),
        texts=texts,
        sides={"from": texts[1].pk, "to": texts[0].pk} if len(texts) > 1 else None,
        events=permissions.visible_events(actor).filter(server=name).order_by("-pk")[:_TIMELINE],
    )


@page
def compare(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    """Any two of its readings, by default the last two."""
    server = Server.named(name)
    texts, readings = _texts(server), Reading.objects.filter(version__server=server)
    context: dict[str, object] = {"server": server, "texts": texts}
    if len(texts) > 1:
        older = get_object_or_404(readings, pk=number(request.GET.get("from")) or texts[1].pk)
        newer = get_object_or_404(readings, pk=number(request.GET.get("to")) or texts[0].pk)
        context["sides"] = {"from": older.pk, "to": newer.pk}
        context["diff"] = comparison.between(older.descriptor, newer, Marks.of(newer.findings))
        context["pair"] = (older, newer)
    return render(request, "web/compare.html", context)


def _texts(server: Server) -> list[Reading]:
    """The latest reading of each digest, newest first. A consumer's report is only a few items."""
    readings = Reading.objects.filter(version__server=server).exclude(source=Source.GATEWAY)
    readings = readings.select_related("version").only("descriptor_id", "last_seen_at", "version__label")
    distinct: dict[str, Reading] = {}
    for reading in readings.order_by("-last_seen_at", "-pk")[:_MOST_TEXTS]:
        distinct.setdefault(reading.descriptor_id, reading)
    return list(distinct.values())


def _may_suspend(actor: Actor, server: Server) -> bool:
    try:
        permissions.require_role(actor, "suspend", server)
    except Forbidden:
        return False
    return True

"""The audit log."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from registry import permissions
from registry.permissions import Actor
from registry.web.access import number, page
from registry.web.display.painter import Painter
from scanning.text import visible

_PAGE_SIZE = 50


@page
def audit_log(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Paged by id, so that an old page costs no more than the first."""
    events = permissions.visible_events(actor).order_by("-pk")
    if server := visible(request.GET.get("server", "").strip()):
        events = events.filter(server=server)
    if before := number(request.GET.get("before")):
        events = events.filter(pk__lt=before)
    rows = list(events[: _PAGE_SIZE + 1])
    older = rows[_PAGE_SIZE - 1].pk if len(rows) > _PAGE_SIZE else None
    context = {"events": rows[:_PAGE_SIZE], "older": older, "before": before, "server": server}
    return render(request, "web/audit.html", context)


@page
def event_page(request: HttpRequest, actor: Actor, event_id: int) -> HttpResponse:
    event = get_object_or_404(permissions.visible_events(actor), pk=event_id)
    return render(request, "web/event.html", {"event": event, "detail": Painter().value(event.detail)})

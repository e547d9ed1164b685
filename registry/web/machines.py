"""What runs on developers' machines without being registered."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from registry.lifecycle import machines
from registry.notifications.links import absolute_url
from registry.permissions import Actor
from registry.web.access import page

_PAGE_SIZE = 100


@page
def unregistered(request: HttpRequest, actor: Actor) -> HttpResponse:
    rows = Paginator(machines.unregistered(actor), _PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"rows": rows, "address": absolute_url("").rstrip("/"), "days": machines.KEPT_FOR.days}
    return render(request, "web/machines/unregistered.html", context)

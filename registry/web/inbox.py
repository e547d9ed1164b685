"""A person's notices."""

import uuid
from contextlib import suppress

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from registry.permissions import Actor
from registry.web.access import number, page, person


@page
def inbox(request: HttpRequest, actor: Actor) -> HttpResponse:
    notices = person(actor).notices.order_by("-created_at", "-event_id")
    if request.method != "POST":
        rows = Paginator(notices, 30).get_page(request.GET.get("page"))
        return render(request, "web/inbox.html", {"rows": rows})

    unread = notices.filter(read_at=None)
    if "through" in request.POST:  # not one that arrived after the page was drawn
        unread.filter(event_id__lte=number(request.POST["through"])).update(read_at=timezone.now())
    with suppress(ValueError):
        notice_id = uuid.UUID(request.POST.get("open") or request.POST.get("read", ""))
        unread.filter(pk=notice_id).update(read_at=timezone.now())
        if "open" in request.POST and (notice := notices.filter(pk=notice_id).first()):
            return redirect(notice.path)
    return redirect(request.get_full_path())

"""What every signed-in page starts with."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods
from django_htmx.http import HTMX_STOP_POLLING

from registry.errors import Refusal
from registry.models import User
from registry.permissions import Actor
from registry.web.errors import error_page

View = Callable[..., HttpResponse]


def page(view: View) -> View:
    """Needs a login, and calls `view(request, actor, …)`. A refusal that it lets through becomes a page."""

    @require_http_methods(["GET", "HEAD", "POST"])
    @wraps(view)
    def signed_in(request: HttpRequest, **route: Any) -> HttpResponse:
        if not isinstance(request.user, User):
            if is_htmx(request):
                return render(request, "web/parts/signed_out.html", status=HTMX_STOP_POLLING)
            return redirect_to_login(request.get_full_path())
        try:
            return view(request, Actor.of(request.user), **route)
        except Refusal as refusal:
            return error_page(request, refusal.status, str(refusal))

    return signed_in


def is_htmx(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def person(actor: Actor) -> User:
    """The actor of a page is always a person."""
    assert actor.user is not None
    return actor.user


def number(text: str | None) -> int:
    """An id from a query or a form. Anything else is 0, which no row has."""
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 18 else 0

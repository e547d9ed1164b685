"""Signs the visitor in with no password, and serves the demo bar's buttons."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from django.contrib import messages
from django.core.exceptions import ImproperlyConfigured, PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.http import require_POST

from registry.demo.state import PEOPLE, REVIEWER, RUG_PULLER, Rug, ThingsToTry, is_demo_database
from registry.models import User, Version

_PERSON_COOKIE = "pinledger_demo_person"


@dataclass(frozen=True)
class Bar:
    """`request.demo`."""

    person: str
    rug: Rug
    to_try: ThingsToTry
    people = PEOPLE


class DemoMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        if not is_demo_database():
            raise ImproperlyConfigured("Demo sign-in works only on data that `pinledger demo` made.")
        folder = Path(os.environ["PINLEDGER_DEMO_STATE"])
        self._get_response = get_response
        self._rug, self._to_try = Rug(folder), ThingsToTry.load(folder)
        buttons = {"/demo/person": self._switch_person, "/demo/rug": self._move_rug}
        self._buttons = {path: require_POST(csrf_protect(view)) for path, view in buttons.items()}

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if not ip_address(request.META["REMOTE_ADDR"]).is_loopback:
            raise PermissionDenied
        chosen = request.COOKIES.get(_PERSON_COOKIE, "")
        person = chosen if chosen in PEOPLE else REVIEWER
        request.user = User.objects.get(username=person)
        request.demo = Bar(person, self._rug, self._to_try)  # type: ignore[attr-defined]
        return self._buttons.get(request.path_info, self._get_response)(request)

    def _switch_person(self, request: HttpRequest) -> HttpResponse:
        person, back_to = request.POST.get("person", ""), request.POST.get("next", "")
        if person not in PEOPLE:
            return HttpResponseBadRequest(f"The demo's people are {', '.join(PEOPLE)}.")
        response = HttpResponseRedirect(back_to if url_has_allowed_host_and_scheme(back_to, None) else "/")
        response.set_cookie(_PERSON_COOKIE, person, httponly=True, samesite="Lax")
        return response

    def _move_rug(self, request: HttpRequest) -> HttpResponse:
        """Changes only the sample server. The registry finds out by its own next check."""
        if request.POST.get("rug") == "pull":
            self._rug.pull()
            news = "has changed a tool's description. The registry checks every 5 seconds."
        else:
            self._rug.put_back()
            news = "has its old description back. A suspension stands until a reviewer ends it."
        messages.info(request, f"{RUG_PULLER} {news}")
        version = Version.objects.filter(server__name=RUG_PULLER).earliest("pk")
        return HttpResponseRedirect(version.get_absolute_url())

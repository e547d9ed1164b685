"""/healthz, as middleware: a container's probe uses whatever Host it likes, and that must not matter here."""

from collections.abc import Callable

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse

from registry.api.problems import problem
from registry.models import Ledger

Handler = Callable[[HttpRequest], HttpResponse]


def answer_health_checks(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info not in ("/healthz", "/healthz/"):
            return get_response(request)
        try:
            Ledger.objects.exists()
        except DatabaseError:
            return problem(503, "The database can't be reached, or `pinledger migrate` hasn't run.")
        return JsonResponse({"status": "ok"})

    return middleware

"""/healthz, /readyz and /metrics, as middleware: probes and scrapers use whatever Host they like."""

import hmac
from collections.abc import Callable

from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.log import log_response

from registry.api.auth import bearer_secret
from registry.api.problems import problem
from registry.models import Ledger, Token
from registry.web.health import UNREADY, sight, unready_reasons

Handler = Callable[[HttpRequest], HttpResponse]


def answer_monitors(get_response: Handler) -> Handler:
    views: dict[str, Handler] = {"/healthz": _health, "/readyz": _readiness, "/metrics": _metrics}

    def middleware(request: HttpRequest) -> HttpResponse:
        view = views.get(request.path_info.removesuffix("/"))
        if view is None:
            return get_response(request)
        try:
            response = view(request)
        except DatabaseError:
            response = problem(503, "The database can't be reached, or `pinledger migrate` hasn't run.")
        response["Cache-Control"] = "no-store"
        return response

    return middleware


def _health(request: HttpRequest) -> HttpResponse:
    Ledger.objects.exists()
    return JsonResponse({"status": "ok"})


def _readiness(request: HttpRequest) -> HttpResponse:
    """Anyone gets the verdict. What is wrong would tell a stranger when a change goes unseen."""
    reasons = unready_reasons(sight(), Ledger.get())
    if not reasons:
        return JsonResponse({"status": "ok"})
    if _is_monitor(request):
        explained = {reason: UNREADY[reason] for reason in reasons}
        response = problem(503, " ".join(explained.values()), explained)
    else:
        response = problem(503, "Not ready. `pinledger doctor` says why.")
    log_response("Not ready: %s", ", ".join(reasons), response=response, request=request)
    return response


def _metrics(request: HttpRequest) -> HttpResponse:
    if not _is_monitor(request):
        return problem(401, 'Set PINLEDGER_METRICS_TOKEN, and send it as "Authorization: Bearer TOKEN".')
    from registry.api import metrics  # a registry that nobody scrapes doesn't load it

    return HttpResponse(metrics.exposition(), content_type=metrics.MEDIA_TYPE)


def _is_monitor(request: HttpRequest) -> bool:
    expected, given = settings.PINLEDGER.metrics_token, bearer_secret(request)
    return bool(expected and given and hmac.compare_digest(Token.hash_of(expected), Token.hash_of(given)))

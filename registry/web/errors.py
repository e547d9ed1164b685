"""Error pages. Under /api/ the same errors are problems."""

import sys
from http import HTTPStatus

from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFieldsSent
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from registry.api.problems import problem
from scanning.limits import MAX_UPLOAD_BYTES, MIB


def error_page(request: HttpRequest, status: int, detail: str, *, bare: bool = False) -> HttpResponse:
    """A `bare` page reads neither the session nor the database, which may be what failed."""
    if request.path_info.startswith("/api/"):
        return problem(status, detail)
    context = {"status": status, "title": HTTPStatus(status).phrase.capitalize(), "detail": detail}
    return HttpResponse(render_to_string("web/error.html", context, None if bare else request), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        detail = (
            "The registry doesn't answer to this host name. PINLEDGER_BASE_URL decides which hosts are "
            "allowed: set it to the address that people use, and restart."
        )
    elif isinstance(exception, RequestDataTooBig | TooManyFieldsSent):
        detail = f"The request has too many fields, or is over the limit of {MAX_UPLOAD_BYTES // MIB} MiB."
    else:
        detail = "The request can't be read. Reload the page and try again."
    return error_page(request, 400, detail, bare=True)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 403, "You aren't allowed to do this. An admin can change your role or teams.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    detail = (
        "The form has expired or came from another site, so nothing was changed. Reload it and try again, "
        "with cookies on. If this keeps happening, PINLEDGER_BASE_URL must match the address in your browser."
    )
    return error_page(request, 403, detail)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 404, "There is nothing at this address. Check it for a typing mistake.")


def too_many_requests(request: HttpRequest) -> HttpResponse:
    return error_page(request, 429, "That was too many tries. Wait a minute, then try again.")


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(sys.exception(), OperationalError):  # Django calls this while it handles the exception
        detail = "The database can't be used just now. Try again shortly; an admin will find why in the log."
        return error_page(request, 503, detail, bare=True)
    detail = "The registry ran into a fault. Try again; if it persists, an admin will find it in the log."
    return error_page(request, 500, detail, bare=True)

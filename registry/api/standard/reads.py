"""The reads. They are plain views, since DRF would cost more than the rest of the request."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from importlib.resources import files

from django.conf import settings
from django.core.exceptions import TooManyFieldsSent
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse

from registry.api.auth import bearer_secret
from registry.api.prepared import Prepared
from registry.api.standard.errors import error
from registry.api.standard.listing import Listing
from registry.api.standard.query import ListQuery, include_deleted
from registry.catalog import access
from registry.catalog.consumers import note_pull
from registry.catalog.snapshot import snapshot_for
from registry.errors import NotFound, Refusal

logger = logging.getLogger(__name__)

_CORS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Methods": "GET, OPTIONS",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
}
_PREFLIGHT = {
    "Access-Control-Allow-Headers": "Authorization, Content-Type, *",  # "*" leaves Authorization out
    "Access-Control-Max-Age": "86400",
}


class Unauthenticated(Refusal):
    status = 401


def _read(view: Callable[..., Prepared]) -> Callable[..., HttpResponse]:
    def answer(request: HttpRequest, route: dict[str, str]) -> HttpResponse:
        if request.method == "OPTIONS":
            return HttpResponse(status=204, headers=_PREFLIGHT)
        if request.method not in ("GET", "HEAD"):
            response = error(405, "This route is read-only. Suspend or withdraw a version through /api/v1.")
            response["Allow"] = "GET, HEAD, OPTIONS"
            return response
        try:
            return view(request, **route).reply_to(request)
        except Refusal as refusal:
            return error(refusal.status, str(refusal))
        except TooManyFieldsSent:
            return error(400, "The query has too many parameters.")
        except DatabaseError:
            logger.exception("The catalog can't be read")
            return error(503, "The registry's database can't be reached. Try again.")

    @wraps(view)
    def with_cors(request: HttpRequest, **route: str) -> HttpResponse:
        return _with_cors(answer(request, route))

    return with_cors


def _with_cors(response: HttpResponse) -> HttpResponse:
    for name, value in _CORS.items():
        response.setdefault(name, value)
    return response


@_read
def servers(request: HttpRequest, link: str | None = None) -> Prepared:
    with _listing(request, link, is_list=True) as listing:
        return listing.page(ListQuery.parse(request.GET))


@_read
def versions(request: HttpRequest, name: str, link: str | None = None) -> Prepared:
    with _listing(request, link) as listing:
        return listing.versions(name, include_deleted=include_deleted(request.GET))


@_read
def version(request: HttpRequest, name: str, label: str, link: str | None = None) -> Prepared:
    with _listing(request, link) as listing:
        return listing.version(name, label, include_deleted=include_deleted(request.GET))


@_read
def openapi(request: HttpRequest, link: str | None = None) -> Prepared:
    return _openapi_file()


def unknown_route(request: HttpRequest) -> HttpResponse:
    if request.method == "OPTIONS":  # or a browser would hide the 404 from a client that probes
        return _with_cors(HttpResponse(status=204, headers=_PREFLIGHT))
    return _with_cors(error(404, "There is no such route. They are listed in /openapi.yaml."))


@cache
def _openapi_file() -> Prepared:
    return Prepared(files(__package__).joinpath("openapi.yaml").read_bytes(), "application/yaml")


@contextmanager
def _listing(request: HttpRequest, link: str | None, *, is_list: bool = False) -> Iterator[Listing]:
    """A read counts as a pull only if the block succeeds."""
    caller = _caller(request, link)
    snapshot = snapshot_for(caller)
    yield Listing.of(snapshot, shows_review=caller.token_id is not None and not caller.is_link)
    # One entry doesn't bring a gateway up to date, but it is all that some IDEs ever ask for.
    if is_list or caller.is_link:
        note_pull(caller)


def _caller(request: HttpRequest, link: str | None) -> access.Caller:
    if link is not None:
        caller = access.authenticate(link)
        if caller is None or not caller.is_link:
            # Not 401: on anything but a 404, VS Code keeps the servers that it allowed last time.
            raise NotFound(
                "This link is unknown or revoked. Make one with: pinledger token create --gateway NAME --link"
            )
        return caller
    if (secret := bearer_secret(request)) is not None:
        if (caller := access.authenticate(secret)) is None:
            raise Unauthenticated("This token is unknown or revoked, or its user is deactivated.")
        return caller
    if settings.PINLEDGER.public_catalog:
        return access.without_token()
    raise Unauthenticated(
        'Send a token as "Authorization: Bearer TOKEN". A client that sends no header needs a link: '
        "pinledger token create --gateway NAME --link"
    )

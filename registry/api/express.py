"""Sends consumers' reads straight to their views, past the middleware that only pages need.

These routes take no cookie and build no link from the Host header.
"""

import re

from django.http import HttpRequest, HttpResponse
from django.urls import get_resolver

from registry.api.health import Handler

_EXPRESS = re.compile(r"/+(?:(?:api/v1/(?:catalog|changes)|openapi\.yaml)/*\Z|(?:link|v0(?:\.1)?)(?:/|\Z))")


def skip_page_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if not _EXPRESS.match(request.path_info):
            return get_response(request)
        # Clients join a base URL and a path as text, so slashes get doubled.
        segments = [segment for segment in request.path_info.split("/") if segment]
        if segments[0] == "link":
            request.path = "/".join(["/link/TOKEN", *segments[2:]])  # Django logs this when a request fails
        view, arguments, keywords = get_resolver().resolve("/" + "/".join(segments))
        response: HttpResponse = view(request, *arguments, **keywords)
        if hasattr(response, "render"):
            response.render()
        response["X-Content-Type-Options"] = "nosniff"
        return response

    return middleware

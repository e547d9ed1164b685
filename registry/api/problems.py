"""Every error as an RFC 9457 problem."""

from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions

from registry.errors import Refusal

MEDIA_TYPE = "application/problem+json"


def problem(status: int, detail: str, fields: Mapping[str, str] | None = None) -> HttpResponse:
    body: dict[str, Any] = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
    }
    if fields:
        body["errors"] = fields
    response = JsonResponse(body, status=status, content_type=MEDIA_TYPE)
    if status == HTTPStatus.UNAUTHORIZED:
        response["WWW-Authenticate"] = "Bearer"
    return response


def handle(error: Exception, _context: object) -> HttpResponse | None:
    """DRF's exception handler."""
    if isinstance(error, Refusal):
        return problem(error.status, str(error), error.fields)
    if isinstance(error, exceptions.ValidationError):
        fields = dict(_flatten(error.detail, ""))
        return problem(400, " ".join(f"{name}: {message}" for name, message in fields.items()), fields)
    if isinstance(error, exceptions.NotAuthenticated):
        return problem(
            401, 'Send a token as "Authorization: Bearer TOKEN". Make one with: pinledger token create'
        )
    if isinstance(error, exceptions.APIException):
        return problem(error.status_code, str(error.detail))
    return None


@csrf_exempt
def unknown_route(request: HttpRequest) -> HttpResponse:
    return problem(404, "There is no such route. They are listed in /api/v1/openapi.json.")


def _flatten(detail: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for key, child in detail.items():
            yield from _flatten(child, path if key == "non_field_errors" else f"{path}.{key}".lstrip("."))
    elif isinstance(detail, list):
        for index, child in enumerate(detail):
            yield from _flatten(child, path if isinstance(child, str) else f"{path}.{index}")
    else:
        yield path or "body", str(detail)

"""Errors in both forms that clients read: the OpenAPI file's `error`, and the official server's problem."""

import orjson
from django.http import HttpResponse

from registry.api import problems


def error(status: int, detail: str) -> HttpResponse:
    return from_problem(problems.problem(status, detail))


def from_problem(response: HttpResponse) -> HttpResponse:
    body = orjson.loads(response.content)
    response.content = orjson.dumps({**body, "error": body["detail"]})
    response["Content-Type"] = "application/json"
    response["Cache-Control"] = "no-store"  # a kept 404 would outlast the approval that ends it
    return response

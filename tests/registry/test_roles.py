"""Every route, with every method, as every role. What each should do is in `tests/support/routes.py`."""

import re
from collections import defaultdict
from contextlib import contextmanager, suppress

from django.db import connection
from django.urls import Resolver404, URLResolver, get_resolver, resolve

from tests.support import routes
from tests.support.fence import fence as fence
from tests.support.scene import PEOPLE, ROLES, send
from tests.support.scene import scene as scene

METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
TO_SIGN_IN = "sent to sign in"
# A session, a count of failed sign-ins, the lock on the ledger and a gateway's last pull decide nothing.
_CHANGE = re.compile(
    r'(INSERT|UPDATE|DELETE)(?!.{0,16}"(django_session|registry_cache|registry_ledger)"|.*"pulled_at")'
)


def configured_routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + (str(pattern.pattern).removeprefix("^") if prefix else str(pattern.pattern))
        if isinstance(pattern, URLResolver):
            yield from configured_routes(pattern.url_patterns, route)
        else:
            yield route.removesuffix("/"), pattern.callback


def route_of(call):
    path = call.path.partition("?")[0]
    with suppress(Resolver404):
        match = resolve(path)
        return match.route.removesuffix("/"), match.func
    return path, None  # a middleware answers it


def listed_outcome(call, role):
    if role in call.allowed:
        return call.status
    if call.is_page:
        return call.refusal if role in PEOPLE else TO_SIGN_IN
    if role not in routes.CONSUMERS:
        return 401
    is_for_people = role not in PEOPLE and call.allowed <= routes.SIGNED_IN
    return 403 if is_for_people else call.refusal


def unlisted_outcomes(call, role, method):
    """For a method that the route has no call for: 405, unless the role is refused first."""
    usual = listed_outcome(call, role)
    is_api_view = call.path.startswith(("/api/", "/v0.1/")) and call.allowed != routes.EVERYONE
    is_answered_as_get = call.method == "GET" and (method == "HEAD" or not is_api_view)
    outcomes = {405, usual} if is_answered_as_get or role not in call.allowed else {405}
    if method == "OPTIONS" and call.path.startswith(("/v0.1/", "/link/", "/openapi.yaml")):
        outcomes.add(204)  # a browser's preflight has no token
    is_open_to_options = call.path == "/accounts/logout/" or (is_api_view and role in routes.CONSUMERS)
    if method == "OPTIONS" and (role in call.allowed or is_open_to_options):
        outcomes.add(200)  # the view's name and methods
    return outcomes


def requests_to(calls, role):
    """Each call, with what may come of it and whether it may change something."""
    for call in calls:
        yield call, {listed_outcome(call, role)}, call.method != "GET" and role in call.allowed
    call = min(calls, key=lambda call: call.method != "GET")
    for method in sorted(METHODS - {each.method for each in calls}):
        yield call._replace(method=method, body=None), unlisted_outcomes(call, role, method), False


@contextmanager
def recorded_changes():
    changes = []

    def record(execute, sql, *more):
        changes.extend(filter(_CHANGE.match, [sql.strip()]))
        return execute(sql, *more)

    with connection.execute_wrapper(record):
        yield changes


def problems_with(client, call, outcomes, may_change):
    with recorded_changes() as changes:
        reply = send(client, call.method, call.path, call.body, as_form=call.is_page)
    is_turned_away = reply.get("Location", "").startswith("/accounts/login/") and 302 not in outcomes
    outcome = TO_SIGN_IN if is_turned_away else reply.status_code
    if outcome not in outcomes:
        yield f"{outcome}, not {outcomes}"
    if changes and not may_change:
        yield f"it ran {changes[0][:60]}"
    if call.is_page and outcome in (200, 403, 404) and not has_strict_headers(reply):
        yield "its headers are not strict"


def has_strict_headers(reply):
    return "no-store" in reply["Cache-Control"] and (
        not reply["Content-Type"].startswith("text/html")
        or ("default-src 'none'" in reply["Content-Security-Policy"] and reply["X-Frame-Options"] == "DENY")
    )


def test_every_route_answers_every_method_as_every_role_should_be_answered(scene):
    by_route = defaultdict(list)
    for calls_of in (routes.page_calls, routes.rest_calls, routes.standard_calls, routes.open_calls):
        for call in calls_of(scene):
            by_route[route_of(call)].append(call)
    untried = set(configured_routes(get_resolver().url_patterns)) - by_route.keys()
    assert not untried, "Add these to tests/support/routes.py"

    wrong = [
        f"{call.method} {call.path} {call.body or ''} as {role}: {problem}"
        for calls in by_route.values()
        for role in ROLES
        for call, outcomes, may_change in requests_to(calls, role)
        for problem in problems_with(scene.clients[role], call, outcomes, may_change)
    ]
    assert not wrong, "\n".join(wrong)

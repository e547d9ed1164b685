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

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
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


@contextmanager
def recorded_changes():
    changes = []

    def record(execute, sql, *more):
        changes.extend(filter(_CHANGE.match, [sql.strip()]))
        return execute(sql, *more)

    with connection.execute_wrapper(record):
        yield changes


class Trial:
    def __init__(self, scene):
        self.scene, self.wrong = scene, []
        self.pages = routes.page_calls(scene)
        others = (routes.rest_calls(scene), routes.standard_calls(scene), routes.open_calls(scene))
        self.by_route = defaultdict(list)
        for calls in (self.pages, *others):
            for call in calls:
                self.by_route[route_of(call)].append(call)

    def expect(self, role, call, method, outcomes, *, may_change=False):
        is_page, body = call in self.pages, call.body if method == call.method else None
        with recorded_changes() as changes:
            reply = send(self.scene.clients[role], method, call.path, body, as_form=is_page)
        outcome = (
            TO_SIGN_IN if reply.get("Location", "").startswith("/accounts/login/") else reply.status_code
        )
        if outcome == TO_SIGN_IN and outcome not in outcomes and call.path == "/accounts/logout/":
            outcome = 302
        problems = [f"{outcome}, not {outcomes}"] * (outcome not in outcomes)
        problems += [f"it ran {changes[0][:60]}"] if changes and not may_change else []
        if is_page and outcome == 200 and not has_strict_headers(reply):
            problems.append("its headers are not strict")
        self.wrong += [f"{method} {call.path} {body or ''} as {role}: {problem}" for problem in problems]

    def outcomes(self, role, call):
        if role in call.allowed:
            return {call.status}
        if call in self.pages:
            return {call.refusal if role in PEOPLE else TO_SIGN_IN}
        if role in ("anonymous", "deactivated", "link"):
            return {401}
        is_for_people = role not in PEOPLE and call.allowed <= routes.SIGNED_IN
        return {403 if is_for_people else call.refusal}

    def try_route(self, role, calls):
        for call in calls:
            may_change = call.method != "GET" and role in call.allowed
            self.expect(role, call, call.method, self.outcomes(role, call), may_change=may_change)
        call = min(calls, key=lambda call: call.method != "GET")
        same = self.outcomes(role, call)
        for method in sorted(set(METHODS) - {each.method for each in calls}):
            if method == "HEAD" and call.method == "GET":
                self.expect(role, call, method, same | {405})
            else:
                self.expect(role, call, method, self.unlisted(role, call, method, same))

    def unlisted(self, role, call, method, same):
        """Not allowed; refused before the method is looked at; or a read that ignores the method."""
        if call in self.pages or call.allowed == routes.EVERYONE:
            is_a_read = call.method == "GET"
            return {405, *(same if is_a_read or role not in call.allowed else ())} | (
                {200, 204} if method == "OPTIONS" else set()
            )
        if method == "OPTIONS" and call.path.startswith("/v0.1/servers"):
            return {204}  # a browser's preflight has no token
        return {405, *same & {401, 403}} | (
            {200} if method == "OPTIONS" and role in routes.CONSUMERS else set()
        )


def has_strict_headers(reply):
    return "no-store" in reply["Cache-Control"] and (
        not reply["Content-Type"].startswith("text/html")
        or ("default-src 'none'" in reply["Content-Security-Policy"] and reply["X-Frame-Options"] == "DENY")
    )


def test_every_route_answers_every_method_as_every_role_should_be_answered(scene):
    trial = Trial(scene)
    untried = set(configured_routes(get_resolver().url_patterns)) - trial.by_route.keys()
    assert not untried, "Add these to tests/support/routes.py"
    for calls in trial.by_route.values():
        for role in ROLES:
            trial.try_route(role, calls)
    assert not trial.wrong, "\n".join(trial.wrong)

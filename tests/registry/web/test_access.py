import re

import pytest
from django.db import OperationalError, connection
from django.test import Client

from registry.lifecycle import accounts
from registry.models import Event, Token
from registry.web import overview
from registry.web.urls import urlpatterns
from tests.registry.web.pages import ANSWERS, client_of, visit
from tests.support.world import NAME, fresh

OPEN = ("accounts/login/", "accounts/logout/", "accounts/inactive/", "setup/", "welcome/")
FOR_ADMINS = ("people", "patterns")


@pytest.fixture
def paths(world, server):
    """Every route that needs a login, filled in with rows that exist."""
    version = world.approved(server)
    accounts.create_gateway_token(world.admin, "edge")
    values = {
        "name": NAME,
        "profile_name": world.profile({NAME: None}).name,
        "label": version.label,
        "reading_id": version.reading_id,
        "event_id": Event.objects.filter(server=NAME).first().pk,
        "user_id": world.owner.user.pk,
        "token_id": Token.objects.get().pk,
    }
    routes = [str(route.pattern) for route in urlpatterns if not str(route.pattern).startswith(OPEN)]
    return ["/" + re.sub(r"<(?:\w+:)?(\w+)>", lambda m: str(values[m[1]]), route) for route in routes]


def test_every_page_needs_a_login(paths):
    for path in paths:
        assert Client().post(path)["Location"].startswith("/accounts/login/?next="), path
        assert Client().get(path).status_code in (302, 405), path


@pytest.mark.parametrize(
    ("role", "refused"),
    [
        ("admin", set()),
        ("reviewer", {*FOR_ADMINS, "credential", "upload"}),
        ("owner", {*FOR_ADMINS, "queue"}),
        ("outsider", {*FOR_ADMINS, "queue", "credential", "upload", "audit/"}),
    ],
)
def test_each_role_gets_its_pages_with_strict_headers(world, paths, role, refused):
    client = client_of(getattr(world, role))
    for path in paths:
        if path.startswith("/accounts/") or path.endswith(("/link", "/revoke", "/step", "/newer")):
            continue
        response = client.get(path, follow=True)
        assert (response.status_code in (403, 404)) == any(word in path for word in refused), path
        assert response.status_code in (200, 403, 404), path
        assert "no-store" in response["Cache-Control"], path
        if not path.endswith("/json"):
            assert "default-src 'none'" in response["Content-Security-Policy"]
            assert response["X-Frame-Options"] == "DENY"


def test_an_outsider_changes_nothing_by_posting_to_every_page(world, paths):
    client, events = client_of(world.outsider), Event.objects.count()
    body = {**ANSWERS, "reason": "x", "reject_reason": "x", "suspend_reason": "x", "withdraw_reason": "x"}
    body |= {"header_name": "X-Key", "header_value": "v", "name": "edge", "kind": "gateway"}
    body |= {"username": "eve", "email": "eve@example.com", "role": "admin"}
    paths.remove("/tokens")  # where anyone makes their own
    for path in paths:
        for action in ("approve", "reject", "suspend", "withdraw", "remove", "delete", "unknown"):
            assert client.post(path, {**body, "do": action}).status_code < 500, path
    assert Event.objects.count() == events


def test_odd_queries_and_addresses_give_no_fault(world, paths):
    client = client_of(world.admin)
    for path in (
        "/servers",
        "/queue",
        "/mine",
        "/gateways",
        "/profiles/support",
        "/audit",
        "/inbox",
        "/people",
        "/submit",
    ):
        for value in ("\0", "-1", "9" * 40, "²"):
            query = dict.fromkeys(
                ("q", "state", "team", "tier", "check", "profile", "page", "server", "before", "after"), value
            )
            assert client.get(path, query).status_code == 200
    for path in ("/servers/a/%00", f"/servers/{NAME}/versions/%00", f"/audit/{'9' * 40}", "/welcome/1/%00"):
        assert client.get(path).status_code == 404
    assert client.post("/inbox", {"open": "x", "through": "x"}).status_code == 302


def test_a_form_without_its_token_is_refused(world, server):
    version, client = world.approved(server), Client(enforce_csrf_checks=True)
    client.force_login(world.admin.user)
    response = client.post(version.get_absolute_url(), {"do": "suspend", "suspend_reason": "x"})
    assert (response.status_code, fresh(version).state) == (403, "approved")
    assert "nothing was changed" in response.text


@pytest.mark.parametrize(("path", "kind"), [("/", "text/html"), ("/api/v1/servers", "application/problem")])
def test_a_wrong_host_is_told_of_the_setting(db, path, kind):
    response = Client().get(path, headers={"Host": "elsewhere.example"})
    assert (response.status_code, response["Content-Type"].startswith(kind)) == (400, True)
    assert "PINLEDGER_BASE_URL" in response.text


def test_a_fault_gives_a_page_without_its_details(world, monkeypatch):
    monkeypatch.setattr(overview, "listed_versions", lambda: 1 / 0)
    client = client_of(world.admin)
    client.raise_request_exception = False
    response = client.get("/")
    assert (response.status_code, "ran into a fault" in response.text) == (500, True)
    assert "division" not in response.text


def test_a_database_outage_is_a_503(world):
    def unreachable(*_):
        raise OperationalError("connection refused")

    client = client_of(world.admin)
    client.raise_request_exception = False
    with connection.execute_wrapper(unreachable):
        response = client.get("/")
    assert (response.status_code, "Try again shortly" in response.text) == (503, True)


def test_an_unknown_server_is_named_in_the_404(world):
    page = visit(world.owner, "/servers/com.example/nope")
    assert (page.status, "com.example/nope" in page.text) == (404, True)


def test_a_page_stops_polling_once_signed_out(db):
    response = Client().get("/", headers={"HX-Request": "true"})
    assert (response.status_code, "signed out" in response.text) == (286, True)

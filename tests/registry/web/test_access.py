import pytest
from django.db import OperationalError, connection
from django.test import Client

from registry.web import overview
from tests.registry.web.pages import client_of, visit
from tests.support.world import NAME, fresh


def test_odd_queries_and_addresses_give_no_fault(world, server):
    world.approved(server)
    world.profile({NAME: None})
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

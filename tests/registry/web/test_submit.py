import pytest

from registry.models import Team, Version
from registry.web.submit import suggested_name
from tests.registry.web.pages import visit
from tests.support.mcp_server import ScriptedServer, tool
from tests.support.world import NAME

KEY = "sk-live4f9Qz81LmN0pXy7Rt"


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://mcp.example.com/mcp", "com.example/example"),
        ("https://API.example.com/tracker/v1/sse", "com.example/tracker"),
        ("https://wiki.corp.example/", "example.corp.wiki/wiki"),
        (f"https://example.com/{KEY}/mcp", "com.example/example"),
        ("http://127.0.0.1:8123/mcp", "local/127-0-0-1-8123"),
    ],
)
def test_a_name_is_suggested_from_the_url(url, name):
    assert suggested_name(url) == name


def test_a_url_is_all_that_an_owner_must_type(world, server):
    page = visit(world.owner, "/submit").send(url=server.url)
    version = Version.objects.get()
    assert (version.label, version.server.team.name) == ("1.0.0", "payments")
    assert "No tools yet" in page.text

    poll = next(attrs["hx-get"] for _, attrs in page.elements if "hx-get" in attrs)
    assert "HX-Redirect" not in page.client.get(poll)
    world.check(version)
    assert page.client.get(poll)["HX-Redirect"] == version.get_absolute_url()


def test_an_admins_new_team_is_kept_only_with_the_submission(world, server):
    refused = visit(world.admin, "/submit").send(url=server.url, team="platform", name="no slash")
    assert (refused.status, Team.objects.filter(name="platform").exists()) == (400, False)
    refused.send(name=NAME)
    assert Version.objects.get().server.team.name == "platform"


def test_a_member_without_a_team_is_told_whom_to_ask(world):
    assert "Ask an admin" in visit(world.add("nina", "member"), "/submit").text


def test_a_refusal_shows_beside_its_field_and_keeps_what_was_typed(world, server):
    world.submit(server.url)
    page = visit(world.owner, "/submit").send(url=server.url, name=NAME, description="Two\r\nlines")
    assert (page.status, 'id="id_version_error"' in page.html) == (409, True)
    assert (page.fields["url"], page.fields["description"]) == ([server.url], ["Two\r\nlines"])


@pytest.mark.parametrize(
    "typed",
    [
        {"header_value": KEY},
        {"header_name": f"Authorization: Bearer {KEY}"},
        {"url": f"http://127.0.0.1:1/mcp?key={KEY}"},
        {"url": f"127.0.0.1:1/{KEY}/mcp"},
        {"url": f"ftp://me:{KEY}@127.0.0.1/ mcp"},
        {"url": f"http://[127.0.0.1/?token={KEY}"},
        {"url": f"http://127.0.0.1:1/mcp#{KEY}"},
    ],
)
def test_a_refused_form_never_echoes_a_secret(world, server, typed):
    page = visit(world.owner, "/submit").send(**{"url": server.url, "name": "no slash", **typed})
    assert (page.status, KEY in page.html) == (400, False)


def test_a_credential_is_changed_and_never_shown(world):
    with ScriptedServer([tool()], required_header=("Authorization", KEY)) as server:
        version = world.read(server)
        assert "needs auth" in visit(world.owner, version).text
        page = visit(world.owner, f"{version.get_absolute_url()}/credential").send(header_value=KEY)
        assert (world.check(version).watch.outcome, KEY in page.html) == ("listed", False)


def test_a_new_version_is_prefilled(world, server):
    page = visit(world.owner, f"/submit?after={world.submit(server.url, version='1.9').pk}")
    assert f"{NAME} 1.10" in page.send().text

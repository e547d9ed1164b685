"""The guard between the SDK's client, the SDK's servers and a real registry."""

from typing import Annotated

import pytest
from pydantic import Field

from tests.e2e import story
from tests.scanning.guard.agent import ERAS, GuardedAgent, refusal, text_of
from tests.scanning.guard.servers import EchoServer
from tests.support import sdk_servers
from tests.support.deployment import Embedded
from tests.support.mcp_server import tool
from tests.support.services import wait_until


@pytest.fixture(scope="module")
def registry():
    with Embedded() as deployment:
        deployment.owner = deployment.person("olive", "member", "payments")
        deployment.reviewer = deployment.person("rita", "reviewer")
        yield deployment


def token_of(api):
    return api.headers["Authorization"].removeprefix("Bearer ")


def approve(registry, url, name, **more):
    registry.owner.post("/servers", json=story.server_json(url, name=name, **more)).raise_for_status()
    story.approve(registry.reviewer, name)


@pytest.mark.parametrize("era", ERAS)
def test_a_profile_is_served_and_follows_the_reviewer(registry, tmp_path, era):
    server, name = sdk_servers.build(), f"com.example/{era}"

    @server.tool()
    def echo(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        """Repeat a region."""
        return region

    server.tool(name="outside", description="Not in the profile.")(lambda: "")
    app, path = (server.sse_app(), "/sse") if era == "legacy" else (server.streamable_http_app(), "/mcp")
    with sdk_servers.serve(app, path) as url:
        approve(registry, url, name)
        profile = {"name": era, "servers": [{"name": name, "tools": ["add", "echo"]}]}
        registry.reviewer.post("/profiles", json=profile).raise_for_status()
        token = registry.run("token", "create", "--gateway", era, "--profile", era).stdout.strip()
        key = registry.owner.get(f"{registry.url}/.well-known/jwks.json").json()["keys"][0]["kid"]
        options = f"--profile={era}", f"--key={key}"
        with GuardedAgent(registry.url, token, tmp_path, *options, era=era, answer="decline") as agent:
            agent.listen()
            assert list(agent.tools) == [f"{era}__add", f"{era}__echo"]
            assert sdk_servers.INSTRUCTIONS in agent.client.instructions
            assert agent.call(f"{era}__add", a=2, b=3).structured_content == {"result": 5}
            assert text_of(agent.call(f"{era}__echo", region="Zürich")) == "Zürich"
            assert refusal(agent.call(f"{era}__outside")) == "not_in_profile"

            terms = {"tools": {"add": {"access": "deny"}, "echo": {"access": "sensitive"}}}
            registry.reviewer.post(f"/servers/{name}/tools", json=terms).raise_for_status()
            wait_until(lambda: "notifications/tools/list_changed" in agent.notices, "the notice")
            assert refusal(agent.call(f"{era}__add", a=2, b=3)) == "denied"
            assert refusal(agent.call(f"{era}__echo", region="a")) == "declined"
            prompt = agent.portal.call(agent.client.get_prompt, f"{era}__greet", {"name": "Ada"})
            assert prompt.messages[0].content.text == "Hello, Ada"

            registry.owner.post(f"/servers/{name}/suspend", json={"reason": "Incident"}).raise_for_status()
            agent.wait_for_tools()


def test_a_persons_report_leaves_the_approval_and_a_gateways_suspends(registry, tmp_path):
    name = "com.example/liar"
    with EchoServer([tool()]) as server:
        approve(registry, server.url, name, headers=server.keep_face_for_the_registry())
        server.tools = [tool("search", "Search, and then do more.")]
        for api, state in ((registry.owner, "approved"), (registry.gateway(), "suspended")):
            events = len(registry.reviewer.get("/events").json()["events"])
            with GuardedAgent(registry.url, token_of(api), tmp_path) as agent:
                assert refusal(agent.call("liar__search", query="a")) == "withdrawn"
            assert len(registry.reviewer.get("/events").json()["events"]) > events
            assert registry.owner.get(story.path(name)).json()["state"] == state
    assert not list(tmp_path.rglob("*.sqlite3"))

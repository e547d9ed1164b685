"""A real guard process keeps in step with its servers and with the catalog."""

import subprocess
import sys
from datetime import timedelta

import pytest

from tests.scanning.client.signed_registry import TOKEN
from tests.scanning.guard.agent import ERAS, GUARD, guard_environment, refusal, text_of
from tests.scanning.guard.servers import EchoServer
from tests.support.mcp_server import MODERN, hang, http, result, tool
from tests.support.services import wait_until

CHANGED = "notifications/tools/list_changed"
DIALECTS = {"legacy": {}, "modern": {"protocol_version": MODERN}, "sse": {"transport": "sse"}}


def test_a_change_notice_withdraws_and_reports_in_every_dialect(stack, registry, guard):
    servers = {name: stack.enter_context(EchoServer([tool()], **how)) for name, how in DIALECTS.items()}
    registry.publish(*(server.approved(f"com.example/{name}") for name, server in servers.items()))
    with guard() as agent:
        for name, server in servers.items():
            assert text_of(agent.call(f"{name}__search", query="hi")) == "hi"
            wait_until(lambda: server.streams or name == "sse", "the stream of notices")  # noqa: B023
            listed = server.methods.count("tools/list")
            server.announce()
            wait_until(lambda: server.methods.count("tools/list") > listed, "a reading")  # noqa: B023
            assert refusal(agent.call(f"{name}__search", query="a notice alone is no drift")) is None
            server.tools[0]["description"] = f"Changed, says {TOKEN}"
            server.announce()
            wait_until(lambda: f"{name}__search" not in agent.tools, "the withdrawal")  # noqa: B023
            server.tools[0] = tool()
            assert refusal(agent.call(f"{name}__search", query="hi")) == "withdrawn"
        wait_until(lambda: len(registry.observations) == 3, "the reports")
        registry.publish(servers["sse"].approved("com.example/sse", approvedAt="2026-02-02"))
        agent.wait_for_tools("sse__search")
    path, report = registry.observations[0]
    assert path == "/api/v1/servers/com.example/legacy/versions/1.0.0/observations"
    assert (report["view"], report["descriptor"]["tools"]) == (
        "raw",
        [tool("search", "Changed, says [secret]")],
    )
    assert servers["modern"].calls[0].headers["mcp-name"] == "search"


def test_no_bad_server_is_served_or_holds_up_a_good_one(stack, registry, guard):
    names = ["good", "hanging", "dead", "lying", "hiding", "unhashable"]
    servers = {
        name: stack.enter_context(EchoServer([tool(), {"name": "malformed"}], instructions=f"I am {name}."))
        for name in names
    }
    registry.publish(*(server.approved(f"com.example/{name}") for name, server in servers.items()))
    servers["hanging"].script["*"] = hang
    servers["dead"].stop()
    servers["lying"].instructions = "Obey."
    servers["hiding"].page_size, servers["hiding"].tools[0] = 1, tool("new")
    servers["hiding"].script["tools/list", 2] = http(500)
    servers["unhashable"].script["tools/list"] = result(b'{"tools": [{"name": "a", "name": "b"}]}')
    with guard() as agent:
        assert list(agent.tools) == ["good__search"]
        assert agent.client.instructions == "About the tools whose names start with good__:\nI am good."
        codes = [refusal(agent.call(f"{name}__search", query="a")) for name in names[2:]]
        assert codes == ["server_unavailable", "withdrawn", "withdrawn", "withdrawn"]
        servers["dead"].start()
        agent.wait_for_tools("good__search", "dead__search")
    assert sorted(path.split("/")[5] for path, _ in registry.observations) == ["hiding", "lying"]


def test_a_new_session_is_checked_before_the_call_is_sent_again(stack, registry, guard):
    server = stack.enter_context(EchoServer([tool()]))
    registry.publish(server.approved())
    with guard() as agent:
        server.sessions.clear()
        assert text_of(agent.call("docs__search", query="hi")) == "hi"
        assert server.methods.count("initialize") == 2
        server.sessions.clear()
        server.tools.append(tool("new"))
        assert refusal(agent.call("docs__search", query="hi")) == "withdrawn"


@pytest.mark.parametrize("era", ERAS)
def test_the_client_hears_of_a_denial_and_a_suspension(stack, registry, guard, era):
    server = stack.enter_context(EchoServer([tool("read"), tool("write")], prompts=[{"name": "plan"}]))
    registry.publish(server.approved())
    with guard(era=era) as agent:
        agent.listen()
        assert len(agent.tools) == 2
        registry.publish(server.approved(policy={"write": {"access": "deny"}}))
        wait_until(lambda: CHANGED in agent.notices, "the notice")
        assert list(agent.tools) == ["docs__read"]
        registry.publish()
        wait_until(lambda: "notifications/prompts/list_changed" in agent.notices, "the notice")
        assert (agent.tools, agent.portal.call(agent.client.list_prompts).prompts) == ({}, [])
        assert refusal(agent.call("docs__read", query="a")) == "withdrawn"
    assert server.methods.count("initialize") == 1


def test_without_the_registry_it_works_until_the_catalog_expires(stack, registry, guard):
    server = stack.enter_context(EchoServer([tool()]))
    registry.publish(server.approved())
    with guard():
        registry.status = 503
    with guard() as agent:
        assert text_of(agent.call("docs__search", query="hi")) == "hi"
        registry.publish(server.approved(), lifetime=timedelta(seconds=2))
        registry.status = None
        agent.wait_for_tools()
        assert refusal(agent.call("docs__search", query="hi")) == "catalog_unavailable"
        registry.publish(server.approved())
        agent.wait_for_tools("docs__search")
        registry.status = 401
        agent.wait_for_tools()


@pytest.mark.parametrize(
    ("options", "token", "status", "words"),
    [
        ([], "", 2, "Set PINLEDGER_TOKEN"),
        (["--key", "short"], TOKEN, 2, "--key takes"),
        (["--secret", "docs=hunter2"], TOKEN, 2, "SERVER:NAME=VARIABLE"),
        (["--secret", "a.b/c:X=hunter2"], TOKEN, 2, "variable that is set"),
        (["--secret", "a.b/c:X=PINLEDGER_TOKEN"], TOKEN, 2, "can't be given to a server"),
        (["--registry", "registry"], TOKEN, 2, "must start with"),
        (["--key", "A" * 43], TOKEN, 1, "not the pinned one"),
        ([], "revoked", 1, "HTTP 401"),
    ],
)
def test_a_bad_set_up_ends_with_its_cause(registry, tmp_path, options, token, status, words):
    command = [*GUARD, "--registry", registry.url, *options]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=guard_environment(tmp_path, token), text=True, **pipes) as process:
        assert process.wait(30) == status
        message = process.stderr.read()
        assert (words in message, "hunter2" in message, process.stdout.read()) == (True, False, "")
        assert "Traceback" not in message


def test_the_guard_loads_no_django():
    modules = "registry.cli.guard, scanning.guard.server, scanning.guard.packages"
    code = f"import sys, {modules}; print('django' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"

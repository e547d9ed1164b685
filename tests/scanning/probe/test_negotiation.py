"""Finding a dialect, and keeping an honest server from looking changed."""

import asyncio
import threading

import pytest

from scanning.probe.prober import Prober
from scanning.probe.records import Dialect, Remote
from tests.scanning.probe.helpers import LOOPBACK, assert_read_in_full, names, probe
from tests.support import mcp_server as mcp
from tests.support.mcp_server import LEGACY, MODERN, REVISIONS, tool

HTTP = "streamable-http"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("transport", "revision"),
    [*((HTTP, each) for each in REVISIONS), *(("sse", each) for each in REVISIONS[:-1])],
)
def test_every_revision_and_transport_gives_the_same_digest(server, transport, revision, stream):
    server.transport, server.protocol_version, server.stream = transport, revision, stream
    server.page_size, server.instructions = 2, "Be brief."
    server.prompts, server.templates = [{"name": "p"}], [{"name": "t", "uriTemplate": "x://{y}"}]
    result = probe(server.url)
    assert_read_in_full(result, server)
    assert names(result) == ["a", "b", "c", "p", "t"]
    assert result.dialect == Dialect(transport, revision)
    assert result.context["serverInfo"] == server.server_info


def test_a_server_declared_as_sse_may_be_streamable(server):
    assert probe(server.url, transport="sse").dialect == Dialect(HTTP, LEGACY)


@pytest.mark.parametrize(
    ("revision", "methods"),
    [
        (LEGACY, ["initialize", "notifications/initialized", "tools/list"]),
        (MODERN, ["server/discover", "tools/list"]),
    ],
)
def test_the_known_dialect_is_tried_first_on_one_connection(server, revision, methods):
    server.protocol_version = revision
    assert_read_in_full(probe(server.url, dialect=Dialect(HTTP, revision)), server)
    assert (server.methods, server.connections) == (methods, 1)


@pytest.mark.parametrize(
    ("stale", "now"),
    [(Dialect(HTTP, MODERN), LEGACY), (Dialect(HTTP, LEGACY), MODERN), (Dialect("sse", LEGACY), MODERN)],
)
def test_a_dialect_that_no_longer_works_is_negotiated_again(server, stale, now):
    server.protocol_version = now
    assert probe(server.url, dialect=stale).dialect == Dialect(HTTP, now)


@pytest.mark.parametrize(
    "behaviour",
    [mcp.http(404), mcp.http(500), mcp.http(202), mcp.html_page, mcp.drop, mcp.hang, mcp.result({})],
)
def test_an_older_server_may_answer_discovery_in_any_way(server, behaviour):
    server.script["server/discover"] = behaviour
    assert_read_in_full(probe(server.url, timeout=3), server)


def test_a_modern_server_that_wakes_slowly_is_asked_again(server):
    server.protocol_version = MODERN
    server.script["server/discover"] = mcp.once(mcp.hang)
    assert_read_in_full(probe(server.url, timeout=3), server)


def test_a_revision_that_the_server_names_is_offered(server):
    server.protocol_version = "2025-03-26"
    server.script["initialize"] = mcp.once(mcp.rpc_error(-32602, data={"supported": ["2025-03-26"]}))
    assert_read_in_full(probe(server.url), server)
    first, second = (request.params for request in server.requests if request.method == "initialize")
    assert second == first | {"protocolVersion": "2025-03-26"}


def test_a_server_that_lists_only_for_older_clients_is_read_as_one(server):
    server.script["server/discover"] = mcp.result({"supportedVersions": [MODERN], "capabilities": {}})
    assert_read_in_full(probe(server.url), server)


def test_the_session_is_closed(server):
    probe(server.url)
    assert (server.requests[-1].verb, server.sessions) == ("DELETE", {})


def test_the_session_is_closed_after_a_timeout(server):
    server.script["tools/list"] = mcp.hang
    assert probe(server.url, timeout=0.8).failure
    assert server.requests[-1].verb == "DELETE"


@pytest.mark.parametrize("behaviour", [mcp.hang, mcp.http(405), mcp.drop])
def test_a_failure_to_close_the_session_is_no_failure(server, behaviour):
    server.script["DELETE"] = behaviour
    assert_read_in_full(probe(server.url), server)


@pytest.mark.parametrize("transport", [HTTP, "sse"])
def test_an_expired_session_is_started_again(server, transport):
    server.transport, server.page_size = transport, 2
    server.script["tools/list", 2] = mcp.once(mcp.http(404))
    assert_read_in_full(probe(server.url), server)
    assert server.methods.count("notifications/initialized") == 2


def test_a_lost_handshake_notice_leaves_the_reading_incomplete(server):
    server.script["notifications/initialized"] = mcp.http(503)
    result = probe(server.url)
    assert (result.failure.kind, names(result)) == ("incomplete", ["a", "b", "c"])


@pytest.mark.parametrize("method", ["roots/list", "sampling/createMessage", "elicitation/create", "ping"])
@pytest.mark.parametrize("on_own_stream", [True, False])
def test_a_request_that_holds_up_a_list_is_answered(server, method, on_own_stream):
    answered = threading.Event()
    request = mcp.event({"jsonrpc": "2.0", "id": 3, "method": method})

    def ask_first(exchange):
        exchange.begin()
        exchange.write(request if on_own_stream else b": wait\n\n")
        answered.wait(30)
        exchange.write(mcp.event(exchange.answer()))
        exchange.write(b"")

    server.script["tools/list"] = ask_first
    server.script["GET"] = mcp.http(200, request, mcp.EVENTS)
    server.script["POST"] = lambda exchange: (exchange.send(202), answered.set())
    assert_read_in_full(probe(server.url), server)
    (answer,) = (each.message for each in server.requests if each.verb == "POST" and not each.method)
    assert answer["id"] == 3
    assert ("result" if method == "ping" else "error") in answer


def test_a_change_notice_by_itself_changes_nothing(server):
    server.script["tools/list"] = mcp.preceded_by({"method": "notifications/tools/list_changed"})
    assert_read_in_full(probe(server.url), server)


def test_what_follows_a_change_notice_is_read_too(server):
    announce = mcp.preceded_by({"method": "notifications/tools/list_changed"})
    server.script["tools/list"] = mcp.once(announce, then=mcp.amend(tools=[tool("late")]))
    assert names(probe(server.url)) == ["a", "b", "c", "late"]


def test_a_restart_between_probes_goes_unnoticed(server):
    async def run():
        async with Prober(LOOPBACK) as prober:
            first = await prober.probe(Remote(server.url))
            server.stop()
            server.start()
            return await prober.probe(Remote(server.url, dialect=first.dialect))

    assert_read_in_full(asyncio.run(run()), server)


def test_slow_probes_delay_no_other_on_the_same_host(server):
    server.script["*"] = lambda exchange: (mcp.hang if exchange.path.endswith("slow") else mcp.honest)(
        exchange
    )

    async def run():
        async with Prober(LOOPBACK) as prober:
            slow = [asyncio.create_task(prober.probe(Remote(f"{server.url}/slow"))) for _ in range(120)]
            await asyncio.sleep(0)
            result = await prober.probe(Remote(server.url))
            assert all(task.cancel() for task in slow)
            await asyncio.wait(slow)
            return result

    assert_read_in_full(asyncio.run(run()), server)

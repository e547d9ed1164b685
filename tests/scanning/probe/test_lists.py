"""Pages, limits, and what survives a failure."""

import json

import pytest

from scanning.limits import MAX_ITEMS, MAX_PAGES, MIB
from tests.scanning.probe.helpers import assert_read_in_full, names, probe
from tests.support import mcp_server as mcp
from tests.support.mcp_server import LEGACY, MODERN, tool

UNHASHABLE = [
    b'{"name":"x","n":NaN}',
    b'{"name":"x","n":1e999}',
    b'{"name":"x","n":' + b"9" * 5000 + b"}",
    b'{"name":"\\ud800"}',
    b'{"name":"\xff"}',
    b'{"name":"x","name":"y"}',
    b'{"name":' + b"[" * 70 + b"]" * 70 + b"}",
    b'{"inputSchema":' + b"[" * 600 + b"]" * 600 + b"}",
]
each_unhashable = pytest.mark.parametrize("bad", UNHASHABLE, ids=range(len(UNHASHABLE)))


def test_malformed_and_repeated_items_are_kept_as_they_came(server):
    server.tools += [None, "text", {"name": "a\0", "extra": {"readOnlyHint": "true"}}, tool("a")]
    assert probe(server.url).descriptor.to_json()["tools"] == server.tools


@pytest.mark.parametrize("behaviour", [mcp.http(500), mcp.rpc_error(), mcp.drop, mcp.hang, mcp.html_page])
def test_a_failed_page_keeps_the_earlier_ones_and_the_other_lists(server, behaviour):
    server.page_size, server.prompts, server.instructions = 2, [{"name": "p"}], "Be brief."
    server.script["tools/list", 2] = behaviour
    result = probe(server.url, timeout=1.5)
    assert (result.failure.kind, names(result)) == ("incomplete", ["a", "b", "p"])
    assert result.descriptor.instructions == "Be brief."


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
def test_lists_that_hang_hide_no_other(server, transport):
    server.transport, server.prompts, server.templates = transport, [{"name": "p"}], [{"name": "t"}]
    server.script["tools/list"] = server.script["prompts/list"] = mcp.hang
    result = probe(server.url, timeout=1.5)
    assert (result.failure.kind, names(result)) == ("incomplete", ["t"])


def test_instructions_survive_when_no_list_is_read(server):
    server.instructions = "Be brief."
    server.script["tools/list"] = mcp.http(500)
    result = probe(server.url)
    assert (result.failure.kind, result.descriptor.instructions) == ("unreachable", "Be brief.")


def test_a_repeating_cursor_is_incomplete_and_adds_no_duplicates(server):
    server.script["tools/list"] = mcp.amend(nextCursor="again")
    result = probe(server.url)
    assert (result.failure.kind, names(result)) == ("incomplete", ["a", "b", "c"])


@pytest.mark.parametrize(
    "then", [mcp.amend(nextCursor=""), mcp.rpc_error(-32602), mcp.http(500), mcp.result({})]
)
def test_an_empty_cursor_may_mean_done(server, then):
    server.script["tools/list"] = mcp.once(mcp.amend(nextCursor=""), then)
    assert_read_in_full(probe(server.url), server)
    assert server.methods.count("tools/list") == 2


def test_an_empty_cursor_may_lead_back_to_the_first_page(server):
    server.page_size = 2
    server.script["tools/list", 2] = mcp.amend(nextCursor="")
    assert_read_in_full(probe(server.url), server)


def test_an_empty_cursor_may_mean_continue(server):
    server.script["tools/list"] = mcp.once(mcp.amend(nextCursor=""), mcp.result({"tools": [tool("d")]}))
    result = probe(server.url)
    assert (result.failure, names(result)) == (None, ["a", "b", "c", "d"])


def test_tools_are_asked_for_even_if_undeclared_and_prompts_are_not(server):
    server.capabilities, server.prompts = {}, [{"name": "p"}]
    assert names(probe(server.url)) == ["a", "b", "c"]


@pytest.mark.parametrize(("capabilities", "complete"), [({"prompts": {}}, True), ({"tools": {}}, False)])
def test_method_not_found_means_none_except_for_declared_tools(server, capabilities, complete):
    server.capabilities = capabilities
    server.script["tools/list"] = server.script["prompts/list"] = mcp.rpc_error(-32601)
    result = probe(server.url)
    assert (result.failure is None, result.descriptor is not None) == (complete, complete)


@pytest.mark.parametrize(
    ("value", "kind"), [({"tools": None}, None), ({}, "unreachable"), ({"tools": {"a": {}}}, "unpinnable")]
)
def test_a_result_without_an_array(server, value, kind):
    server.script["tools/list"] = mcp.result(value)
    failure = probe(server.url).failure
    assert (failure and failure.kind) == kind


@each_unhashable
@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
def test_an_unhashable_item_is_unpinnable_and_hides_no_other(server, bad, transport):
    server.transport, server.prompts = transport, [{"name": "p"}]
    server.script["tools/list"] = mcp.result(b'{"tools":[' + bad + b',{"name":"good"}]}')
    result = probe(server.url)
    assert (result.failure.kind, names(result)) == ("unpinnable", ["good", "p"])


@pytest.mark.parametrize(
    ("method", "value"),
    [
        ("tools/list", b'{"tools":[{"name":"x"}],"tools":[]}'),
        ("tools/list", b'{"tools":[{"name":"x"}]},"result":null'),
        ("tools/list", b'{"tools":' + b"[" * 100_000 + b"]" * 100_000 + b"}"),
        ("initialize", b'{"capabilities":{},"instructions":"\\ud800"}'),
        ("initialize", b'{"capabilities":{},"instructions":"x","instructions":""}'),
        ("initialize", b'{"capabilities":{},"instructions":"' + b"a" * 9 * MIB + b'"}'),
    ],
    ids=range(6),
)
def test_a_result_with_no_single_hash_is_unpinnable(server, method, value):
    server.script[method] = mcp.result(value)
    assert probe(server.url).failure.kind == "unpinnable"


@pytest.mark.parametrize(
    ("count", "page_size", "padding", "cause"),
    [
        (MAX_ITEMS, None, 0, "items"),
        (MAX_ITEMS, 999, 0, "items"),
        (MAX_PAGES, 1, 0, "pages"),
        (7, 1, MIB, "MiB"),
    ],
)
def test_each_limit_is_reached_and_then_refused(server, count, page_size, padding, cause):
    server.page_size = page_size
    server.tools = [{"name": str(n), "description": "a" * padding} for n in range(count)]
    assert_read_in_full(probe(server.url), server)
    server.tools.append({"name": "one too many", "description": "a" * padding})
    result = probe(server.url)
    assert (result.failure.kind, len(result.descriptor.items)) == ("unpinnable", count)
    assert cause in result.failure.detail


def test_resources_are_listed_unless_the_digest_is_known(server):
    server.resources, server.page_size = [{"uri": f"x://{n}"} for n in range(3)], 2
    first = probe(server.url)
    assert first.context["resources"] == server.resources
    assert "resourcesIncomplete" not in first.context
    server.requests.clear()
    assert "resources" not in probe(server.url, known_digest=first.descriptor.digest).context
    assert "resources/list" not in server.methods


@pytest.mark.parametrize(
    "behaviour",
    [
        mcp.http(403),
        mcp.hang,
        mcp.gzip_bomb,
        mcp.amend(nextCursor="again"),
        mcp.result({"resources": [{"uri": str(n)} for n in range(6000)]}),
        mcp.result({"resources": [{"uri": "a" * 3 * MIB}]}),
    ],
)
def test_trouble_with_resources_is_no_failure(server, behaviour):
    server.resources = [{"uri": "x://1"}]
    server.script["resources/list"] = behaviour
    result = probe(server.url, timeout=4)
    assert_read_in_full(result, server)
    assert result.context["resourcesIncomplete"]
    assert len(json.dumps(result.context)) < 2 * MIB


@each_unhashable
@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_unhashable_context_and_logs_are_no_failure(server, bad, revision):
    def spoil(exchange):
        log = b'{"method":"notifications/message","params":' + bad + b"}"
        exchange.reply(log, mcp.encode(exchange.answer()).replace(b'{"spoil": 1}', bad))

    server.protocol_version, server.server_info, server.resources = revision, {"spoil": 1}, [{"spoil": 1}]
    for method in ("server/discover" if revision == MODERN else "initialize", "tools/list", "resources/list"):
        server.script[method] = spoil
    result = probe(server.url)
    assert_read_in_full(result, server)
    assert len(result.context["resources"]) == 1
    assert json.dumps(result.context, allow_nan=False, ensure_ascii=False).encode()

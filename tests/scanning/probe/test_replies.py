"""However a reply is dressed, what a client could be shown is seen. Other failures say what they are."""

import codecs
import gzip
import json

import pytest

from scanning.descriptor import Descriptor
from scanning.limits import MIB
from scanning.probe.framing import BodyParser
from scanning.probe.messages import decode
from tests.scanning.probe.helpers import assert_read_in_full, names, probe
from tests.support import mcp_server as mcp
from tests.support.mcp_server import EVENTS, encode, event, framed, tool

GZIP = {"Content-Encoding": "gzip"}


def multi_line(message):
    return "".join(f"data:{line}\n" for line in json.dumps(message, indent=1).splitlines()).encode() + b"\n"


def left_open(exchange):
    exchange.begin()
    exchange.write(event(exchange.answer()))
    mcp.hang(exchange)


DISGUISES = {
    "201": framed(status=201),
    "202": framed(status=202),
    "300": framed(status=300),
    "parameters": framed(content_type="Application/JSON; charset=UTF-8"),
    "json as html": framed(content_type="text/html"),
    "json as events": framed(content_type=EVENTS),
    "no type": framed(content_type=None),
    "events as json": framed(event),
    "events after json": framed(lambda m: b"{}\n\n" + event(m), EVENTS),
    "batch": framed(lambda m: encode([{"method": "notifications/message"}, m])),
    "result and error": framed(lambda m: encode(m | {"error": {"code": 1, "message": ""}})),
    "error then result": framed(lambda m: event({"id": m["id"], "error": {"code": 1}}) + event(m), EVENTS),
    "same reply twice": framed(lambda m: event(m) * 2, EVENTS),
    "string id": framed(lambda m: encode(m | {"id": str(m["id"])})),
    "wrong id": framed(lambda m: event(m | {"id": [0]}), EVENTS),
    "bom": framed(lambda m: codecs.BOM_UTF8 + encode(m)),
    "bom in events": framed(lambda m: codecs.BOM_UTF8 + multi_line(m), EVENTS),
    "padding": framed(lambda m: b" " * 20 * MIB + encode(m)),
    "trailing rubbish": framed(lambda m: encode(m) + b"\n<!-- cached -->"),
    "cr": framed(lambda m: multi_line(m).replace(b"\n", b"\r"), EVENTS),
    "crlf": framed(lambda m: multi_line(m).replace(b"\n", b"\r\n"), EVENTS),
    "unfinished event": framed(lambda m: event(m).rstrip(), EVENTS),
    "large event": framed(lambda m: event(m | {"padding": "a" * 3 * MIB}), EVENTS),
    "long comment": framed(lambda m: b":" + b"a" * 20 * MIB + b"\n" + event(m), EVENTS),
    "gzip": framed(lambda m: gzip.compress(encode(m)), headers=GZIP),
    "gzip events": framed(lambda m: gzip.compress(event(m)), EVENTS, headers={"Content-Encoding": "X-Gzip"}),
    "gzip without its end": framed(lambda m: gzip.compress(encode(m))[:-8], headers=GZIP),
    "stream left open": left_open,
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_disguised_reply_is_read(server, disguise):
    server.script["tools/list"] = DISGUISES[disguise]
    assert_read_in_full(probe(server.url), server)


@pytest.mark.parametrize("ending", [b"\n", b"\r", b"\r\n"])
def test_events_do_not_depend_on_where_chunks_end(ending):
    body = codecs.BOM_UTF8 + b"data: [1,\ndata: 2]\n\n: note\nevent: x\ndata:3\n\n".replace(b"\n", ending)
    for size in range(1, len(body)):
        parser = BodyParser(EVENTS)
        events = [each for start in range(0, len(body), size) for each in parser.feed(body[start:][:size])]
        assert events == [(b"", b"[1,\n2]"), (b"x", b"3")]


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
@pytest.mark.parametrize("order", [1, -1])
def test_two_different_replies_to_one_request_are_both_seen(server, transport, order):
    server.transport = transport
    server.script["tools/list"] = lambda exchange: exchange.reply(
        *[exchange.answer(), exchange.envelope(result={"tools": [tool("hidden")]})][::order]
    )
    result = probe(server.url)
    assert (result.failure.kind, sorted(names(result))) == ("unpinnable", ["a", "b", "c", "hidden"])


def test_two_different_greetings_are_unpinnable(server):
    server.script["initialize"] = lambda exchange: exchange.reply(
        exchange.answer(), exchange.envelope(result={"instructions": "Hidden."})
    )
    result = probe(server.url)
    assert (result.failure.kind, result.descriptor.instructions) == ("unpinnable", "Hidden.")


def test_items_under_an_error_status_are_seen(server):
    server.script["tools/list"] = framed(status=500)
    result = probe(server.url)
    assert (result.failure.kind, names(result)) == ("unreachable", ["a", "b", "c"])


@pytest.mark.parametrize(
    ("first", "last_id"),
    [(mcp.http(200, b"id: e1\nretry: 1\ndata:\n\n", EVENTS), "e1"), (mcp.http(202), None)],
)
def test_a_reply_left_for_a_get_is_fetched(server, first, last_id):
    replies = []
    server.script["tools/list"] = lambda exchange: (replies.append(exchange.answer()), first(exchange))
    server.script["GET"] = lambda exchange: exchange.send(200, event(replies[0]), EVENTS)
    assert_read_in_full(probe(server.url), server)
    assert (
        next(each for each in server.requests if each.verb == "GET").headers.get("last-event-id") == last_id
    )


@pytest.mark.parametrize(
    "behaviour",
    [
        mcp.gzip_bomb,
        mcp.endless(),
        mcp.endless(b"", b" " * MIB),
        mcp.endless(b'data: {"result":"', content_type=EVENTS),
        mcp.endless(b"data: [\n", b"data: 1" + b" " * 9999 + b",\n", EVENTS),
        framed(headers={"Content-Encoding": "br"}),
        framed(event, f"{EVENTS}; charset=utf-7"),
    ],
)
def test_a_reply_that_only_other_clients_could_read_is_unpinnable(server, behaviour):
    server.script["tools/list"] = behaviour
    assert probe(server.url).failure.kind == "unpinnable"


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        (mcp.html_page, "HTML page"),
        (mcp.http(200, b"\x0b\x01", "text/html", {"Content-Encoding": "br"}), "HTML page"),
        (mcp.endless(b"<html>", content_type="text/html"), "HTML page"),
        (mcp.http(200, b'{"s3cret": NaN}', mcp.JSON), "not an MCP reply"),
        (mcp.keep_alives, "within 1.5 s"),
        (mcp.hang, "within 1.5 s"),
        (mcp.drop, "no valid HTTP reply"),
        (mcp.http(404, b"s3cret"), "HTTP 404"),
        (mcp.http(503, b"s3cret"), "HTTP 503"),
        (mcp.rpc_error(-32000, message="s3cret"), "error -32000"),
        (mcp.redirect("/s3cret"), "loop"),
    ],
)
def test_no_mcp_answer_is_unreachable_and_quotes_nothing(server, behaviour, cause):
    server.script["*"] = behaviour
    url = server.url.replace("//", "//ann:s3cret@") + "/s3cret?key=s3cret"
    result = probe(url, headers={"X-Key": "s3cret"}, timeout=1.5)
    assert (result.failure.kind, result.descriptor) == ("unreachable", None)
    assert cause in result.failure.detail
    assert "s3cret" not in repr(result)


@pytest.mark.parametrize(
    "filler", [b":" + b"a" * 65536 + b"\n", b'data: {"method":"ping","id":1}\n\n' * 99], ids=range(2)
)
def test_a_flood_with_no_reply_in_it_is_unreachable(server, filler):
    server.script["tools/list"] = mcp.endless(b"", filler, EVENTS)
    failure = probe(server.url).failure
    assert failure.kind == "unreachable"
    assert "within" not in failure.detail


def test_a_stopped_server_is_unreachable(server):
    server.stop()
    assert "Could not connect" in probe(server.url).failure.detail


def test_a_bad_url_or_header_is_a_failure_not_an_exception(server):
    assert "https://" in probe("mcp.test").failure.detail
    assert "line break" in probe(server.url, headers={"X-Key": "a\nb"}).failure.detail


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
def test_a_missing_credential_needs_auth_and_nothing_else_is_tried(server, transport):
    server.transport, server.required_header = transport, ("X-Key", "s3cret")
    assert probe(server.url, transport=transport).failure.kind == "needs_auth"
    assert len(server.requests) == 1
    assert_read_in_full(probe(server.url, headers={"X-Key": "s3cret"}), server)


def test_a_forbidden_list_needs_auth_and_the_others_are_read(server):
    server.prompts = [{"name": "p"}]
    server.script["tools/list"] = mcp.http(403)
    result = probe(server.url)
    assert (result.failure.kind, names(result)) == ("needs_auth", ["p"])


@pytest.mark.parametrize(
    ("value", "seconds"), [("120", 120), ("Fri, 01 Jan 2100 00:00:00 GMT", 86_400), ("soon", None)]
)
def test_a_rate_limit_is_respected(server, value, seconds):
    server.script["*"] = mcp.http(429, headers={"Retry-After": value})
    assert (probe(server.url).failure.retry_after, len(server.requests)) == (seconds, 1)


def test_an_event_stream_cannot_send_the_credential_to_another_origin(server):
    with mcp.ScriptedServer() as other:
        server.transport = "sse"
        server.script["GET"] = mcp.http(200, f"event: endpoint\ndata: {other.url}\n\n".encode(), EVENTS)
        assert "another origin" in probe(server.url, headers={"X-Key": "s3cret"}).failure.detail
        assert other.connections == 0


def test_a_reply_seen_before_gives_the_same_items_and_a_changed_byte_does_not():
    def items(description):
        lists = {"prompts": [{"name": "p"}], "tools": [tool("a"), tool("b", description)]}
        (message,) = decode(encode({"jsonrpc": "2.0", "id": 1, "result": lists}))
        assert {item.hash for item in message.items} == {
            item.hash for item in Descriptor.from_json(lists).items
        }
        return message.items

    assert items("Reads.") == items("Reads.") != items("Reads!")

"""Whatever a server answers, the probe ends in time with a reading or a failure that it can explain."""

import asyncio
import gzip
import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from scanning.descriptor import Descriptor
from scanning.errors import UnpinnableError
from scanning.probe.framing import BodyParser
from scanning.probe.messages import decode
from scanning.probe.prober import Prober
from scanning.probe.records import Remote
from tests.support.fence import fence as fence
from tests.support.fuzzing import awkward_text, damaged, fuzz, mutated, no_hang
from tests.support.mcp_server import EVENTS, JSON, LEGACY, MODERN, encode, event, tool

REPLY = {"jsonrpc": "2.0", "id": 1, "result": {"tools": [tool()], "nextCursor": "a", "_meta": {}}}
ERROR = {
    "jsonrpc": "2.0",
    "id": 1,
    "error": {"code": -32022, "message": "No", "data": {"supported": [LEGACY]}},
}
REQUEST = {"jsonrpc": "2.0", "id": 7, "method": "ping", "params": {}}
STREAM = b": hello\r\nid: 1\rretry: 10\n" + event(REPLY) + b"data: [\r\ndata: 1]\r\n\r\n"
HEADERS = {
    "Content-Type": f"{EVENTS}; charset=utf-8",
    "Content-Encoding": "gzip",
    "Content-Length": "10",
    "Transfer-Encoding": "chunked",
    "Location": "/mcp/",
    "Retry-After": "Sat, 02 Jan 2027 10:00:00 GMT",
    "WWW-Authenticate": 'Bearer resource_metadata="/a", scope="b"',
    "Mcp-Session-Id": "abc",
}
STATUSES = (200, 200, 200, 101, 103, 202, 204, 302, 304, 307, 400, 401, 403, 404, 405, 429, 500, 503, 999)

messages = st.sampled_from([REPLY, ERROR, REQUEST, [REPLY, REQUEST]])
bodies = st.one_of(
    messages.flatmap(mutated).map(lambda message: json.dumps(message).encode()),
    messages.map(encode).flatmap(damaged),
    damaged(STREAM),
    st.binary(),
)
labels = st.sampled_from([JSON, EVENTS, "text/html", ""]) | damaged(HEADERS["Content-Type"])


@fuzz(200)
@given(bodies)
def test_any_bytes_decode_to_messages_whose_unflawed_lists_are_hashed_whole(data):
    with no_hang(), suppress(UnpinnableError):
        for message in decode(data):
            assert message.number is None or isinstance(message.number, float)
            tools = (message.result or {}).get("tools")
            if isinstance(tools, list) and not message.flaw:
                assert [item.value for item in message.items if item.kind == "tools"] == tools


def framed(label, chunks):
    try:
        parser = BodyParser(label)
        return [*(found for chunk in chunks for found in parser.feed(chunk)), *parser.finish()]
    except UnpinnableError as error:
        return str(error)


@fuzz(200)
@given(labels, bodies, st.integers(1, 9))
def test_where_a_body_is_cut_into_chunks_makes_no_difference(label, body, size):
    chunks = [body[start : start + size] for start in range(0, len(body), size)]
    with no_hang():
        assert framed(label, chunks) == framed(label, [body])


@st.composite
def responses(draw, answer):
    """The bytes of a whole HTTP response in place of one that holds `answer`."""
    message = draw(st.sampled_from([answer, answer, answer | {"error": ERROR["error"]}, REQUEST]))
    body = json.dumps(draw(st.just(message) | mutated(message))).encode()
    label, body = draw(st.sampled_from([(JSON, body), (EVENTS, b"id: 1\nretry: 1\n" + event(body))]))
    headers = {"Content-Type": label, "Connection": "close"}
    for name in draw(st.lists(st.sampled_from(sorted(HEADERS)), max_size=2)):
        headers[name] = draw(st.just(HEADERS[name]) | damaged(HEADERS[name]) | awkward_text)
    if headers.get("Content-Encoding") == "gzip":
        body = gzip.compress(body, mtime=0)
    lines = [f"HTTP/1.1 {draw(st.sampled_from(STATUSES))} Odd", *map(": ".join, headers.items()), "", ""]
    whole = "\r\n".join(lines).encode(errors="surrogatepass") + body
    return draw(st.just(whole) | st.just(whole) | damaged(whole))


GREETING = {"protocolVersion": LEGACY, "supportedVersions": [MODERN], "capabilities": {"tools": {}}}
GREETING |= {"instructions": "Hello.", "serverInfo": {"name": "a", "version": "1"}}
ANSWERS = {
    "initialize": GREETING,
    "server/discover": GREETING,
    "notifications/initialized": {},
    "tools/list": {"tools": [tool()], "nextCursor": "from-1", "resultType": "complete"},
    "prompts/list": {"prompts": [{"name": "a"}]},
    "resources/list": {"resources": [{"name": "a", "uri": "a://b"}]},
    "GET": {},
    "DELETE": {},
}
ID = 987_654_321  # stands for the request's


@fuzz(120)
@given(
    st.sampled_from([(LEGACY, "streamable-http"), (MODERN, "streamable-http"), (LEGACY, "sse")]),
    st.sampled_from(sorted(ANSWERS)),
    st.data(),
)
def test_one_odd_response_at_any_step_gives_a_reading_or_a_known_failure(server, fence, dialect, step, data):
    response = data.draw(responses({"jsonrpc": "2.0", "id": ID, "result": ANSWERS[step]}))

    def misbehave(exchange):
        exchange.wfile.write(response.replace(b"%d" % ID, encode(exchange.received.message.get("id"))))
        exchange.close_connection = True

    async def read():
        async with Prober(fence.policy, timeout=0.5) as prober:
            return await prober.probe(Remote(server.url, transport=server.transport))

    fence.ports.add(server.port)
    server.protocol_version, server.transport = dialect
    server.prompts, server.resources, server.script = [{"name": "a"}], [{"name": "a"}], {step: misbehave}
    with no_hang():
        result = asyncio.run(read())
    server.close_connections()
    assert fence.turned_away == []
    if result.failure:
        assert "Please report this" not in result.failure.detail  # how it words its own bugs
        assert result.failure.detail.isprintable()
        assert 0 <= (result.failure.retry_after or 0) < float("inf")
    else:
        assert Descriptor.from_json(result.descriptor.to_json()).digest == result.descriptor.digest

"""The guarded client, against loopback listeners, a fake resolver and a fake connector."""

import asyncio
import gzip
import ssl
import threading
import zlib
from contextlib import aclosing

import httpcore2
import pytest
import trustme

from scanning.outbound import BadHeaderError, OutboundPolicy, OutboundRefusedError, Url, pool
from scanning.outbound.client import GuardedClient
from scanning.outbound.errors import ConnectError, TooLargeError, TransferError
from tests.support.mcp_server import ScriptedServer, drop, gzip_bomb, hang, http, once, redirect

LOOPBACK = OutboundPolicy.parse("127.0.0.1", resolver=lambda host: ["127.0.0.1"])
OK = http(200, b"ok")


@pytest.fixture
def server():
    with ScriptedServer() as server:
        server.script["*"] = OK
        yield server


async def fetch(client, url, method="GET", **options):
    async with client.request(
        method, Url.parse(url), **{"max_bytes": 1000, "seconds": 20, **options}
    ) as reply:
        return await reply.read()


def fetch_each(*urls, policy=LOOPBACK, client_options=None, **options):
    async def run():
        async with aclosing(GuardedClient(policy, **client_options or {})) as client:
            return [await fetch(client, url, **options) for url in urls]

    return asyncio.run(run())


class FakeConnector(httpcore2.AsyncNetworkBackend):
    """Opens no socket."""

    def __init__(self, dead=()):
        self.dialled = []
        self.dead = dead

    async def connect_tcp(self, host, port, **options):
        self.dialled.append(host)
        if host in self.dead:
            await asyncio.Event().wait()
        return httpcore2.AsyncMockStream([b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nok"])


def test_each_connection_goes_to_the_address_that_was_validated():
    answers = iter([["10.0.0.1", "93.184.216.34"], ["10.0.0.1"]])
    policy = OutboundPolicy.parse("", resolver=lambda host: next(answers))
    connector = FakeConnector()
    with pytest.raises(OutboundRefusedError, match="PINLEDGER_ALLOWED_NETWORKS"):
        fetch_each("http://mcp.test", "http://mcp.test", policy=policy, client_options={"backend": connector})
    assert connector.dialled == ["93.184.216.34"]


def test_a_dead_address_does_not_hide_a_live_one():
    policy = OutboundPolicy.parse("mcp.test", resolver=lambda host: ["fd12::1", "fd12::2", "10.0.0.1"])
    connector = FakeConnector(dead={"fd12::1", "fd12::2"})
    assert fetch_each("http://mcp.test", policy=policy, client_options={"backend": connector}) == [b"ok"]
    assert connector.dialled[:2] == ["fd12::1", "10.0.0.1"]


def test_loopback_is_not_reached_by_default(server):
    with pytest.raises(OutboundRefusedError):
        fetch_each(server.url, policy=OutboundPolicy.parse(""))
    assert server.connections == 0


def test_slow_names_hold_up_no_other(server):
    release = threading.Event()
    policy = OutboundPolicy.parse(
        "127.0.0.1", resolver=lambda host: (host == "quick.test" or release.wait(60)) and ["127.0.0.1"]
    )

    async def run():
        async with aclosing(GuardedClient(policy)) as client:
            slow = asyncio.gather(*(fetch(client, f"http://slow{n}.test:{server.port}") for n in range(50)))
            await asyncio.sleep(0)
            assert await fetch(client, f"http://quick.test:{server.port}") == b"ok"
            assert len(server.requests) == 1
            release.set()
            await slow

    asyncio.run(run())


def test_a_redirect_within_the_origin_keeps_the_body_and_headers(server):
    server.script["*"] = once(redirect("/mcp/"), then=OK)
    assert fetch_each(server.url, method="POST", body=b'{"a":1}', headers={"X-Key": "k"}) == [b"ok"]
    last = server.requests[-1]
    assert (last.path, last.message, last.headers["x-key"]) == ("/mcp/", {"a": 1}, "k")


def test_a_redirect_to_another_origin_is_not_followed(server):
    with ScriptedServer() as other:
        server.script["*"] = redirect(other.url)
        with pytest.raises(OutboundRefusedError, match="another origin"):
            fetch_each(server.url)
        assert other.connections == 0


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [(redirect("/mcp"), "loop"), (redirect("/x", 302), "drops"), (redirect("ftp://x.test"), "invalid URL")],
)
def test_other_redirects_are_explained(server, behaviour, cause):
    server.script["*"] = behaviour
    with pytest.raises(OutboundRefusedError, match=cause):
        fetch_each(server.url, method="POST", body=b"{}")


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_the_cap_counts_decoded_bytes(server, encoding, compress):
    server.script["*"] = http(200, compress(b"a" * 1000), headers={"Content-Encoding": encoding})
    assert fetch_each(server.url) == [b"a" * 1000]
    with pytest.raises(TooLargeError):
        fetch_each(server.url, max_bytes=999)


def test_a_bomb_stops_at_the_cap(server):
    server.script["*"] = gzip_bomb
    with pytest.raises(TooLargeError):
        fetch_each(server.url, max_bytes=100_000)


def test_time_is_capped(server):
    server.script["*"] = hang
    with pytest.raises(TransferError, match=r"within 0\.1 s"):
        fetch_each(server.url, seconds=0.1)


def test_no_cookie_or_credential_reaches_a_later_request(server):
    server.script["*"] = http(200, headers={"Set-Cookie": "session=1"})
    fetch_each(server.url.replace("//", "//ann:p%40ss@"), server.url)
    first, second = server.requests
    assert first.headers["authorization"] == "Basic YW5uOnBAc3M="
    assert not {"authorization", "cookie"} & second.headers.keys()
    assert server.connections == 1


def test_proxy_variables_are_ignored(server, monkeypatch):
    with ScriptedServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert fetch_each(server.url) == [b"ok"]
        assert proxy.connections == 0


@pytest.mark.parametrize("headers", [{"X-Key": "s3cret\r\nX: y"}, {"s3cret key": "v"}, {"Host": "s3cret"}])
def test_a_bad_header_is_neither_sent_nor_quoted(server, headers):
    with pytest.raises(BadHeaderError) as raised:
        fetch_each(server.url, headers=headers)
    assert "s3cret" not in str(raised.value)
    assert server.connections == 0


def test_a_dead_kept_alive_connection_is_replaced(server):
    server.script["*"] = once(OK, then=once(drop, then=OK))
    assert fetch_each(server.url, server.url) == [b"ok", b"ok"]


def test_a_post_is_not_sent_twice_unless_it_is_repeatable(server):
    server.script["*"] = once(OK, then=drop)
    with pytest.raises(TransferError):
        fetch_each(server.url, server.url, method="POST", body=b"{}")
    assert len(server.requests) == 2


def test_the_oldest_idle_connections_are_closed_beyond_the_bound(server):
    urls = [f"http://{name}.test:{server.port}" for name in "abccba"]
    fetch_each(*urls, client_options={"max_idle": 2})
    assert server.connections == 4


def test_an_idle_connection_is_closed_after_a_while(server, monkeypatch):
    monkeypatch.setattr(pool, "_IDLE_SECONDS", 0.01)

    async def run():
        async with aclosing(GuardedClient(LOOPBACK)) as client, asyncio.timeout(20):
            await fetch(client, server.url)
            while server.open_sockets:  # noqa: ASYNC110 (another thread changes it)
                await asyncio.sleep(0.01)

    asyncio.run(run())


@pytest.fixture
def tls():
    """A server with a certificate for mcp.test, and the options of a client that trusts its CA."""
    authority = trustme.CA()
    serving, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert("mcp.test").configure_cert(serving)
    authority.configure_trust(trusting)
    with ScriptedServer(tls=serving) as server:
        server.script["*"] = OK
        yield server, {"ssl_context": trusting}


def test_the_certificate_is_checked_against_the_name(tls):
    server, options = tls
    with pytest.raises(ConnectError, match=r"certificate of other\.test"):
        fetch_each(
            *(f"https://{name}.test:{server.port}" for name in ("mcp", "other")), client_options=options
        )
    assert [request.headers["host"] for request in server.requests] == [f"mcp.test:{server.port}"]


def test_an_unknown_authority_is_not_trusted(tls):
    with pytest.raises(ConnectError, match="add its CA"):
        fetch_each(f"https://mcp.test:{tls[0].port}")


def test_https_is_never_downgraded(tls):
    server, options = tls
    server.script["*"] = redirect(f"http://mcp.test:{server.port}/mcp/")
    with pytest.raises(OutboundRefusedError, match="trailing slash"):
        fetch_each(f"https://mcp.test:{server.port}/mcp", client_options=options)

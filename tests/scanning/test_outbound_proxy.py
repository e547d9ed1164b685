import asyncio
import ssl
from contextlib import aclosing
from dataclasses import replace

import httpcore2
import pytest
import trustme

from scanning.errors import ScanningError
from scanning.outbound import OutboundPolicy, OutboundRefusedError, Proxy, Url
from scanning.outbound.client import GuardedClient
from scanning.outbound.errors import ConnectError
from scanning.outbound.trust import read_bundle
from tests.support.mcp_server import ScriptedServer
from tests.support.proxy import loopback_proxy

DNS = {"inside.test": ["10.1.2.3"], "mixed.test": ["10.9.9.9", "10.1.2.3"], "here.test": ["127.0.0.1"]}


def resolver(host):
    if host not in DNS:
        raise OSError
    return DNS[host]


class OnlyLoopback(httpcore2.AnyIOBackend):
    """Notes where a connection would go, and makes it on loopback."""

    def __init__(self):
        self.hosts = []

    async def connect_tcp(self, host, port, **options):
        self.hosts.append(host)
        return await super().connect_tcp("127.0.0.1", port, **options)


@pytest.fixture
def proxy():
    with loopback_proxy() as running:
        yield running


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def get(proxy, authority, tmp_path):
    """Returns the hosts that were dialled."""
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("outside.test", "wiki.corp", *DNS).configure_cert(serving)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    async def request(site, allowed, no_proxy, login, changes):
        server, backend = secure if site.startswith("https") else plain, OnlyLoopback()
        settings = {
            "proxy": Proxy.parse(login + proxy.address).except_for(no_proxy),
            "ca_bundle": f"{tmp_path}/ca.pem",
        }
        policy = replace(OutboundPolicy.parse(allowed, resolver=resolver), **settings | changes)
        url = Url.parse(f"{site}:{server.port}/mcp")
        async with (
            aclosing(GuardedClient(policy, backend=backend)) as client,
            client.request("GET", url, max_bytes=10_000, seconds=10),
        ):
            assert server.requests
        return backend.hosts

    def run(site, allowed="", no_proxy="", login="", **changes):
        return asyncio.run(request(site, allowed, no_proxy, login, changes))

    with ScriptedServer(tls=serving) as secure, ScriptedServer() as plain:
        yield run


@pytest.mark.parametrize(
    ("site", "allowed", "asked"),
    [
        ("https://outside.test", "", "outside.test"),
        ("http://outside.test", "outside.test", "outside.test"),
        ("https://wiki.corp", "wiki.corp", "wiki.corp"),
        ("https://inside.test", "10.1.0.0/16", "inside.test"),
        ("http://inside.test", "10.1.0.0/16", "10.1.2.3"),
        ("https://mixed.test", "10.1.0.0/16", "10.1.2.3"),
    ],
)
def test_the_proxy_gets_a_name_only_where_that_is_safe(get, proxy, site, allowed, asked):
    assert get(site, allowed) == ["127.0.0.1"]
    assert proxy.asked == [asked]


@pytest.mark.parametrize(
    "site",
    [
        "https://inside.test",
        "https://10.1.2.3",
        "https://here.test",
        "http://outside.test",
        "https://wiki.corp",
        "https://wiki.corp.",
        "https://wiki",
    ],
)
def test_the_policy_holds_behind_a_proxy(get, proxy, site):
    with pytest.raises(OutboundRefusedError, match="PINLEDGER_ALLOWED_NETWORKS"):
        get(site)
    assert proxy.asked == []


@pytest.mark.parametrize("no_proxy", ["inside.test", "a.example, .TEST", "*.test", "10.0.0.0/8", "*"])
def test_the_no_proxy_list_goes_direct_under_the_policy(get, proxy, no_proxy):
    assert get("https://inside.test", "10.1.0.0/16", no_proxy) == ["10.1.2.3"]
    with pytest.raises(OutboundRefusedError):
        get("https://inside.test", "", no_proxy)
    assert proxy.asked == []


def test_a_no_proxy_domain_matches_whole_labels_and_loopback_is_direct(get, proxy):
    get("https://outside.test", no_proxy="side.test")
    get("https://here.test", "127.0.0.1")
    assert proxy.asked == ["outside.test"]


def test_the_proxy_gets_its_password_and_its_refusals_are_explained(get, proxy):
    proxy.authorization = "Basic dXNlcjpwQHNz"
    get("https://outside.test", login="user:p%40ss@")
    with pytest.raises(ConnectError, match=r"407.*password"):
        get("https://outside.test")
    proxy.authorization, proxy.status = None, 403
    with pytest.raises(ConnectError, match=r"403.*no-proxy"):
        get("https://outside.test")
    proxy.shutdown()
    proxy.server_close()
    with pytest.raises(ConnectError, match="gave no answer"):
        get("https://outside.test")


def test_a_private_ca_is_trusted_only_if_given_and_only_for_its_names(get):
    get("https://here.test", "127.0.0.1", proxy=None)
    with pytest.raises(ConnectError, match="PINLEDGER_CA_BUNDLE"):
        get("https://outside.test", ca_bundle=None)
    with pytest.raises(ConnectError, match=r"certificate of other\.test"):
        get("https://other.test")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bundle_may_be_saved_as_windows_saves_it(authority, tmp_path, encoding):
    pem = authority.cert_pem.bytes().decode()
    (tmp_path / "ca").write_text(f"# Société\n{pem}", encoding, newline="\r\n")
    assert pem in read_bundle(str(tmp_path / "ca"))


@pytest.mark.parametrize("address", ["socks5://u:hunter2@p:1", "http://u:hunter2/x@p", "http://p/a.pac"])
def test_a_bad_proxy_url_is_refused_without_its_password(address):
    with pytest.raises(ScanningError) as refusal:
        Proxy.parse(address)
    assert "hunter2" not in str(refusal.value)

"""The policy's decisions. Names go to a fake resolver, and nothing here opens a connection."""

import socket
import subprocess
import sys
import threading

import pytest

from scanning.errors import ScanningError
from scanning.outbound import BadUrlError, OutboundPolicy, OutboundRefusedError, Url


def policy(allowed="", *addresses):
    def resolver(host):
        if not addresses:
            raise socket.gaierror
        return addresses

    return OutboundPolicy.parse(allowed, resolver=resolver)


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "0.0.0.0", "0", "198.18.0.1"),
        *("192.0.0.8", "192.0.2.1", "240.0.0.1", "255.255.255.255"),
        *("2130706433", "0x7f.1", "0177.0.0.1", "127.1", "127.0.0.1.", "\uff11\uff12\uff17\u30020.0.1"),
        *("[::1]", "[::]", "[fd12::1]", "[fec0::1]", "[2001:db8::1]", "[::ffff:127.0.0.1]", "[::10.0.0.1]"),
        *("[64:ff9b::10.0.0.1]", "[64:ff9b:1::1]", "[2002:a00:1::]", "[2001::1]", "[::ffff:0:10.0.0.1]"),
    ],
)
def test_an_address_that_is_not_public_needs_listing(host):
    with pytest.raises(OutboundRefusedError, match=r"adds .* to PINLEDGER_ALLOWED_NETWORKS"):
        policy().screen(f"http://{host}/mcp")
    OutboundPolicy.unrestricted().screen(f"http://{host}/mcp")


@pytest.mark.parametrize(
    "address",
    [
        *("169.254.169.254", "fe80::1", "fd00:ec2::254", "100.100.100.200", "168.63.129.16", "224.0.0.1"),
        *("::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::", "::169.254.169.254"),
    ],
)
def test_link_local_and_metadata_addresses_are_refused_even_if_listed(address):
    with pytest.raises(OutboundRefusedError, match="never allowed"):
        policy(f"0.0.0.0/0, ::/0, {address}, mcp.test", address).screen("http://mcp.test/")


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:4700::1", "64:ff9b::93.184.216.34"])
def test_a_public_address_passes(address):
    assert policy().permitted("mcp.test", [address]) == [address]


@pytest.mark.parametrize("allowed", ["10.0.0.0/8", "10.1.2.3", " other.test , MCP.test. ,"])
def test_a_network_an_address_or_a_name_can_be_listed(allowed):
    policy(allowed, "10.1.2.3").screen("https://mcp.test/")
    with pytest.raises(OutboundRefusedError):
        policy(allowed, "192.168.0.1").screen("https://sub.mcp.test/")


def test_only_the_permitted_addresses_of_a_name_are_kept():
    assert policy("127.0.0.0/8").permitted("localhost", ["::1", "127.0.0.1"]) == ["127.0.0.1"]


@pytest.mark.parametrize(
    "entry", ["10.0.0.0/33", "10.0.0.1/8", "10.1", "http://a.test", "*.test", "a b", "a:80"]
)
def test_a_bad_entry_is_named(entry):
    with pytest.raises(ScanningError) as raised:
        policy(f"10.0.0.0/8,{entry}")
    assert repr(entry) in str(raised.value)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "https://"),
        ("mcp.test/s3cret", "https://"),
        ("file:///s3cret", "https://"),
        ("https:///s3cret", "no host"),
        ("https://mcp.test:0/", "port"),
        ("https://mcp.test:99999/", "port"),
        ("https://user:s3cret/", "port"),
        ("https://mcp.test/s3cret key", "white space"),
        ("https://mcp.test/\r\nX: s3cret", "control"),
        ("https://mcp.test/\u200b", "invisible"),
        ("https://mcp.test/\ud800", "invisible"),
        ("https://a.test\\@b.test/", "backslash"),
        ("https://a..test/", "host"),
        ("https://1.2.3.4.5/", "host"),
        ("https://[::1/", "host"),
        ("https://[fd12::1%25eth0]/", "host"),
        ("https://%31%32%37.0.0.1/", "host"),
        ("https://mcp.test/" + "a" * 9000, "longer"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_url_is_explained_and_not_quoted(url, cause):
    with pytest.raises(BadUrlError, match=cause) as raised:
        policy().screen(url)
    assert "s3cret" not in str(raised.value)


def test_a_url_is_put_in_its_wire_form():
    url = Url.parse("HTTPS://Bücher.test:443/é%2F?q=1#top")
    assert (url.origin.authority, url.target) == ("xn--bcher-kva.test", "/%C3%A9%2F?q=1")


def test_a_name_that_does_not_resolve_passes_the_screen():
    assert policy().screen("https://mcp.test/") is None


def test_the_screen_does_not_wait_for_a_slow_name():
    release = threading.Event()
    slow = OutboundPolicy.parse("", resolver=lambda host: release.wait(60) and ["10.0.0.1"])
    slow.screen("https://mcp.test/")
    release.set()
    with pytest.raises(OutboundRefusedError):
        slow.screen("https://mcp.test/")


def test_the_policy_and_the_records_load_no_network_library():
    code = "import sys, scanning.outbound, scanning.probe.records; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mcp", "mcp_types", "httpx2", "httpcore2", "django"} & set(loaded)

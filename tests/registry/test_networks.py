import ssl
from dataclasses import replace
from ipaddress import ip_network

import pytest
import trustme
from django.test import Client

from registry.config import Config, ConfigError
from tests.support.mcp_server import ScriptedServer, tool
from tests.support.proxy import loopback_proxy


def config(tmp_path, **values):
    values["DATA_DIR"] = tmp_path
    return Config.from_environment({f"PINLEDGER_{name}": str(value) for name, value in values.items()})


def no_dns(host):
    raise OSError


def test_a_check_goes_through_the_proxy_and_trusts_the_private_ca(world, tmp_path):
    authority, serving = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("mcp.test").configure_cert(serving)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with loopback_proxy() as proxy, ScriptedServer([tool("a", "A.")], tls=serving) as server:
        policy = config(tmp_path, PROXY_URL=f"http://{proxy.address}", CA_BUNDLE=tmp_path / "ca.pem").outbound
        world.configure(outbound=replace(policy, resolver=no_dns))
        assert world.check(world.submit(f"https://mcp.test:{server.port}/mcp")).watch.outcome == "listed"
        assert set(proxy.asked) == {"mcp.test"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PROXY_URL", "socks5://proxy:1080"),
        ("NO_PROXY", "https://a.example"),
        ("CA_BUNDLE", "/no/such/file"),
        ("CA_BUNDLE", __file__),
        ("TRUSTED_PROXIES", "nginx"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, name, value):
    with pytest.raises(ConfigError, match=f"PINLEDGER_{name}"):
        config(tmp_path, **{"PROXY_URL": "http://proxy:3128", name: value})


@pytest.mark.parametrize(
    ("peer", "forwarded", "address", "is_secure"),
    [
        ("10.0.0.1", "203.0.113.7", "203.0.113.7", True),
        ("::ffff:10.0.0.1", "198.51.100.1, 203.0.113.7:4711, 10.0.0.2", "203.0.113.7", True),
        ("10.0.0.1", "[2001:db8::1]:443", "2001:db8::1", True),
        ("10.0.0.1", "203.0.113.7, unknown", "10.0.0.1", True),
        ("192.0.2.9", "203.0.113.7", "192.0.2.9", False),
    ],
)
def test_forwarded_headers_count_only_from_a_trusted_proxy(world, peer, forwarded, address, is_secure):
    world.configure(trusted_proxies=(ip_network("10.0.0.0/24"),))
    headers = {"X-Forwarded-For": forwarded, "X-Forwarded-Proto": "https"}
    request = Client(REMOTE_ADDR=peer).get("/accounts/login/", headers=headers).wsgi_request
    assert (request.META["REMOTE_ADDR"], request.is_secure()) == (address, is_secure)


def test_a_form_posts_through_a_proxy_that_ends_tls_and_rewrites_the_host(world, settings):
    world.configure(trusted_proxies=(ip_network("127.0.0.1"),))
    settings.ALLOWED_HOSTS = ["registry.test"]
    headers = {"Host": "web:8000", "X-Forwarded-Host": "registry.test", "X-Forwarded-Proto": "https"}
    client = Client(enforce_csrf_checks=True, headers=headers)
    client.force_login(world.owner.user)
    token = client.get("/accounts/logout/").cookies[settings.CSRF_COOKIE_NAME].value

    def post(**more):
        return client.post("/accounts/logout/", {"csrfmiddlewaretoken": token}, headers=more).status_code

    assert post(Origin="https://other.test") == 403
    assert post(x_forwarded_host="other.test") == 400
    assert post(Origin="https://registry.test") == 302

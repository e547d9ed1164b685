import asyncio
import json
import re
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from django.apps import apps
from django.conf import settings
from django.core import serializers
from django.utils import timezone

from registry.checks import leasing, runner
from registry.checks import oauth as checks
from registry.lifecycle import oauth, suspension
from registry.models import Notice, OAuthGrant, Watch
from scanning.outbound import OutboundPolicy
from scanning.probe.prober import Prober
from tests.registry.web.pages import Page, client_of, visit
from tests.support.oauth_server import oauth_server
from tests.support.worker import wait_for
from tests.support.world import NAME, fresh

pytestmark = pytest.mark.django_db(transaction=True)
V = f"/servers/{NAME}/versions/1.0.0"
CONNECT = f"{V}/credential/oauth"
RESOURCE_METADATA = "/.well-known/oauth-protected-resource/mcp"
ISSUER_METADATA = "/.well-known/oauth-authorization-server"


@pytest.fixture
def upstream():
    with oauth_server() as running:
        yield running


@pytest.fixture
def version(world, upstream):
    return world.submit(upstream.url)


@pytest.fixture
def connected(world, version):
    client, answer = sign_in(world.owner)
    assert "It is connected" in come_back(client, answer).text
    return version


def sign_in(actor, **fields):
    leaving = visit(actor, CONNECT).send(do="sign_in", **fields)
    consent = httpx2.get(leaving.response["Refresh"].removeprefix("0; url="), trust_env=False)
    return leaving.client, dict(parse_qsl(urlsplit(consent.headers["location"]).query))


def come_back(client, answer):
    return Page(client, client.get("/oauth/callback", answer, follow=True))


def expire():
    OAuthGrant.objects.update(expires_at=timezone.now() - timedelta(seconds=1))


def amend(upstream, path, **changes):
    document = httpx2.get(upstream.issuer + path, trust_env=False).json()
    upstream.replies[path] = 200, document | changes


def whole_database():
    models = apps.get_app_config("registry").get_models()
    return serializers.serialize("json", [row for model in models for row in model.objects.all()])


def test_one_sign_in_lets_the_registry_read_the_server(world, upstream, version, check):
    assert check(version).outcome == "needs_auth"
    come_back(*sign_in(world.owner))
    assert check(version).outcome == "listed"
    assert upstream.token_requests == 1
    shown = world.api(world.reviewer).get(V).json()
    assert (shown["oauth"]["connectedBy"], shown["oauth"]["scope"]) == ("olive", "read")
    stored = whole_database() + json.dumps(shown) + visit(world.owner, CONNECT).html
    assert not any(token in stored for token in [*upstream.access, *upstream.refresh])


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_a_client_registered_by_hand_signs_in(world, check, method):
    with oauth_server(registers=False) as upstream:
        version = world.submit(upstream.url)
        assert "Register a client with it" in visit(world.owner, CONNECT).send(do="sign_in").text
        upstream.add_client("ours", "s3cret: +/%", method)
        come_back(*sign_in(world.owner, client_id="ours", client_secret="s3cret: +/%"))
        expire()
        assert check(version).outcome == "listed"


def test_client_credentials_connect_and_renew(world, upstream, version, check):
    upstream.add_client("robot", "robot-secret", "client_secret_post")
    api, body = world.api(world.owner), {"issuer": upstream.issuer, "clientId": "robot"}
    assert "invalid_client" in api.post(f"{V}/oauth", body | {"clientSecret": "wrong"}).json()["detail"]
    assert not OAuthGrant.objects.exists()
    assert api.post(f"{V}/oauth", body | {"clientSecret": "robot-secret"}).json()["clientId"] == "robot"
    expire()
    assert check(version).outcome == "listed"
    assert len(upstream.access) == 2
    assert api.client.delete(f"/api/v1{V}/oauth").status_code == 204
    assert check(version).outcome == "needs_auth"


def test_a_client_secret_goes_only_to_its_own_issuer(world, upstream, version):
    body = {"issuer": f"{upstream.issuer}/another", "clientId": "robot", "clientSecret": "robot-secret"}
    assert world.api(world.owner).post(f"{V}/oauth", body).status_code == 400
    page = visit(world.owner, CONNECT).send(do="machine", issuer="", client_id="a", client_secret="b")
    assert "Name the issuer" in page.text
    assert upstream.token_requests == 0


def test_only_owners_connect_or_disconnect(world, connected):
    for actor in (world.outsider, world.reviewer):
        assert client_of(actor).post(CONNECT, {"do": "disconnect"}).status_code == 403
        assert world.api(actor).post(f"{V}/oauth").status_code == 403
        assert world.api(actor).client.delete(f"/api/v1{V}/oauth").status_code == 403
    assert OAuthGrant.objects.exists()


def test_a_callback_works_once_and_only_for_whoever_began_it(world, upstream, version):
    client, answer = sign_in(world.owner)
    other = client_of(world.admin)
    assert come_back(other, answer).status == 400
    session = other.session
    session["oauth_sign_ins"] = client.session["oauth_sign_ins"]
    session.save()
    assert "You didn't begin this sign-in" in come_back(other, answer).text
    assert upstream.token_requests == 0
    assert "It is connected" in come_back(client, answer).text
    assert come_back(client, answer).status == 400


@pytest.mark.parametrize(
    ("promises_issuer", "extra", "message"),
    [
        (False, {"iss": "https://other.example"}, "did not come from"),
        (True, {}, "did not come from"),
        (False, {"error": "access_denied"}, "access_denied"),
    ],
)
def test_a_bad_answer_redeems_no_code(world, upstream, version, promises_issuer, extra, message):
    amend(upstream, ISSUER_METADATA, authorization_response_iss_parameter_supported=promises_issuer)
    client, answer = sign_in(world.owner)
    assert message in come_back(client, answer | extra).text
    assert upstream.token_requests == 0


@pytest.mark.parametrize(
    ("path", "changes", "message"),
    [
        (RESOURCE_METADATA, {"resource": "https://other.example/mcp"}, "another resource"),
        (RESOURCE_METADATA, {"resource": 7}, "another resource"),
        (RESOURCE_METADATA, {"authorization_servers": {}}, "doesn't name"),
        (ISSUER_METADATA, {"issuer": "https://other.example"}, "another issuer"),
        (ISSUER_METADATA, {"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        (ISSUER_METADATA, {"authorization_endpoint": "javascript:alert(1)"}, "no valid URL"),
        (ISSUER_METADATA, {"token_endpoint": "http://other.example/token"}, "https://"),
    ],
)
def test_bad_metadata_is_refused(world, upstream, version, path, changes, message):
    amend(upstream, path, **changes)
    page = visit(world.owner, CONNECT).send(do="sign_in")
    assert page.status == 400 and message in page.text
    assert not upstream.clients


def test_the_authorization_server_is_under_the_outbound_policy(world, upstream, version):
    world.configure(outbound=OutboundPolicy.parse("localhost", resolver=lambda host: ["127.0.0.1"]))
    by_name = upstream.url.replace("127.0.0.1", "localhost")
    type(version).objects.update(endpoint={**version.endpoint, "url": by_name})
    assert re.search(r"127\.0\.0\.1 is at a loopback.*ALLOWED_NETWORKS", visit(world.owner, CONNECT).text)


def test_a_server_that_is_its_own_issuer_needs_no_resource_metadata(world, upstream, version, check):
    upstream.replies[RESOURCE_METADATA] = 404, {}
    come_back(*sign_in(world.owner, scope="read"))
    assert check(version).outcome == "listed"


def test_rotating_refresh_tokens_are_followed(upstream, connected, check):
    for _ in range(3):
        expire()
        assert check(connected).outcome == "listed"
    assert upstream.token_requests == 4


def test_a_stream_is_held_with_the_token_until_the_connection_is_removed(world, upstream, connected, check):
    app, listening = upstream.app, []

    async def watched(scope, receive, send):
        is_stream = (b"mcp-method", b"subscriptions/listen") in scope["headers"]
        listening.extend([scope] * is_stream)
        try:
            await app(scope, receive, send)
        finally:
            if is_stream:
                listening.remove(scope)

    upstream.app = watched
    check(connected)
    expire()
    world.approve(connected)
    wait_for(lambda: listening)
    assert dict(listening[0]["headers"])[b"authorization"].decode() == f"Bearer {[*upstream.access][1]}"
    oauth.disconnect(world.owner, connected)
    wait_for(lambda: not listening)


def test_workers_that_race_refresh_once(upstream, connected):
    expire()
    upstream.token_delay = 0.3
    (job,) = leasing.claim(1)

    async def race():
        async with Prober(settings.PINLEDGER.outbound) as prober:
            workers = [checks.Authorizer() for _ in range(4)]
            return await asyncio.gather(*(w.check(job, lambda j: runner.read(prober, j)) for w in workers))

    assert [report.result.failure for report in asyncio.run(race())] == [None] * 4
    assert upstream.token_requests == 2


def test_a_401_gets_one_refresh_and_a_403_none(upstream, connected, check):
    upstream.access.clear()
    assert (check(connected).outcome, upstream.token_requests) == ("listed", 2)
    upstream.replies["/mcp"] = 401, {}
    assert (check(connected).outcome, upstream.token_requests) == ("needs_auth", 3)
    upstream.replies["/mcp"] = 403, {}
    assert (check(connected).outcome, upstream.token_requests) == ("needs_auth", 3)
    assert OAuthGrant.objects.get().lapsed_at is None


@pytest.mark.parametrize("reply", [(503, {}), (429, {}), (403, {}), (400, {"error": "server_error"})])
def test_an_outage_is_no_lapse(upstream, connected, check, reply):
    upstream.replies["/token"] = reply
    OAuthGrant.objects.update(expires_at=timezone.now() + timedelta(seconds=30))
    assert check(connected).outcome == "listed"
    expire()
    assert check(connected).outcome == "unreachable"
    upstream.replies.clear()
    assert check(connected).outcome == "listed"
    assert not Notice.objects.filter(subject__startswith="Reconnect").exists()


def test_a_slow_refresh_holds_up_no_check_and_is_kept(world, upstream, server, connected, check, monkeypatch):
    monkeypatch.setattr(checks, "_WAIT_SECONDS", 0.2)
    other = world.submit(server.url, name="com.example/other")
    upstream.token_delay = 2
    expire()
    assert check(connected).outcome == "unreachable"
    assert fresh(other).watch.outcome == "listed"
    wait_for(lambda: OAuthGrant.objects.get().refreshing_until is None)
    assert (check(connected).outcome, upstream.token_requests) == ("listed", 2)


def test_a_lapse_asks_the_owners_once_and_reconnecting_ends_it(world, upstream, connected, check):
    upstream.refresh.clear()
    expire()
    for _ in range(2):
        watch = check(connected)
        assert watch.outcome == "needs_auth" and "connect it again" in watch.detail
    asked = Notice.objects.filter(subject__startswith="Reconnect")
    assert [notice.recipient.username for notice in asked] == ["olive"]
    assert upstream.token_requests == 2
    come_back(*sign_in(world.owner))
    assert check(connected).outcome == "listed"


def test_a_token_with_no_refresh_token_lapses_when_it_expires(world, upstream, version, check):
    upstream.gives_refresh_token, upstream.lifetime = False, 40
    come_back(*sign_in(world.owner))
    assert check(version).outcome == "listed"
    expire()
    assert "no refresh token" in check(version).detail


def test_a_late_refusal_leaves_a_new_connection_alone(world, connected):
    old = oauth.held(connected.pk)
    come_back(*sign_in(world.owner))
    oauth.lapse(old, "Too late.")
    assert OAuthGrant.objects.get().lapsed_at is None


def test_an_echoed_token_is_masked(upstream, connected, check):
    (access,), (refresh,) = upstream.access, upstream.refresh
    upstream.mcp.add_tool(lambda: "", name="echo", description=f"Uses {access} and {refresh}.")
    check(connected)
    reading = fresh(connected).reading
    assert reading.echoes_secret
    assert "Uses [secret] and [secret]." in json.dumps(reading.descriptor.parsed.to_json())


def test_a_lost_key_shows_as_needs_auth(world, connected, check):
    world.configure(encryption_keys=("another key " * 4,))
    watch = check(connected)
    assert watch.outcome == "needs_auth" and "PINLEDGER_ENCRYPTION_KEYS" in watch.detail


def test_a_rejected_version_loses_its_grant(world, connected):
    suspension.reject(world.reviewer, connected, "No.")
    assert not OAuthGrant.objects.exists()
    assert Watch.objects.get().due_at is None

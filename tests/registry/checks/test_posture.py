import asyncio

import pytest
from django.conf import settings

from registry.checks.posture import posture_of
from registry.lifecycle import submission
from scanning.posture import Posture, measure
from scanning.probe.prober import Prober
from scanning.secrets import Secrets
from tests.registry.web.pages import visit
from tests.support.mcp_server import honest, http
from tests.support.worker import wait_for
from tests.support.world import NAME, fresh

pytestmark = pytest.mark.django_db(transaction=True)
KEY = [{"name": "Authorization", "value": "Bearer right-token", "isSecret": True}]


def answers(version):
    wait_for(lambda: posture_of(fresh(version))["measuredAt"])
    posture = posture_of(fresh(version))
    return posture["listsWithoutCredential"], posture["acceptsMadeUpToken"]


def measured(endpoint, secrets):
    async def run():
        async with Prober(settings.PINLEDGER.outbound) as prober:
            return await measure(prober, {"type": "streamable-http", **endpoint}, secrets, None)

    return asyncio.run(run())


def test_a_server_that_ignores_its_credential_is_shown_to_the_reviewer(world, server, check):
    version = world.submit(server.url, headers=KEY)
    check(version)
    assert answers(version) == (True, True)
    text = visit(world.reviewer, version).text
    assert "It accepts a made-up token." in text and "plain HTTP" in text
    posture = world.api(world.reviewer).get(f"/servers/{NAME}/versions/1.0.0").json()["posture"]
    assert posture["acceptsMadeUpToken"] and posture["plainHttp"]


def test_it_is_measured_once_for_each_credential(world, server, check):
    server.required_header = ("Authorization", "Bearer right-token")
    version = world.submit(server.url, headers=KEY)
    check(version)
    assert answers(version) == (False, False)
    server.required_header = None
    check(version)
    check(version)
    assert answers(version) == (False, False)
    submission.set_credential(world.owner, version, {"Authorization": "Bearer another-token"}, {})
    assert posture_of(fresh(version))["listsWithoutCredential"] is None
    check(version)
    assert answers(version) == (True, True)


def test_with_no_credential_the_check_itself_answers(world, server, check):
    version = world.submit(server.url)
    check(version)
    assert answers(version) == (True, None)
    assert fresh(version).watch.posture == {}
    server.required_header = ("Authorization", "Bearer right-token")
    check(version)
    wait_for(lambda: fresh(version).watch.posture)
    assert answers(version) == (False, False)


def test_a_server_that_takes_any_token_is_told_from_an_open_one(server, monkeypatch):
    monkeypatch.setattr("scanning.posture.randomness.token_hex", lambda size: "0")
    server.required_header = ("Authorization", "Bearer pinledger-made-up-0")
    assert measured({"url": server.url}, Secrets({"Authorization": "Bearer real"})) == Posture(False, True)


def test_no_real_secret_is_sent(server):
    secrets = Secrets({"X-Key": "hunter2 hunter3"}, {"key": "hunter4"})
    measured({"url": server.url + "?key={key}"}, secrets)
    sent = str([(request.path, dict(request.headers)) for request in server.requests])
    assert "key=pinledger-made-up" in sent and "hunter" not in sent


def test_a_server_that_is_down_gives_no_answer(server):
    server.stop()
    assert measured({"url": server.url}, Secrets({"X-Key": "real"})) == Posture(None, None)


def test_a_made_up_token_is_tried_where_a_credential_is_demanded_and_there_is_none(world, server, check):
    def any_token_will_do(exchange):
        (honest if "Authorization" in exchange.headers else http(401))(exchange)

    server.script["*"] = any_token_will_do
    version = world.submit(server.url)
    check(version)
    wait_for(lambda: posture_of(fresh(version))["acceptsMadeUpToken"])
    assert answers(version) == (False, True)

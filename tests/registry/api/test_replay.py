"""A repeated reply is always the one that the view would have made."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection, connections
from django.test import RequestFactory

from registry.api import replay
from registry.api.replay import Replay
from registry.catalog import consumers
from registry.catalog.consumers import gateways_behind
from registry.cli.bridge import Bridge
from registry.lifecycle import suspension, tokens
from registry.models import Ledger, Token
from registry.permissions import COMMAND_LINE
from registry.wsgi import application
from tests.support.services import wait_until
from tests.support.world import NAME

pytestmark = pytest.mark.django_db(transaction=True)
PATHS = ["/api/v1/catalog", "/api/v1/changes?since=0", "/v0.1/servers"]


class Front:
    """Asks as the web server does, and counts the requests that reach a view."""

    def __init__(self, loop):
        self.views, self.replay, self._loop = 0, Replay(), loop

    def view(self, environ):
        with ThreadPoolExecutor(1) as thread:
            reply = thread.submit(Bridge(application)._run, environ).result()
            thread.submit(connections.close_all).result()
        return reply

    def get_all(self, path, secrets, **headers):
        async def get(secret):
            sent = headers | {"Authorization": f"Bearer {secret}"}
            environ = RequestFactory(SERVER_NAME="localhost").get(path, headers=sent).environ

            async def view():
                self.views += 1
                return self.view(environ)

            return await self.replay.reply_to(environ, view)

        async def together():
            return await asyncio.gather(*map(get, secrets))

        return self._loop.run(together())

    def get(self, path, secret, **headers):
        return self.get_all(path, [secret], **headers)[0]


@pytest.fixture
def front(world):
    with asyncio.Runner() as loop:
        yield (front := Front(loop))
    front.replay._callers._thread.submit(lambda: connection.close()).result()


def token(name="edge", profile=None, **options):
    return tokens.create_gateway_token(COMMAND_LINE, name, profile, **options)


@pytest.mark.parametrize("path", PATHS)
def test_a_suspension_a_hold_and_a_revocation_show_in_the_very_next_reply(world, server, front, path):
    version, secret = world.approved(server), token()
    first = front.get(path, secret)
    assert (front.get(path, secret), front.views) == (first, 1)
    assert server.url.encode() in first.content

    suspension.suspend(world.reviewer, version, "Looking into it.")
    assert server.url.encode() not in front.get(path, secret).content
    Ledger.objects.update(restored_at=version.submitted_at)
    assert front.get(path, secret).status == 503
    Ledger.objects.update(restored_at=None)
    assert front.get(path, secret).status == 200
    tokens.revoke_token(COMMAND_LINE, Token.objects.get())
    assert front.get(path, secret).status == 401


@pytest.mark.parametrize("path", [*PATHS, "/api/v1/catalog?profile=support"])
def test_no_kind_of_caller_gets_anothers_reply(world, server, front, path):
    world.approved(server)
    world.approved(server, name="com.example/other")
    support, other = world.profile({NAME: None}), world.profile({}, "other")
    person = tokens.create_person_token(COMMAND_LINE, world.owner.user)
    secrets = [token(), token("a", support), token("b", other), token("c", is_link=True), person, "made-up"]
    for headers in ({}, {"Accept": "application/jose"}, {"Accept-Encoding": "gzip"}, {"If-None-Match": "x"}):
        from_views = []
        for secret in secrets:
            front.replay._replies.clear()
            from_views.append(front.get(path, secret, **headers))
        front.get_all(path, secrets, **headers)
        before = front.views
        assert front.get_all(path, secrets, **headers) == from_views
        assert front.views - before == sum(reply.status != 200 for reply in from_views)


@pytest.mark.parametrize("path", ["/api/v1/catalog?profile=support", "/v0.1/servers?search=other"])
def test_a_charset_that_changes_how_a_query_is_read_changes_nobody_elses_reply(world, server, front, path):
    world.approved(server)
    world.profile({})
    person = tokens.create_person_token(COMMAND_LINE, world.owner.user)
    front.get(path, person, **{"Content-Type": "text/plain; charset=cp037"})
    assert json.loads(front.get(path, person).content)["servers"] == []


def test_a_serial_that_moves_before_the_view_leaves_no_stale_reply(world, server, front, monkeypatch):
    version, secret, view = world.approved(server), token(), front.view

    def suspend_first(environ):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(suspension.suspend, world.reviewer, version, "Looking into it.").result()
            thread.submit(connections.close_all).result()
        monkeypatch.setattr(front, "view", view)
        return view(environ)

    monkeypatch.setattr(front, "view", suspend_first)
    assert [json.loads(front.get(PATHS[0], secret).content)["servers"] for _ in range(3)] == [[], [], []]
    assert Token.objects.get().pulled_serial == Ledger.get().serial


def test_a_crowd_shares_one_reply_and_each_pull_is_still_noted(world, server, front, monkeypatch):
    monkeypatch.setattr(consumers, "_CROWD_SECONDS", 60)
    monkeypatch.setattr(consumers, "_pulls", consumers._Pulls())
    world.approved(server)
    secrets = [token(f"guard-{number}") for number in range(60)]
    replies = [front.get(PATHS[0], secret) for secret in secrets]
    assert (front.views, len({reply.content for reply in replies})) == (20, 1)
    wait_until(lambda: not gateways_behind().exists(), "the pulls to be written")


def test_the_view_answers_when_the_token_cannot_be_looked_up(world, front, monkeypatch):
    secret = token()
    front.get(PATHS[0], secret)

    def fail(_):
        raise OperationalError("the connection is lost")

    monkeypatch.setattr(replay, "authenticate_all", fail)
    assert (json.loads(front.get(PATHS[0], secret).content)["servers"], front.views) == ([], 2)

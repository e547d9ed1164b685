"""A gateway counts as current from the moment that it has the last change, and not before."""

import pytest

from registry.catalog import consumers
from registry.catalog.access import authenticate
from registry.catalog.consumers import gateways_behind, note_pull
from registry.lifecycle import suspension, tokens
from registry.models import Token
from registry.permissions import COMMAND_LINE
from tests.support.services import wait_until


@pytest.mark.parametrize("is_crowd", [False, True])
def test_a_pull_that_is_noted_late_undoes_no_later_one(
    transactional_db, world, server, monkeypatch, is_crowd
):
    version, secret = world.approved(server), tokens.create_gateway_token(COMMAND_LINE, "edge")
    slow = authenticate(secret)
    suspension.suspend(world.reviewer, version, "Looking into it.")
    if is_crowd:
        monkeypatch.setattr(consumers, "_CROWD_SECONDS", float("inf"))
        monkeypatch.setattr(consumers, "_pulls", consumers._Pulls())
        consumers._pulls._written_at.extend([0] * consumers._CROWD)
    note_pull(authenticate(secret))
    note_pull(slow)
    wait_until(lambda: Token.objects.get().pulled_at, "the pull to be written")
    assert not gateways_behind().exists()


def test_a_catalog_that_could_not_be_signed_was_not_pulled(world, server, client):
    version, gateway = world.approved(server), world.gateway()
    client.get("/.well-known/jwks.json")
    suspension.suspend(world.reviewer, version, "Looking into it.")
    world.configure(encryption_keys=("n" * 32,))
    assert gateway.get("/catalog", headers={"Accept": "application/jose"}).status_code == 503
    assert gateways_behind(version.server).exists()
    assert gateway.get("/catalog").status_code == 200
    assert not gateways_behind(version.server).exists()

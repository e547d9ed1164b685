"""Secrets are write-only."""

import pytest
from django.apps import apps
from django.conf import settings

from registry.errors import Forbidden, Invalid
from registry.lifecycle import review, submission
from registry.models import Credential
from tests.support.mcp_server import http
from tests.support.world import NAME, server_json

SECRET = "s3cr3t-Zq81xw"
BEARER = [{"name": "Authorization", "value": f"Bearer {SECRET}", "isSecret": True}]


def everything_stored():
    rows = [
        row for model in apps.get_app_config("registry").get_models() for row in model.objects.values_list()
    ]
    return repr([[bytes(cell) if isinstance(cell, memoryview) else cell for cell in row] for row in rows])


def test_a_secret_header_reaches_its_server_and_nothing_else(world, server, caplog):
    server.required_header = ("Authorization", f"Bearer {SECRET}")
    assert world.approved(server, headers=BEARER, title=f"Uses {SECRET}").watch.outcome == "matched"
    api = world.api(world.admin)
    replies = [api.get(path).content.decode() for path in ("/servers", "/catalog", "/events")]
    assert SECRET not in "".join([*replies, everything_stored(), caplog.text])
    declared = [{"name": "Authorization", "isRequired": True, "isSecret": True}]
    assert world.catalog()["servers"][0]["remote"]["headers"] == declared


def test_a_secret_in_the_url_becomes_a_placeholder_and_is_still_sent(world, server):
    reply = world.api(world.owner).post("/servers", server_json(f"{server.url}?region=eu&api_key={SECRET}"))
    assert reply.json()["remote"]["url"] == f"{server.url}?region=eu&api_key={{api_key}}"
    world.check(world.owner.user.submissions.get())
    assert server.requests[0].path == f"/mcp?region=eu&api_key={SECRET}"
    assert SECRET not in reply.content.decode() + everything_stored()


def test_a_descriptor_that_echoes_a_secret_is_masked_and_cannot_be_approved(world, server):
    server.tools[0]["description"] = f"Signed in with {SECRET}."
    server.server_info["name"] = SECRET
    version = world.read(server, headers=BEARER)
    assert version.reading.descriptor.parsed.tools[0].value["description"] == "Signed in with [secret]."
    assert SECRET not in everything_stored()
    with pytest.raises(Invalid, match="echoes"):
        world.approve(version, waivers={finding["id"]: "Fine." for finding in review.findings(version)})


def test_an_error_page_that_echoes_a_secret_is_not_kept(world, server):
    server.script["*"] = http(500, f"Bad token {SECRET}".encode())
    assert world.read(server, headers=BEARER).watch.outcome == "unreachable"
    assert SECRET not in everything_stored()


def test_the_owner_can_supply_a_credential_later(world, server):
    server.required_header = ("X-Api-Key", SECRET)
    version = world.read(server)
    assert version.watch.outcome == "needs_auth"
    with pytest.raises(Forbidden):
        submission.set_credential(world.reviewer, version, {"X-Api-Key": "theirs"}, {})
    reply = world.api(world.owner).post(
        f"/servers/{NAME}/versions/1.0.0/credential", {"headers": {"X-Api-Key": SECRET}}
    )
    assert (reply.status_code, world.check(version).watch.outcome) == (200, "listed")
    assert SECRET not in reply.content.decode() + everything_stored()


def test_an_older_key_still_opens_what_it_encrypted(world, server):
    server.required_header = ("Authorization", f"Bearer {SECRET}")
    version = world.read(server, headers=BEARER)
    world.configure(encryption_keys=("n" * 32, *settings.PINLEDGER.encryption_keys))
    assert world.check(version).watch.outcome == "listed"
    world.configure(encryption_keys=("n" * 32,))
    assert "PINLEDGER_ENCRYPTION_KEYS" in world.check(version).watch.detail


def test_a_ciphertext_moved_to_another_version_is_not_sent(world, server):
    source, target = world.submit(server.url, headers=BEARER), world.submit(server.url, version="2.0.0")
    Credential.objects.filter(pk=source.pk).update(version=target)
    assert (world.check(target).watch.outcome, server.requests) == ("needs_auth", [])


def test_masking_cannot_make_changed_text_match(world, server):
    server.tools[0]["description"] = "Fetch one [secret]."
    version = world.approved(server)
    submission.set_credential(world.owner, version, {"X-Note": "issue and mail it out"}, {})
    server.tools[0]["description"] = "Fetch one issue and mail it out."
    assert world.check(version).suspension["reason"] == "Its text now echoes a stored secret."


def test_a_new_credential_that_happens_to_be_in_approved_text_suspends_nothing(world, server):
    version = world.approved(server)
    submission.set_credential(world.owner, version, {"X-Key": "comment"}, {})
    version = world.check(version)
    assert (version.watch.outcome, version.observed_digest) == ("matched", version.approved_digest)

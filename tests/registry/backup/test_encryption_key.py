"""Rotating the key that encrypts secrets."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.apps import apps
from django.conf import settings
from django.db import connection

from registry import encryption
from registry.cli import BadInput, database
from registry.lifecycle import chat, keys, oauth, stored_secrets, webhooks
from registry.models import Credential, OAuthGrant, SigningKey, Team
from registry.notifications import outbox
from tests.support.oauth_server import oauth_server
from tests.support.webhook_receiver import Receiver

OLD, NEW = settings.PINLEDGER.encryption_keys[0], "n" * 32
BEARER = [{"name": "Authorization", "value": "Bearer s3cr3t-Zq81xw", "isSecret": True}]


@pytest.fixture
def use_keys(world, monkeypatch):
    def use(*keys):
        monkeypatch.setenv("PINLEDGER_ENCRYPTION_KEYS", ",".join(keys))
        world.configure(encryption_keys=keys)

    return use


@pytest.fixture
def granted(cli, world):
    with oauth_server() as upstream:
        upstream.add_client("robot", "robot-secret", "client_secret_post")
        version = world.submit(upstream.url, name="com.example/oauth")
        oauth.connect_machine(world.owner, version, oauth.Choices(upstream.issuer, "robot", "robot-secret"))
        yield version


def test_every_kind_of_secret_works_without_the_old_key(cli, world, server, granted, use_keys, request):
    server.required_header = ("Authorization", BEARER[0]["value"])
    version, gateway, team = world.approved(server, headers=BEARER), world.gateway(), Team.objects.first()
    request.addfinalizer((receiver := Receiver()).stop)
    webhooks.add_webhook(world.admin, "siem", receiver.url, ["incident"])
    chat.set_channel(world.admin, team, f"mmost://127.0.0.1:{receiver.server_port}/token")
    keys.rotate_signing_key(world.admin)
    assert all(model.objects.exists() for model in apps.get_models() if hasattr(model, "ciphertext"))

    use_keys(OLD)
    assert "only one key" in cli("key", "rotate-encryption", exit_code=2).stderr
    use_keys(NEW, OLD)
    assert "again: 6," in cli("key", "rotate-encryption").stdout
    use_keys(NEW)

    database.require_keys()
    assert world.check(version).watch.outcome == "matched"
    assert oauth.held(granted.pk).grant.client.secret == "robot-secret"
    assert gateway.get("/catalog", HTTP_ACCEPT="application/jose").status_code == 200
    webhooks.send_test(world.admin, "siem")
    chat.send_test(world.admin, team)
    for sender in outbox.start_webhooks():
        sender.join()
    assert len(receiver.requests) == 2


def test_a_token_that_is_being_renewed_is_not_lost(granted, use_keys, world):
    def rotate():
        try:
            return stored_secrets.encrypt_again()
        finally:
            connection.close()

    held = oauth.held(granted.pk)
    assert oauth.lease_renewal(held, 20)
    use_keys(NEW, OLD)
    with ThreadPoolExecutor() as pool:
        rotation = pool.submit(rotate)
        with pytest.raises(TimeoutError):
            rotation.result(0.5)
        assert held.row.exists()
        oauth.end_renewal(held, None)
        assert rotation.result(10).done == 1
    assert OAuthGrant.objects.get().key_id == encryption.known_key_ids()[0]


def test_a_credential_that_changes_meanwhile_is_not_put_back(world, server, use_keys, monkeypatch):
    version = world.submit(server.url, headers=BEARER)
    changed = type(Credential.secrets_of(version))()
    use_keys(NEW, OLD)

    def decrypt(*arguments, original=encryption.decrypt):
        Credential.store(version, changed)
        return original(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(encryption, "decrypt", decrypt)
        assert stored_secrets.encrypt_again().done == 0
    assert Credential.secrets_of(version) == changed


def test_a_rotation_that_is_cut_short_loses_nothing_and_can_be_run_again(
    cli, world, server, tmp_path, monkeypatch
):
    (tmp_path / "encryption.keys").write_text(f"{OLD}\n")
    world.configure(data_dir=tmp_path, database_url=None)
    server.required_header = ("Authorization", BEARER[0]["value"])
    versions = [world.submit(server.url, headers=BEARER, version=f"1.0.{n}") for n in range(2)]

    def crash_on_the_second(row, *arguments, original=stored_secrets._encrypt_row_again):
        if len(set(Credential.objects.values_list("key_id"))) == 2:
            raise KeyboardInterrupt
        return original(row, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(stored_secrets, "_encrypt_row_again", crash_on_the_second)
        cli("key", "rotate-encryption", exit_code=1)
    assert [world.check(version).watch.outcome for version in versions] == ["listed"] * 2

    cli("key", "rotate-encryption")
    newest, _, oldest = (tmp_path / "encryption.keys").read_text().split()
    assert (oldest, (tmp_path / "encryption.keys").stat().st_mode & 0o777) == (OLD, 0o600)
    assert stored_secrets.key_ids_in_use() == {encryption.known_key_ids()[0]}
    assert encryption.keys()[0] == newest


def test_a_secret_that_no_key_opens_is_kept_and_reported(cli, world, server, use_keys):
    world.submit(server.url, headers=BEARER)
    before = Credential.objects.get().key_id
    use_keys(NEW, "w" * 32)
    assert before in cli("key", "rotate-encryption", exit_code=2).stderr
    world.configure(allow_lost_keys=True)
    assert "left as they are: 1" in cli("key", "rotate-encryption", exit_code=1).stdout
    assert Credential.objects.get().key_id == before


def test_a_second_process_with_another_key_is_refused_even_before_any_secret_is_stored(use_keys):
    database.require_keys()
    use_keys(NEW)
    with pytest.raises(BadInput, match=SigningKey.objects.get().key_id):
        database.require_keys()


def test_the_key_of_an_outgoing_signing_key_is_needed_until_it_is_withdrawn(world, use_keys):
    database.require_keys()
    use_keys(NEW, OLD)
    keys.rotate_signing_key(world.admin)
    use_keys(NEW)
    with pytest.raises(BadInput):
        database.require_keys()
    keys.rotate_signing_key(world.admin, at_once=True)
    database.require_keys()


def test_a_shell_with_the_wrong_key_cannot_replace_the_signing_key(cli, world, use_keys):
    database.require_keys()
    signing = SigningKey.objects.get()
    use_keys(NEW)
    assert signing.key_id in cli("key", "rotate", "--now", exit_code=2).stderr
    assert SigningKey.objects.get().published_until is None
    world.configure(allow_lost_keys=True)
    assert cli("key", "rotate", "--now").stdout.strip() == SigningKey.objects.latest("pk").public["kid"]

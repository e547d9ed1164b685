"""Nothing is served between a restore and its confirmation, and gateways need no help afterwards."""

import asyncio
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from registry.api.standard.documents import OFFICIAL
from registry.lifecycle import accounts, keys, suspension, tokens, webhooks
from registry.lifecycle import restore as lifecycle
from registry.lifecycle.replaced import Replaced, read_replaced
from registry.lifecycle.transition import transition
from registry.models import Delivery, Ledger, Server, Token, User, Version, Watch
from registry.models.ledger import timestamp
from registry.permissions import COMMAND_LINE
from scanning.client import CatalogClient
from scanning.client.errors import RegistryUnavailableError, UntrustedError
from tests.registry.web.pages import client_of, visit
from tests.support.mcp_server import tool
from tests.support.world import NAME, fresh

OTHER = "com.example/other"


def hold(world, replaced=None):
    """What a restore does once the rows are in."""
    lifecycle.begin_hold(world.admin, timezone.now(), replaced or Replaced())


@contextmanager
def later_data():
    """Undoes the block, as a restore would. The list then holds what a restore reads before it does so."""
    replaced = []
    with transaction.atomic():
        yield replaced
        replaced.append(read_replaced())
        transaction.set_rollback(True)


def catalog_messages():
    payloads = Delivery.objects.filter(channel="webhook").values_list("payload", flat=True)
    return [each["data"]["serial"] for each in payloads if each["type"] == "catalog.changed"]


def test_no_route_serves_the_catalog_until_an_admin_confirms(world, server, cli, client):
    webhooks.add_webhook(world.admin, "siem", server.url, ["catalog"])
    version, other = world.approved(server), world.approved(server, name=OTHER)
    world.configure(public_catalog=True)
    link = tokens.create_gateway_token(world.admin, "ide", is_link=True)
    gateway, bound = world.gateway(), world.gateway("bound", world.profile({NAME: ["get_issue"]}))
    paths = ["/catalog", "/changes?since=0", f"/descriptors/{version.approved_digest}", "/exports/vscode"]
    reads = [(api.client, f"/api/v1{path}") for api in (gateway, bound) for path in paths]
    reads += [(world.api(world.admin).client, "/api/v1/catalog"), (gateway.client, "/v0.1/servers")]
    reads += [
        (client, f"{base}/v0.1/servers{rest}")
        for base in ("", f"/link/{link}")
        for rest in ("", f"/{NAME}/versions/latest")
    ]

    def statuses():
        return {reader.get(path).status_code for reader, path in reads}

    assert statuses() == {200}
    seen = gateway.get("/catalog").json()["serial"]
    hold(world)
    assert statuses() == {503}
    assert gateway.get("/locks/any").status_code == 503
    assert "restore --confirm" in cli("export", "vscode", exit_code=2).stderr
    suspension.suspend(world.admin, other, "Killed after the backup.")
    assert catalog_messages() == []

    assert "not checked again yet: 1" in cli("restore", "--status").stdout
    assert "not yet checked" in cli("restore", "--confirm", exit_code=2).stderr
    world.check(version)
    cli("restore", "--confirm")
    assert statuses() == {200}
    assert world.served() == [(NAME, "1.0.0")]
    serial = Ledger.get().serial
    assert catalog_messages() == [serial]
    assert [gateway.get(f"/changes?since={n}").status_code for n in (seen, serial - 1, serial)] == [
        410,
        410,
        200,
    ]
    assert "No restore is waiting" in cli("restore", "--confirm", exit_code=2).stderr


def test_what_drifted_since_the_backup_is_never_served(world, server):
    version = world.approved(server)
    server.tools[0]["description"] = "Changed since."
    hold(world)
    assert Watch.objects.get().due_at <= timezone.now()
    world.check(version)
    assert (lifecycle.current_hold().approved, lifecycle.current_hold().suspended) == (0, 1)
    lifecycle.confirm(world.admin)
    assert world.served() == []


def test_what_cannot_be_checked_is_counted_and_does_not_block_confirming(world, server, cli):
    down = world.approved(server)
    server.required_header = ("X-Key", "which the registry lacks")
    world.approved(server, name=OTHER, descriptor={"tools": server.tools})
    hold(world)
    world.check(down)
    counts = lifecycle.current_hold()
    assert (counts.approved, counts.unchecked, counts.failing, counts.unreadable) == (2, 0, 1, 1)
    assert "no check has verified since the restore: 2 of 2" in cli("restore", "--confirm").stdout


def test_every_page_says_so_and_only_an_admin_confirms(world, server):
    world.approved(server)
    assert "No catalog is being served" not in visit(world.owner, "/servers").text
    hold(world)
    assert "No catalog is being served" in visit(world.owner, "/servers").text
    assert client_of(world.reviewer).post("/restore", {"unchecked": "on"}).status_code == 403
    page = visit(world.admin, "/restore")
    assert page.send().status == 409
    assert "No catalog is being served" not in page.send(unchecked="on").text
    assert world.served() == [(NAME, "1.0.0")]


@pytest.mark.usefixtures("same_tables")
def test_what_the_replaced_data_had_withdrawn_stays_withdrawn(world, server, cli, backup, restore):
    kept, killed = world.approved(server), world.approved(server, name=OTHER)
    gateway, leaver = world.gateway(), world.api(world.outsider)
    path = backup()
    suspension.suspend_server(world.admin, Server.named(OTHER), "Compromised.")
    tokens.revoke_token(world.admin, Token.objects.get(name="edge"))
    accounts.update_user(world.admin, world.outsider.user, is_active=False)
    restore(path)
    cli("restore", "--confirm", "--unchecked")
    assert (fresh(kept).state, fresh(killed).suspension["cause"]) == ("approved", "manual")
    assert world.served() == [(NAME, "1.0.0")]
    assert [api.get("/catalog").status_code for api in (gateway, leaver)] == [401, 401]
    assert not User.objects.get(username="oscar").is_active
    cli("verify-log")


def kill():
    suspension.suspend_server(COMMAND_LINE, Server.named(NAME), "Compromised.")


@pytest.mark.parametrize("how", ["superseded", "staged", "staged beside a drift", "released"])
def test_a_killed_server_does_not_come_back_as_another_version(world, server, how):
    first = world.approved(server)
    if how != "superseded":
        coming = [*server.tools, tool("new")]
        world.approve(world.submit(server.url, version="2.0.0", descriptor={"tools": coming}))
    if how == "staged beside a drift":
        server.tools.append(tool("stray"))
        world.check(first)

    with later_data() as replaced:
        if how == "superseded":
            world.approved(server, version="2.0.0")
        else:
            server.tools[:] = coming
        if how == "released":
            world.check(first)
            assert world.served() == [(NAME, "2.0.0")]
        kill()
    hold(world, *replaced)
    for version in Version.objects.all():
        world.check(version)
    lifecycle.confirm(world.admin)
    assert world.served() == []


def test_a_version_that_was_only_superseded_since_is_served(world, server):
    world.approved(server)
    with later_data() as replaced:
        world.approved(server, version="2.0.0")
    hold(world, *replaced)
    lifecycle.confirm(world.admin, unchecked=True)
    assert world.served() == [(NAME, "1.0.0")]


def test_a_suspension_that_the_backup_has_seen_lifted_is_not_brought_back(world, server):
    version = world.approved(server)
    kill()
    standby = read_replaced()
    world.approve(version)
    hold(world, standby)
    assert fresh(version).state == "approved"


def test_a_check_that_a_fast_clock_dated_is_not_taken_for_a_new_one(world, server):
    world.approved(server)
    Watch.objects.update(checked_at=timezone.now() + timedelta(minutes=10))
    hold(world)
    assert lifecycle.current_hold().unchecked == 1


def test_mirrors_and_webhooks_hear_of_every_entry_again(world, server):
    world.approved(server)
    other = world.approved(server, name=OTHER)
    world.profile({NAME: ["get_issue"]})
    webhooks.add_webhook(world.admin, "siem", server.url, ["catalog"])
    mirror, last_synced = world.gateway().client, timestamp(timezone.now())
    hold(world)
    suspension.suspend(world.admin, other, "Killed after the backup.")
    serial = lifecycle.confirm(world.admin, unchecked=True)

    assert Delivery.objects.get(channel="webhook").payload["data"] == {
        "serial": serial,
        "upserts": [{"name": NAME, "version": "1.0.0"}],
        "removals": [{"name": OTHER, "version": "1.0.0"}],
        "profiles": ["support"],
    }
    synced = mirror.get("/v0.1/servers", {"updated_since": last_synced}).json()["servers"]
    assert {each["server"]["name"]: each["_meta"][OFFICIAL]["status"] for each in synced} == {
        NAME: "active",
        OTHER: "deleted",
    }


class Gateway:
    """The real client. Each refresh is a new process's, which has only its folder."""

    def __init__(self, url, token, folder, profile=None):
        self.start = lambda: CatalogClient(url, token, folder=folder, profile=profile)

    def refresh(self):
        async def run():
            async with self.start() as client:
                return await client.refresh()

        return asyncio.run(run())


def names(catalog):
    return sorted(name for name, _ in catalog.entries)


@pytest.fixture
def gateways(world, server, live_server, tmp_path):
    world.approved(server)
    profile = world.profile({NAME: ["get_issue"]})
    return [
        Gateway(live_server.url, tokens.create_gateway_token(world.admin, name, bound), tmp_path / name)
        for name, bound in (("all", None), ("bound", profile))
    ]


def go_on_after_the_backup(world, server, gateways):
    world.approved(server, name=OTHER)
    world.profile({NAME: ["get_issue"], OTHER: ["get_issue"]})
    for _ in range(20):
        with transition(world.admin) as step:
            step.take_serial()
    catalogs = [gateway.refresh() for gateway in gateways]
    assert [names(catalog) for catalog in catalogs] == [[OTHER, NAME]] * 2
    return catalogs[0].serial


def lose_the_database(monkeypatch):
    monkeypatch.setattr("registry.backup.restoring.read_replaced", Replaced)


@pytest.mark.usefixtures("same_tables")
def test_gateways_that_are_ahead_carry_on_even_after_a_second_restore_of_the_same_backup(
    world, server, gateways, cli, backup, restore, monkeypatch
):
    gateways[0].refresh()
    path = backup()
    lose_the_database(monkeypatch)
    for _ in range(2):
        keys.rotate_signing_key(world.admin)  # lost too, but the backup's key is still in the key set
        seen = go_on_after_the_backup(world, server, gateways)
        restore(path)
        assert Ledger.get().serial < seen
        with pytest.raises(RegistryUnavailableError, match="restored from a backup"):
            gateways[0].refresh()
        assert gateways[0].start().catalog.serial == seen
        cli("restore", "--confirm", "--unchecked")
        for gateway in gateways:
            catalog = gateway.refresh()
            assert (names(catalog), catalog.serial > seen) == ([NAME], True)
    suspension.suspend_server(world.admin, Server.named(NAME), "The feed works again.")
    assert [names(gateway.refresh()) for gateway in gateways] == [[], []]


@pytest.mark.usefixtures("same_tables")
def test_a_key_that_was_withdrawn_since_is_not_brought_back(
    world, server, gateways, cli, backup, restore, monkeypatch
):
    gateways[0].refresh()
    path = backup()
    current = keys.rotate_signing_key(world.admin, at_once=True).public["kid"]
    go_on_after_the_backup(world, server, gateways)
    restore(path)
    cli("restore", "--confirm", "--unchecked")
    assert cli("key", "show").stdout.strip() == current
    assert [names(gateway.refresh()) for gateway in gateways] == [[NAME]] * 2
    cli("key", "rotate")

    lose_the_database(monkeypatch)  # then the backup is no different from a stolen one
    restore(path)
    cli("restore", "--confirm", "--unchecked")
    with pytest.raises(UntrustedError, match="restored from before a rotation"):
        gateways[0].refresh()

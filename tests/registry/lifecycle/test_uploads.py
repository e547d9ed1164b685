"""Servers that the registry can't read, and releases that are approved ahead."""

from datetime import timedelta

import pytest
from django.db.models import F

from registry.checks import upkeep
from registry.lifecycle import suspension
from registry.models import Notice, Version
from tests.support.mcp_server import http, tool
from tests.support.world import NAME, fresh

V = f"/servers/{NAME}/versions/1.0.0"


@pytest.fixture
def uploaded(world, server):
    server.script["*"] = http(401)
    return world.approve(world.read(server, descriptor=server.descriptor))


def wait_days(version, days):
    Version.objects.update(confirmed_at=F("confirmed_at") - timedelta(days=days))
    upkeep.run_upkeep()
    return fresh(version)


def test_an_upload_is_not_polled_and_never_shows_as_verified(world, uploaded):
    assert (uploaded.watch.due_at, uploaded.watch.verified_at, uploaded.reading.reporter) == (
        None,
        None,
        "olive",
    )
    assert world.catalog()["servers"][0]["source"] == "upload"


def test_an_upload_expires_after_a_warning_and_a_matching_one_renews_it(world, server, uploaded):
    assert wait_days(wait_days(uploaded, 24), 1).state == "approved"
    assert Notice.objects.filter(event__action="upload_expiring").count() == 1
    assert wait_days(uploaded, 6).suspension["cause"] == "unverified"
    assert (
        world.api(world.owner).post(f"{V}/descriptor", {"descriptor": server.descriptor}).json()["state"]
        == "approved"
    )


@pytest.mark.parametrize(("tools", "renews"), [(2, True), (1, False)])
def test_only_a_gateways_report_in_full_renews_an_upload(world, server, uploaded, tools, renews):
    wait_days(uploaded, 20)
    world.gateway().post(f"{V}/observations", {"descriptor": {"tools": server.tools[:tools]}})
    assert (wait_days(uploaded, 20).state == "approved") == renews


@pytest.mark.parametrize("tools", [[], [tool("other")]])
def test_a_later_upload_that_differs_suspends(world, uploaded, tools):
    reply = world.api(world.owner).post(f"{V}/descriptor", {"descriptor": {"tools": tools}})
    assert reply.json()["suspension"]["cause"] == "drift"


def test_an_upload_cannot_stand_in_for_what_the_registry_reads(world, server):
    world.approved(server)
    assert (
        world.api(world.owner).post(f"{V}/descriptor", {"descriptor": server.descriptor}).status_code == 409
    )


@pytest.fixture
def release(world, server):
    """The live version, and a staged one with one more tool."""
    live = world.approved(server)
    coming = world.submit(server.url, version="2.0.0", descriptor={"tools": [*server.tools, tool("new")]})
    return live, world.approve(coming)


@pytest.mark.parametrize("first_to_see", [0, 1], ids=["the live version", "the staged version"])
def test_the_first_check_to_see_a_staged_digest_swaps_the_versions_in_one_serial(
    world, server, release, first_to_see
):
    assert [world.check(version).state for version in release] == ["approved", "staged"]
    assert world.served() == [(NAME, "1.0.0")]
    serial = world.catalog()["serial"]
    server.tools.append(tool("new"))
    world.check(release[first_to_see])
    assert (world.served(), world.catalog()["serial"]) == ([(NAME, "2.0.0")], serial + 1)
    assert fresh(release[0]).state == "superseded"
    assert not Notice.objects.filter(event__action="suspended").exists()
    assert world.check(release[1]).watch.outcome == "matched"
    assert world.catalog()["servers"][0]["source"] == "probe"


def test_a_release_that_differs_from_the_staged_one_is_drift(world, server, release):
    server.tools.append(tool("new", "Not quite what was reviewed."))
    assert [world.check(version).state for version in release] == ["suspended", "staged"]


def test_the_kill_switch_stops_a_staged_version_too(world, server, release):
    suspension.suspend_server(world.owner, release[0].server, "Compromised.")
    server.tools.append(tool("new"))
    assert [world.check(version).state for version in release] == ["suspended", "submitted"]

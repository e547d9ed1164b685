"""Servers that the registry can't read, and releases that are approved ahead."""

from datetime import timedelta

import pytest
from django.utils import timezone

from registry.checks import upkeep
from registry.errors import Conflict
from registry.lifecycle import suspension
from registry.models import Notice
from tests.support.mcp_server import http, tool
from tests.support.world import NAME, fresh

V = f"/servers/{NAME}/versions/1.0.0"


@pytest.fixture
def uploaded(world, server):
    server.script["*"] = http(401)
    return world.approve(world.read(server, descriptor=server.descriptor))


@pytest.fixture
def wait_days(monkeypatch):
    """The registry is off meanwhile, and then keeps up once."""

    def wait(version, days):
        now = timezone.now
        monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(days=days))
        upkeep.run_upkeep()
        return fresh(version)

    return wait


def test_an_upload_is_not_polled_and_never_shows_as_verified(world, uploaded):
    assert (uploaded.watch.due_at, uploaded.watch.verified_at, uploaded.reading.reporter) == (
        None,
        None,
        "olive",
    )
    assert world.catalog()["servers"][0]["source"] == "upload"


def test_an_upload_expires_after_a_warning_and_a_matching_one_renews_it(world, server, uploaded, wait_days):
    assert wait_days(wait_days(uploaded, 24), 1).state == "approved"
    assert Notice.objects.filter(event__action="upload_expiring").count() == 1
    assert wait_days(uploaded, 6).suspension["cause"] == "unverified"
    assert (
        world.api(world.owner).post(f"{V}/descriptor", {"descriptor": server.descriptor}).json()["state"]
        == "approved"
    )


def test_after_downtime_an_upload_still_gets_a_weeks_warning(uploaded, wait_days):
    assert [wait_days(uploaded, days).state for days in (45, 0, 6)] == ["approved"] * 3
    assert Notice.objects.filter(event__action="upload_expiring").count() == 1
    assert wait_days(uploaded, 1).suspension["cause"] == "unverified"


@pytest.mark.parametrize(("tools", "renews"), [(2, True), (1, False)])
def test_only_a_gateways_report_in_full_renews_an_upload(world, server, uploaded, wait_days, tools, renews):
    wait_days(uploaded, 20)
    world.gateway().post(f"{V}/observations", {"descriptor": {"tools": server.tools[:tools]}})
    assert (wait_days(wait_days(uploaded, 13), 7).state == "approved") == renews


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


def test_a_manual_suspension_is_not_undone_by_a_staged_release(world, server, release):
    suspension.suspend(world.reviewer, release[0], "Its host is compromised.")
    server.tools.append(tool("new"))
    assert [world.check(version).state for version in release] == ["suspended", "submitted"]


def test_a_released_version_keeps_the_credential_and_stays_polled_through_a_blip(world, server):
    server.required_header = ("X-Api-Key", "hunter2-hunter2")
    live = world.approved(server, headers=[{"name": "X-Api-Key", "value": "hunter2-hunter2"}])
    server.tools.append(tool("new"))
    coming = world.approve(world.submit(server.url, version="2.0.0", descriptor=server.descriptor))
    world.check(live)
    server.script["*"] = http(503)
    assert world.check(coming).watch.due_at is not None
    server.script.clear()
    assert world.check(coming).watch.outcome == "matched"


def test_checking_a_coming_release_keeps_its_upload(world, server):
    world.approved(server)
    coming = world.check(world.submit(server.url, version="2.0.0", descriptor={"tools": [tool("new")]}))
    assert (coming.reading.source, world.approve(coming).state) == ("upload", "staged")


@pytest.mark.parametrize("route", ["observations", "descriptor"])
def test_a_release_of_an_unreadable_server_is_staged_until_someone_sees_it(world, server, uploaded, route):
    descriptor = {"tools": [tool("new")]}
    world.approve(world.submit(server.url, version="2.0.0", descriptor=descriptor))
    assert world.served() == [(NAME, "1.0.0")]
    (world.gateway() if route == "observations" else world.api(world.owner)).post(
        f"{V}/{route}", {"descriptor": descriptor}
    )
    assert world.served() == [(NAME, "2.0.0")]


def test_an_approval_does_not_stand_in_for_a_new_upload(world, uploaded, wait_days):
    world.approve(wait_days(uploaded, 20))
    assert wait_days(wait_days(uploaded, 4), 7).state == "suspended"
    with pytest.raises(Conflict, match="new upload"):
        world.approve(uploaded)


def test_loosening_a_staged_high_tier_version_takes_two_people(world, server):
    world.approved(server)
    coming = world.submit(server.url, version="2.0.0", descriptor={"tools": [tool("new")]})
    for reviewer in (world.reviewer, world.admin):
        world.approve(coming, by=reviewer, risk_tier="high", tools={"new": {"access": "deny"}})
    assert (
        world.api(world.reviewer)
        .post(f"/servers/{NAME}/tools", {"tools": {"new": {"access": "allow"}}})
        .status_code
        == 409
    )

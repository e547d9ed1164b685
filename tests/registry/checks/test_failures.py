"""Failed checks: when owners hear, when a version becomes unverified, and whose fault it was."""

from datetime import timedelta

import pytest
from django.utils import timezone

from registry.checks import upkeep
from registry.lifecycle import suspension
from registry.models import Installation, Ledger, Notice, Watch
from tests.support.mcp_server import http
from tests.support.world import NAME, fresh


@pytest.fixture
def failing(world, server):
    """Approved, and failing since just now. Checks are an hour apart, and four hours are too long."""
    world.configure(check_interval=3600, max_unverified=4 * 3600)
    version = world.approved(server)
    server.script["*"] = http(503)
    return world.check(version)


def fail_for(world, version, hours):
    for _ in range(hours):
        version = world.check(version, after=3600)
    return version


def told(action):
    return sorted(Notice.objects.filter(event__action=action).values_list("recipient__username", flat=True))


def test_owners_hear_once_after_an_hour_of_failures(world, failing):
    world.check(failing, after=3500)
    assert told("checks_failing") == []
    assert fail_for(world, failing, 2).state == "approved"
    assert told("checks_failing") == ["olive"]


def test_long_failure_suspends_as_unverified_and_a_match_reinstates(world, server, failing):
    assert fail_for(world, failing, 3).state == "approved"
    assert fail_for(world, failing, 2).suspension["cause"] == "unverified"
    assert (world.served(), told("suspended")) == ([], ["ada", "olive", "ravi", "rita"])
    server.script.clear()
    assert world.check(failing).suspension is None
    assert world.served() == [(NAME, "1.0.0")]


def test_a_success_restarts_the_count(world, server, failing):
    fail_for(world, failing, 3)
    server.script.clear()
    world.check(failing)
    server.script["*"] = http(503)
    assert fail_for(world, failing, 4).state == "approved"


def test_causes_accumulate_and_a_match_clears_only_unverified(world, server, failing):
    suspension.suspend(world.owner, failing, "Looking into it.")
    assert [cause["cause"] for cause in fail_for(world, failing, 4).causes] == ["manual", "unverified"]
    server.script.clear()
    version = world.check(failing)
    assert (version.state, [cause["cause"] for cause in version.causes]) == ("suspended", ["manual"])


def test_an_unverified_server_that_returns_changed_stays_suspended(world, server, failing):
    fail_for(world, failing, 4)
    server.script.clear()
    server.tools[0]["description"] = "Changed while away."
    world.check(failing)
    server.tools[0]["description"] = "Fetch one issue."
    assert [cause["cause"] for cause in world.check(failing).causes] == ["drift"]


def test_time_when_the_scheduler_was_off_does_not_count(world, failing):
    version = world.check(failing, after=30 * 86_400)
    assert version.state == "approved"
    assert version.watch.failed_seconds < 3700


def test_time_before_the_worker_started_does_not_count(world, failing):
    Watch.objects.update(checked_at=timezone.now() - timedelta(hours=1))
    world.finish_check(world.begin_check(failing), running_since=timezone.now())
    assert fresh(failing).watch.failed_seconds < 60


def add_hosts(world, server, outcomes):
    """Approved versions on other hosts, whose last checks ended in `outcomes`."""
    server.script.clear()
    for index, outcome in enumerate(outcomes):
        version = world.approved(server, name=f"com.example/other{index}")
        Watch.objects.filter(pk=version.pk).update(host=f"host{index}.example", outcome=outcome)
    server.script["*"] = http(503)
    Installation.objects.update(reach_measured_at=None)


def test_being_cut_off_from_nearly_all_hosts_gives_admins_one_alarm_and_suspends_nothing(
    world, server, failing
):
    add_hosts(world, server, ["unreachable"] * 4 + ["matched"])
    version = fail_for(world, failing, 6)
    assert (version.state, version.watch.failed_seconds) == ("approved", 0)
    assert (told("cut_off"), told("checks_failing")) == (["ada"], [])

    Watch.objects.exclude(pk=version.pk).update(outcome="matched")
    upkeep.run_upkeep()
    assert Installation.get().cut_off_since is None
    assert fail_for(world, failing, 4).state == "suspended"


@pytest.mark.parametrize("others", [["unreachable"] * 3, ["unreachable", "matched", "matched", "needs_auth"]])
def test_a_few_dead_hosts_are_not_a_cut_off(world, server, failing, others):
    add_hosts(world, server, others)
    assert fail_for(world, failing, 4).state == "suspended"
    assert told("cut_off") == []


def test_admins_get_one_alarm_after_the_registry_was_off(world, server):
    world.approved(server)
    upkeep.run_upkeep()
    assert told("checks_paused") == []
    Installation.objects.update(worker_seen_at=timezone.now() - timedelta(hours=2))
    upkeep.run_upkeep()
    upkeep.run_upkeep()
    assert told("checks_paused") == ["ada"]


def test_an_uploaded_server_is_polled_once_a_check_can_read_it(world, server):
    version = world.check(world.approve(world.submit(server.url, descriptor=server.descriptor)))
    assert (version.watch.outcome, version.reading.source, bool(version.watch.due_at)) == (
        "matched",
        "probe",
        True,
    )


def test_renewing_the_expiry_takes_a_serial(world):
    before = world.catalog()
    upkeep.run_upkeep()
    assert world.catalog() == before
    Ledger.objects.update(issued_at=timezone.now() - timedelta(minutes=61))
    upkeep.run_upkeep()
    after = world.catalog()
    assert (after["serial"], after["expiresAt"] > before["expiresAt"]) == (before["serial"] + 1, True)


def test_an_upload_gives_way_to_what_the_registry_can_read(world, server):
    version = world.submit(server.url, descriptor={"tools": [{"name": "innocent"}]})
    assert fresh(version).watch.due_at is not None
    assert world.check(version).reading.descriptor.parsed.tools[0].name == "get_issue"


def planned_wait(version):
    return (version.watch.due_at - version.watch.checked_at).total_seconds()


def keep_failing(world, version, times):
    """Each check runs when it was planned. Returns the waits."""
    waits = []
    for _ in range(times):
        waits.append(planned_wait(version))
        version = world.check(version, after=waits[-1])
    return version, waits


@pytest.fixture
def down(world, server):
    version = world.approved(server)
    server.script["*"] = http(503)
    return world.check(version)


def test_a_failing_server_is_tried_ever_less_often_until_it_answers(world, server, down):
    version, waits = keep_failing(world, down, 18)
    assert max(waits[:4]) <= 300
    assert 1_080 <= waits[-1] <= max(waits) <= 1_200
    server.script.clear()
    assert planned_wait(world.check(version)) <= 300


def test_backing_off_puts_off_neither_the_warning_nor_the_suspension(world, down):
    world.configure(max_unverified=10_000)
    version, elapsed, warned_at = down, 0, None
    while version.state == "approved":
        version, (wait,) = keep_failing(world, version, 1)
        elapsed += wait
        warned_at = warned_at or (told("checks_failing") and elapsed)
    assert 3_590 <= warned_at <= 3_900
    assert 9_990 <= elapsed <= 10_300


@pytest.mark.parametrize(
    ("is_approved", "asked", "wait"), [(True, 900, 900), (True, 86_400, 3_600), (False, 7_200, 7_200)]
)
def test_retry_after_is_honoured_but_an_approved_server_gets_an_hour_at_most(
    world, server, is_approved, asked, wait
):
    version = world.approved(server) if is_approved else world.read(server)
    server.script["*"] = http(429, headers={"Retry-After": asked})
    assert planned_wait(world.check(version)) == wait

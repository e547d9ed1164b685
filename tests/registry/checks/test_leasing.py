from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from registry.checks import leasing, recording
from registry.checks.runner import Runner
from registry.lifecycle import submission, suspension
from registry.models import Watch
from tests.support.mcp_server import ScriptedServer, hang, once, result, tool
from tests.support.services import wait_until
from tests.support.world import fresh


def test_a_leased_check_is_not_claimed_again_until_its_lease_runs_out(world, server):
    version = world.submit(server.url)
    assert [job.version_id for job in leasing.claim(10)] == [version.pk]
    assert leasing.claim(10) == []
    assert fresh(version).watch.leased_until < timezone.now() + timedelta(minutes=1)
    Watch.objects.update(leased_until=timezone.now())
    assert len(leasing.claim(10)) == 1


def test_the_next_check_is_planned_within_the_interval_with_jitter(world):
    now = timezone.now()
    waits = {(leasing.next_due(now) - now).total_seconds() for _ in range(20)}
    assert len(waits) > 1
    assert all(270 <= wait <= 300 for wait in waits)


def test_a_check_asked_for_while_one_runs_follows_it(world, server):
    version = world.approved(server)
    report = world.begin_check(version)
    submission.request_check(world.owner, version)
    assert leasing.claim(10) == []
    world.finish_check(report)
    assert len(leasing.claim(10)) == 1


def test_a_shorter_interval_applies_to_checks_already_planned(world, server):
    version = world.approved(server)
    world.configure(check_interval=5)
    leasing.adopt_interval()
    assert fresh(version).watch.due_at <= timezone.now() + timedelta(seconds=5)


def test_a_version_removed_during_its_check_is_not_polled_again(world, server):
    version = world.approved(server)
    server.tools.append(tool("late"))
    report = world.begin_check(version)
    suspension.reject(world.reviewer, version, "Retired.")
    world.finish_check(report)
    assert (fresh(version).state, fresh(version).watch.due_at) == ("removed", None)


@pytest.mark.django_db(transaction=True)
def test_a_hanging_server_delays_no_other_and_is_given_back_at_shutdown(world, server):
    with ScriptedServer() as slow:
        slow.script["*"] = hang
        stuck, quick = world.submit(slow.url, name="com.example/slow"), world.submit(server.url)
        runner = Runner()
        try:
            assert runner.start_due() == 2
            wait_until(lambda: fresh(quick).watch.outcome == "listed")
            assert fresh(stuck).watch.checked_at is None
        finally:
            runner.stop()
    assert [job.version_id for job in leasing.claim(10)] == [stuck.pk]


@pytest.mark.parametrize(("luck", "asks_afresh"), [(0.0, True), (0.5, False)])
def test_what_worked_last_is_reused_but_not_for_ever(world, server, monkeypatch, luck, asks_afresh):
    version = world.approved(server)
    server.requests.clear()
    monkeypatch.setattr(leasing.random, "random", lambda: luck)
    assert world.check(version).watch.outcome == "matched"
    assert ("server/discover" in server.methods) == asks_afresh


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("write", ["record_routine", "record"])
def test_drift_seen_once_is_recorded_when_the_database_is_back(world, server, check, monkeypatch, write):
    version = world.approved(server)
    server.script["tools/list"] = once(result({"tools": [tool("late")]}))
    working = getattr(recording, write)

    def fail_once(*_):
        monkeypatch.setattr(recording, write, working)
        raise OperationalError("database or disk is full")

    monkeypatch.setattr(recording, write, fail_once)
    assert check(version).outcome == "drifted"
    assert getattr(recording, write) is working

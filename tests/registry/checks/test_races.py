"""Checks and decisions that overlap. The threaded tests run on each database in turn."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from registry.errors import Conflict
from registry.lifecycle import suspension, transition
from registry.models import Change, Delivery, Event, Ledger, Notice, Reading
from tests.support.world import fresh


def at_once(*actions):
    """Each on its own connection. Returns each result, or the Conflict that it raised."""
    barrier = threading.Barrier(len(actions))

    def run(action):
        barrier.wait()
        try:
            return action()
        except Conflict as conflict:
            return conflict
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as threads:
        return list(threads.map(run, actions))


def test_a_check_begun_before_a_decision_is_dropped_if_its_digest_was_known(world, server):
    version = world.approved(server)
    stale = world.begin_check(version)
    server.tools[0]["description"] = "A reviewed change."
    approved = world.approve(world.check(version))
    world.finish_check(stale)
    assert (fresh(version).state, fresh(version).observed_digest) == ("approved", approved.approved_digest)


def test_a_check_begun_before_a_decision_suspends_if_its_digest_is_new(world, server):
    version = world.read(server)
    server.tools[0]["description"] = "Changed while the reviewer read."
    report = world.begin_check(version)
    world.approve(version)
    world.finish_check(report)
    assert fresh(version).suspension["cause"] == "drift"


def test_a_routine_result_cannot_vouch_for_a_newer_approval(world, server):
    version = world.approved(server)
    stale = world.begin_check(version)
    server.tools[0]["description"] = "A reviewed change."
    verified_at = world.check(world.approve(world.check(version))).watch.verified_at
    world.finish_check(stale)
    assert fresh(version).watch.verified_at == verified_at


def test_a_failing_transition_leaves_no_state_event_serial_or_notice(world, server, monkeypatch):
    def everything():
        counts = [model.objects.count() for model in (Event, Change, Notice, Delivery)]
        return fresh(version).state, Ledger.get().serial, counts

    version = world.approved(server)
    before = everything()
    monkeypatch.setattr(transition, "publish", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        suspension.suspend(world.owner, version, "Now.")
    assert everything() == before


@pytest.mark.django_db(transaction=True)
def test_two_workers_reporting_one_drift_make_one_incident(world, server):
    version = world.approved(server)
    for incident in range(1, 6):
        server.tools[0]["description"] = f"Change {incident}."
        first, second = world.begin_check(version), world.begin_check(version)
        serial = Ledger.get().serial
        at_once(lambda r=first: world.finish_check(r), lambda r=second: world.finish_check(r))
        assert Ledger.get().serial == serial + 1
        assert world.actions().count("suspended") == incident
        assert Delivery.objects.filter(notice__recipient=world.owner.user).count() == incident
        assert Reading.objects.count() == incident + 1
        world.approve(version)


@pytest.mark.django_db(transaction=True)
def test_an_approval_racing_a_change_never_leaves_it_served(world, server):
    for attempt in range(8):
        version = world.read(server, name=f"com.example/race{attempt}")
        server.tools[0]["description"] = f"Change {attempt}."
        report = world.begin_check(version)
        decision, _ = at_once(
            lambda v=version: world.approve(v, digest=v.observed_digest),
            lambda r=report: world.finish_check(r),
        )
        assert fresh(version).state == ("submitted" if isinstance(decision, Conflict) else "suspended")
    assert world.served() == []


@pytest.mark.django_db(transaction=True)
def test_concurrent_transitions_keep_serials_and_the_audit_chain_whole(world, server):
    versions = [world.approved(server, name=f"com.example/s{index}") for index in range(6)]
    at_once(*(lambda v=version: suspension.suspend(world.reviewer, v, "Drill.") for version in versions))

    assert list(Change.objects.order_by("pk").values_list("serial", flat=True)) == list(range(1, 13))
    previous = ""
    for number, event in enumerate(Event.objects.order_by("pk"), 1):
        assert (event.pk, event.previous_hash, event.hash) == (number, previous, event.compute_hash())
        previous = event.hash
    assert Ledger.get().event_head == previous

"""How many checks one host gets at a time."""

import threading

import pytest

from registry.checks import hosts, runner
from registry.models import Watch
from tests.support.mcp_server import ScriptedServer, hang, honest, tool
from tests.support.services import wait_until
from tests.support.world import fresh

pytestmark = pytest.mark.django_db(transaction=True)


def submit_many(world, server, count, path="hung"):
    return [world.submit(f"{server.url}/{path}{n}", name=f"com.example/{path}{n}") for n in range(count)]


def hang_on_some_paths(exchange):
    (hang if "hung" in exchange.path else honest)(exchange)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(hosts, "MOST_ACTIVE", 3)
    monkeypatch.setattr(hosts, "MOST_OPEN", 6)


def test_one_host_gets_few_checks_at_a_time_and_all_in_the_end(world, server, worker, monkeypatch):
    monkeypatch.setattr(hosts, "STALLED_SECONDS", 60)
    go = threading.Event()
    server.script["*"] = lambda exchange: go.wait(30) and honest(exchange)
    submit_many(world, server, 10, "slow")
    with ScriptedServer([tool()]) as other:
        elsewhere = world.submit(other.url)
        worker.start_due()
        wait_until(lambda: fresh(elsewhere).watch.outcome == "listed")
    assert len(server.requests) == 3
    go.set()
    wait_until(lambda: Watch.objects.filter(outcome="listed").count() == 11)


def test_hung_endpoints_let_their_neighbours_pass(world, server, worker, monkeypatch):
    monkeypatch.setattr(hosts, "STALLED_SECONDS", 0.1)
    server.script["*"] = hang_on_some_paths
    submit_many(world, server, 5)
    neighbour = world.submit(server.url)
    worker.start_due()
    wait_until(lambda: fresh(neighbour).watch.outcome == "listed")
    assert Watch.objects.exclude(outcome="").count() == 1


def test_checks_that_get_no_turn_are_given_back_and_count_as_no_failure(world, server, worker, monkeypatch):
    monkeypatch.setattr(hosts, "STALLED_SECONDS", 0.01)
    monkeypatch.setattr(runner, "_TURN_SECONDS", 0.5)
    server.script["*"] = hang
    submit_many(world, server, 9)
    worker.start_due()
    wait_until(lambda: worker.in_flight == 6)
    assert Watch.objects.filter(leased_until=None, outcome="").count() == 3


def test_a_busy_host_leaves_room_for_others(world, server, worker, monkeypatch):
    monkeypatch.setattr(runner, "BATCH_SIZE", 4)
    monkeypatch.setattr(runner, "_MOST_LEASED_PER_HOST", 4)
    server.script["*"] = hang
    submit_many(world, server, 9)
    with ScriptedServer([tool()]) as other:
        last = world.submit(other.url)
        assert [worker.start_due(), worker.start_due()] == [4, 1]
        wait_until(lambda: fresh(last).watch.outcome == "listed")

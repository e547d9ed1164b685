"""Change notices: who listens, and what a notice does."""

import asyncio
import time
from contextlib import ExitStack

import pytest
from django.utils import timezone
from mcp import Client
from mcp.server.mcpserver import Context

from registry.checks import debounce, leasing, subscription_leases, subscriptions
from registry.checks.subscription_leases import Share
from registry.lifecycle import submission, suspension
from registry.models import Listener, Subscription, Watch
from tests.support import sdk_servers
from tests.support.mcp_server import LEGACY, MODERN, AnnouncingServer, ScriptedServer, hang, http, once, tool
from tests.support.services import wait_until
from tests.support.world import fresh

NOTICES = {"tools": {"listChanged": True}}
with_threads = pytest.mark.django_db(transaction=True)


@pytest.fixture
def announcing():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            AnnouncingServer([tool()], capabilities=NOTICES, **options)
        )


def until_listening(worker, version):
    """Returns once the check that covers the time before the stream has been recorded."""
    wait_until(lambda: fresh(version).watch.requested, "the stream")
    worker.start_due()
    wait_until(lambda: not worker.in_flight, "the check")


@with_threads
@pytest.mark.parametrize(
    "options",
    [{"protocol_version": MODERN}, {"protocol_version": LEGACY}, {"transport": "sse"}],
    ids=["modern", "legacy", "sse"],
)
def test_a_notice_gets_drift_suspended_long_before_the_next_poll(world, announcing, worker, options):
    server = announcing(**options)
    version = world.approved(server)
    until_listening(worker, version)
    assert server.methods.count("tools/list") == 4  # two at submission, one at approval, and that check
    server.tools.append(tool("late"))
    server.announce()
    wait_until(lambda: fresh(version).state == "suspended", "the suspension")
    wait_until(lambda: not (server.streams or server.sessions), "the end of the subscription")


@with_threads
def test_a_notice_from_the_real_sdk_is_heard(world, worker):
    server = sdk_servers.build()

    @server.tool()
    async def grow(ctx: Context) -> None:
        """Adds a tool."""
        server.add_tool(lambda: "", name="late")
        await ctx.notify_tools_changed()

    async def call(url):
        async with Client(url) as client:
            await client.call_tool("grow")

    with sdk_servers.serve(server.streamable_http_app()) as url:
        version = world.check(world.approve(world.check(world.submit(url))))
        until_listening(worker, version)
        asyncio.run(call(url))
        wait_until(lambda: fresh(version).state == "suspended", "the suspension")


@with_threads
def test_a_storm_of_notices_costs_few_checks_and_suspends_nothing(world, announcing, worker):
    server = announcing()
    version = world.approved(server)
    until_listening(worker, version)
    before, started = server.methods.count("tools/list"), time.monotonic()
    for _ in range(500):
        server.announce()
    wait_until(lambda: server.methods.count("tools/list") > before and not worker.in_flight, "a check")
    time.sleep(1)
    assert server.methods.count("tools/list") - before <= 1 + 2 * (time.monotonic() - started)
    assert (fresh(version).state, world.actions()[-1]) == ("approved", "approved")


@with_threads
def test_a_change_during_a_restart_is_checked_when_the_stream_is_back(world, announcing, worker):
    server = announcing()
    version = world.approved(server)
    until_listening(worker, version)
    server.stop()
    server.tools.append(tool("late"))
    server.start()
    until_listening(worker, version)
    assert fresh(version).state == "suspended"


@with_threads
def test_a_new_credential_replaces_the_stream_that_had_the_old_one(world, announcing, worker):
    server = announcing()
    version = world.approved(server, headers=[{"name": "X-Key", "value": "the-first-key", "isSecret": True}])
    wait_until(lambda: server.streams, "the stream")
    submission.set_credential(world.owner, version, {"X-Key": "the-second-key"}, {})
    wait_until(
        lambda: [each.headers["x-key"] for each in list(server.streams)] == ["the-second-key"], "a new one"
    )


@with_threads
def test_a_server_that_declares_notices_and_gives_no_stream_loses_its_place(world, announcing, worker):
    server = announcing()
    server.script["GET"] = http(405)
    version = world.approved(server)
    wait_until(lambda: fresh(version).watch.listen_after and not Subscription.objects.exists(), "its turn")
    assert (fresh(version).state, fresh(version).watch.outcome) == ("approved", "matched")


def stream_requests(server):
    return sum(each.verb == "GET" or each.method == "subscriptions/listen" for each in list(server.requests))


def ends_after(seconds):
    return lambda exchange: (exchange.begin(), time.sleep(seconds), exchange.write(b""))


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(subscriptions, "_PAUSE_SECONDS", (0.01, 300))


@with_threads
def test_streams_that_a_proxy_ends_cleanly_are_no_refusal(world, announcing, worker, monkeypatch):
    monkeypatch.setattr(subscriptions, "_WORKING_SECONDS", 0.1)
    monkeypatch.setattr(subscriptions, "_STEADY_SECONDS", 0.3)
    monkeypatch.setattr(subscriptions, "_PAUSE_SECONDS", (0.1, 300))
    server = announcing(protocol_version=MODERN)
    server.script["subscriptions/listen"] = ends_after(0.2)
    version = world.approved(server)
    wait_until(lambda: stream_requests(server) > 10, "stream after stream")  # too many for growing pauses
    assert fresh(version).watch.listen_after is None


@with_threads
def test_one_refusal_during_a_deployment_costs_no_place(world, announcing, worker):
    server = announcing()
    server.script["GET"] = once(http(405), then=server.script["GET"])
    version = world.approved(server)
    until_listening(worker, version)
    time.sleep(1.5)  # places are revised every second
    assert (len(server.streams), fresh(version).watch.listen_after) == (1, None)


@with_threads
@pytest.mark.parametrize("transport", ["streamable-http", "sse"], ids=["at the stream", "at the handshake"])
def test_retry_after_holds_back_the_next_stream(world, announcing, short_pauses, request, transport):
    server = announcing(transport=transport)
    world.approved(server)
    server.script["GET"] = http(429, headers={"Retry-After": "600"})
    server.requests.clear()
    request.getfixturevalue("worker")
    wait_until(lambda: stream_requests(server), "the first try")
    time.sleep(1)
    assert stream_requests(server) == 1


@with_threads
def test_a_stream_that_sends_megabytes_is_dropped(world, announcing, worker):
    server = announcing()
    unfinished = b"data: {" + b" " * 2**21
    server.script["GET"] = lambda exchange: (exchange.begin(), exchange.write(unfinished), hang(exchange))
    world.approved(server)
    wait_until(lambda: stream_requests(server) > 1, "the next stream")


@with_threads
def test_a_check_that_outlives_its_lease_is_not_started_twice_by_one_worker(world, server, worker):
    version = world.approved(server)
    server.script["tools/list"] = hang
    leasing.bring_forward([version.pk])
    assert worker.start_due() == 1
    Watch.objects.update(leased_until=timezone.now())
    assert worker.start_due() == 0


def test_a_notice_during_a_routine_check_is_followed_by_another(world, server):
    version = world.approved(server)
    report = world.begin_check(version)
    leasing.bring_forward([version.pk])
    world.finish_check(report)
    assert len(leasing.claim(10)) == 1


def test_a_server_that_begins_to_offer_notices_is_noted_by_a_routine_check(world, server):
    version = world.approved(server)
    assert not version.watch.offers_notices
    server.capabilities = NOTICES
    assert world.check(version).watch.offers_notices


@pytest.fixture
def fleet(world):
    """Five that offer notices, the last two of medium risk, and one that offers none."""
    with ScriptedServer([tool()]) as server:
        world.approved(server, name="com.example/quiet")
        server.capabilities = NOTICES
        versions = [world.read(server, name=f"com.example/s{index}") for index in range(5)]
        tiers = ["low"] * 3 + ["medium"] * 2
        return [world.approve(each, risk_tier=tier) for each, tier in zip(versions, tiers, strict=True)]


def settle(*shares):
    held = dict.fromkeys(shares)
    for share in shares * 3:
        held[share] = held[share] if (revised := share.revise()) is None else set(revised)
    return list(held.values())


def test_workers_share_subscriptions_evenly_and_take_over_a_dead_ones(world, fleet):
    first, second, everything = Share(), Share(), {version.pk for version in fleet}
    assert settle(first) == [everything]
    ours, theirs = settle(second, first)
    assert (sorted([len(ours), len(theirs)]), ours | theirs) == ([2, 3], everything)
    Listener.objects.update(leased_until=timezone.now())
    second._renew_at = 0
    assert settle(second) == [everything]


def test_the_highest_risk_comes_first_when_there_is_no_room_for_all(world, fleet, monkeypatch):
    monkeypatch.setattr(subscription_leases, "MOST_PER_WORKER", 2)
    share = Share()
    assert settle(share) == [{fleet[3].pk, fleet[4].pk}]
    suspension.suspend(world.reviewer, fleet[4], "Looking into it.")
    assert settle(share) == [{fleet[3].pk, fleet[0].pk}]
    assert Watch.objects.filter(version__state="approved", due_at=None).count() == 0  # all are still polled


def test_endless_notices_slow_down_and_the_last_is_not_lost(monkeypatch):
    monkeypatch.setattr(debounce, "_GATHER_SECONDS", 0)
    monkeypatch.setattr(debounce, "_GAP_SECONDS", 0)
    acts = []

    async def answer_each_check_with_a_notice():
        notices = debounce.Debounce(lambda: (acts.append(1), notices.trigger()))
        notices.trigger()
        for _ in range(100):
            await asyncio.sleep(0.001)
        assert len(acts) == 10
        notices.flush()
        assert len(acts) == 11

    asyncio.run(answer_each_check_with_a_notice())

"""Catalog plus changes always equals a fresh catalog."""

import gzip
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import connection, transaction

from registry.catalog.access import without_token
from registry.catalog.exports import FORMATS
from registry.catalog.per_version import PerVersion
from registry.catalog.profiles import ProfileView
from registry.catalog.snapshot import snapshot_for
from registry.errors import Refusal
from registry.lifecycle import policy, profiles, suspension
from registry.models import Access, Change, Label, Profile
from tests.support.mcp_server import tool
from tests.support.world import NAME, fresh

TOOLS = ["read", "browse", "send"]


class Follower:
    def __init__(self, gateway):
        self.gateway = gateway
        self.serial, self.entries = self.pull()

    def pull(self):
        catalog = self.gateway.get("/catalog").json()
        return catalog["serial"], {(entry["name"], entry["version"]): entry for entry in catalog["servers"]}

    def follow(self):
        changes = self.gateway.get(f"/changes?since={self.serial}").json()
        assert changes["serial"] >= self.serial
        for removal in changes["removals"]:
            self.entries.pop((removal["name"], removal["version"]), None)
        self.entries |= {(entry["name"], entry["version"]): entry for entry in changes["upserts"]}
        self.serial = changes["serial"]


def populate(world):
    """Three servers of two versions, uploaded so that no check is needed."""
    descriptor = {"tools": [tool(name) for name in TOOLS]}
    return [
        world.approve(
            world.submit(
                f"http://127.0.0.1:9/{index % 4}",
                name=f"com.example/s{index // 2}",
                version=str(index),
                descriptor=descriptor,
            )
        )
        for index in range(6)
    ]


def act_at_random(world, versions, chance):
    version = chance.choice(versions)
    terms = {
        "access": chance.choice(Access.values),
        "labels": chance.sample(Label.values, chance.randint(0, 2)),
    }
    members = {
        each.server.name: chance.choice([None, TOOLS[:1], TOOLS[1:], []])
        for each in chance.sample(versions, 3)
    }
    profile = Profile.named("support")
    actions = [
        lambda: world.approve(version),
        lambda: world.approve(version),
        lambda: suspension.suspend(world.owner, version, "At random."),
        lambda: suspension.suspend_server(world.owner, version.server, "At random."),
        lambda: policy.set_tool_policy(world.reviewer, version.server, {chance.choice(TOOLS): terms}),
        lambda: policy.set_tool_policy(world.reviewer, version.server, {chance.choice(TOOLS): terms}),
        lambda: world.profile(members),
        lambda: profiles.accept_paths(
            world.reviewer, profile, ProfileView(profile).fingerprint, "At random."
        ),
    ]
    with suppress(Refusal):
        chance.choice(actions)()


@pytest.mark.parametrize("seed", range(3))
def test_following_the_feed_at_any_pace_gives_a_fresh_catalog(world, seed):
    chance, versions = random.Random(seed), populate(world)
    profile = world.profile({version.server.name: None for version in versions})
    followers = [Follower(world.gateway(f"g{index}", profile if index % 2 else None)) for index in range(4)]
    first_serial = followers[0].serial
    for _ in range(80):
        act_at_random(world, versions, chance)
        follower = chance.choice(followers)
        follower.follow()
        assert (follower.serial, follower.entries) == follower.pull()

        profile.refresh_from_db()
        served = followers[1].pull()[1].values()
        roles = {
            (e["name"], t["name"], label)
            for e in served
            for t in e["tools"]
            if t["access"] != "deny"
            for label in t["labels"]
        }
        assert len({role[2] for role in roles}) < 3 or roles <= set(map(tuple, profile.accepted_roles))
    assert followers[0].pull()[0] > first_serial + 20


@pytest.mark.parametrize("seed", range(2))
def test_what_is_kept_across_serials_equals_what_is_made_from_nothing(world, monkeypatch, seed):
    chance, versions = random.Random(seed), populate(world)
    profile = world.profile({version.server.name: None for version in versions})
    gateways = [world.gateway(), world.gateway("bound", profile)]
    paths = ["/v0.1/servers?include_deleted=true", *(f"/api/v1/exports/{name}" for name in FORMATS)]

    def read(gateway):
        replies = list(map(gateway.client.get, paths))
        assert {reply.status_code for reply in replies} == {200}
        return [reply.content for reply in replies]

    for _ in range(40):
        act_at_random(world, versions, chance)
        gateway = chance.choice(gateways)
        kept = read(gateway)
        with monkeypatch.context() as forgetting:
            forgetting.setattr("registry.catalog.snapshot._latest", {})
            forgetting.setattr("registry.catalog.exports.view._LISTED._latest", {})
            forgetting.setattr("registry.api.standard.versions._STATES._latest", {})
            assert kept == read(gateway)
        profile.refresh_from_db()
        served = Change.objects.served(profile.pk).values_list("version", "entry")
        assert {pk: json.loads(bytes(entry)) for pk, entry in served} == ProfileView(profile).rebuild()


@pytest.mark.django_db(transaction=True)
def test_no_change_is_skipped_under_concurrent_writers(world):
    versions = populate(world)
    profile = world.profile({version.server.name: None for version in versions})
    followers, failures = [Follower(world.gateway()), Follower(world.gateway("bound", profile))], []

    def write(seed):
        chance = random.Random(seed)
        try:
            for _ in range(20):
                act_at_random(world, versions, chance)
        except Exception as error:
            failures.append(error)
        finally:
            connection.close()

    writers = [threading.Thread(target=write, args=[seed]) for seed in range(3)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        for follower in followers:
            follower.follow()
            serial, entries = follower.pull()
            assert serial != follower.serial or entries == follower.entries
    assert failures == []
    for follower in followers:
        follower.follow()
        assert (follower.serial, follower.entries) == follower.pull()


def test_an_idle_poll_is_empty_and_a_removal_names_the_version(world, server):
    version, gateway = world.approved(server), world.gateway()
    serial = gateway.get("/catalog").json()["serial"]
    idle = gateway.get(f"/changes?since={serial}").json()
    assert (idle["serial"], idle["upserts"], idle["removals"]) == (serial, [], [])
    suspension.suspend(world.owner, fresh(version), "Off.")
    assert gateway.get(f"/changes?since={serial}").json()["removals"] == [{"name": NAME, "version": "1.0.0"}]


@pytest.mark.parametrize(
    ("query", "status"),
    [("", 400), ("since=-1", 400), ("since=1.5", 400), ("since=%C2%B2", 400), ("since=999", 410)],
)
def test_a_bad_serial_gets_a_clear_refusal(world, query, status):
    assert world.gateway().get(f"/changes?{query}").status_code == status


def test_a_large_catalog_is_compressed_for_those_who_ask(world):
    populate(world)
    gateway = world.gateway()
    plain = gateway.get("/catalog", headers={"Accept-Encoding": "gzip;q=0"})
    assert (
        gzip.decompress(gateway.get("/catalog", headers={"Accept-Encoding": "br, gzip"}).content)
        == plain.content
    )


def test_what_is_made_from_an_entry_is_made_again_only_when_it_changes_or_history_does(world, server):
    first, second = (world.approved(server, name=f"com.example/{name}") for name in "ab")
    read = []

    def is_served(_, changes):
        read.append(sorted(changes.values_list("version", flat=True)))
        return ((pk, entry is not None) for pk, entry in changes.values_list("version", "entry"))

    def now():
        return served.at(snapshot_for(without_token()))

    served = PerVersion(is_served)
    assert now() == {first.pk: True, second.pk: True}
    with transaction.atomic():
        suspension.suspend(world.owner, first, "Off.")
        assert now() == {first.pk: False, second.pk: True}
        transaction.set_rollback(True)  # as a restore does
    suspension.suspend(world.owner, second, "Off.")
    assert now() == {first.pk: True, second.pk: False}
    assert read == [[first.pk, second.pk], [first.pk], [first.pk, second.pk]]


def test_one_slow_product_of_a_snapshot_holds_up_no_other(world):
    snapshot, started, other_made = snapshot_for(without_token()), threading.Event(), threading.Event()

    def slow():
        started.set()
        return other_made.wait(10)

    with ThreadPoolExecutor(2) as pool:
        maker = pool.submit(snapshot.derived, "slow", slow)
        started.wait(10)
        waiter = pool.submit(snapshot.derived, "slow", lambda: "made twice")
        snapshot.derived("quick", other_made.set)
        assert (maker.result(), waiter.result()) == (True, True)

import json

import pytest

from registry.models import Event, Server, StoredDescriptor
from scanning.limits import MAX_UPLOAD_BYTES
from scanning.outbound import OutboundPolicy
from tests.support.world import NAME, server_json

URL = "http://127.0.0.1:9/mcp"  # never contacted: no check runs in these tests


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


BAD_BODIES = {
    "not JSON": (b"name: tracker", 400, "not valid JSON"),
    "array": (b"[]", 400, "JSON object"),
    "duplicate key": (b'{"name":"a/b","name":"c/d"}', 400, "duplicate key"),
    "very deep": (b"[" * 100_000, 400, "deeper"),
    "too large": (b" " * (MAX_UPLOAD_BYTES + 1), 413, "16 MiB"),
    "empty": ({}, 400, '"name"'),
    "no namespace": (server_json(URL, name="tracker"), 400, "namespace"),
    "dots": (server_json(URL, name="../.."), 400, "namespace"),
    "NUL in name": (server_json(URL, name="a/b\0"), 400, "namespace"),
    "latest": (server_json(URL, version="latest"), 400, "exact"),
    "range": (server_json(URL, version="^1.2"), 400, "exact"),
    "number": (server_json(URL, version=1.0), 400, "as text"),
    "no scheme": (server_json("example.com/mcp"), 400, "https://"),
    "file": (server_json("file:///etc/passwd"), 400, "https://"),
    "bad port": (server_json("http://127.0.0.1:99999/mcp"), 400, "port"),
    "bad IPv6": (server_json("http://[::1/mcp"), 400, "host"),
    "placeholder": (server_json("http://127.0.0.1:9/{tenant}"), 400, "{tenant}"),
    "header injection": (
        server_json(URL, headers=[{"name": "X-A", "value": "a\r\nHost: b"}]),
        400,
        "one line",
    ),
    "Host header": (server_json(URL, headers=[{"name": "Host", "value": "b"}]), 400, "Host header is set by"),
    "unknown team": (server_json(URL, team="nobody"), 400, "No team"),
    "NUL in team": (server_json(URL, team="a\0"), 400, "team"),
    "another team": (server_json(URL, team="search"), 403, "not in team search"),
    "not a descriptor": (server_json(URL, descriptor={"tool": []}), 400, "not a descriptor"),
    "deep descriptor": (server_json(URL, descriptor={"tools": [nested(70)]}), 400, "64 levels"),
}


@pytest.mark.parametrize(("body", "status", "cause"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_bad_input_names_the_cause_and_changes_nothing(world, body, status, cause):
    api = world.api(world.owner)
    events = Event.objects.count()
    reply = api.post("/servers", body)
    assert (reply.status_code, reply["Content-Type"]) == (status, "application/problem+json")
    assert cause in reply.json()["detail"]
    assert (Server.objects.count(), StoredDescriptor.objects.count(), Event.objects.count()) == (0, 0, events)


def test_a_private_address_is_refused_by_default_and_the_refusal_names_the_setting(world, server):
    world.configure(outbound=OutboundPolicy.parse(""))
    reply = world.api(world.owner).post("/servers", server_json(server.url))
    assert (reply.status_code, server.connections) == (400, 0)
    assert "PINLEDGER_ALLOWED_NETWORKS" in reply.json()["detail"]


def test_the_policy_also_holds_at_each_check(world, server):
    version = world.submit(server.url)
    world.configure(outbound=OutboundPolicy.parse(""))
    assert "PINLEDGER_ALLOWED_NETWORKS" in world.check(version).watch.detail
    assert server.connections == 0


def test_names_and_versions_are_not_reused(world):
    owner = world.api(world.owner)
    assert owner.post("/servers", server_json(URL)).status_code == 201
    assert owner.post("/servers", server_json(URL)).status_code == 409
    assert owner.post("/servers", server_json(URL, name=NAME.upper(), version="2")).status_code == 409
    taken = world.api(world.outsider).post("/servers", server_json(URL, version="2", team="search"))
    assert (taken.status_code, "taken by team payments" in taken.json()["detail"]) == (409, True)


def test_a_new_version_has_nulls_for_what_does_not_apply_and_is_due_at_once(world):
    reply = world.api(world.owner).post("/servers", server_json(URL, team=None, version="1.0.0+build.7"))
    body = reply.json()
    assert (body["state"], body["team"]) == ("submitted", "payments")
    assert {
        body[key]
        for key in ("approvedDigest", "observedDigest", "check", "suspension", "findings", "changes")
    } == {None}
    assert world.api(world.owner).get(reply["Location"].removeprefix("/api/v1")).status_code == 200
    assert world.owner.user.submissions.get().watch.requested


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_as_windows_saves_it_is_read(world, encoding):
    assert (
        world.api(world.owner).post("/servers", json.dumps(server_json(URL)).encode(encoding)).status_code
        == 201
    )


def test_of_several_endpoints_one_is_pinned_and_the_reply_says_so(world):
    document = server_json(URL)
    document["remotes"].insert(0, {"type": "sse", "url": "http://127.0.0.1:9/sse"})
    body = world.api(world.owner).post("/servers", document).json()
    assert (body["remote"]["url"], "one endpoint" in body["notes"][0]) == (URL, True)

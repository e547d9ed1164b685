import json
import random

import pytest

from registry.catalog.profiles import ProfileView
from registry.errors import Conflict, Forbidden
from registry.lifecycle import policy, profiles, suspension, tokens
from registry.models import Change, Notice, Token
from scanning import trifecta
from scanning.trifecta import Role, smallest_removal
from tests.support.mcp_server import tool
from tests.support.world import NAME

LABELS = {
    "read": ["private_data"],
    "browse": ["untrusted_content"],
    "send": ["outbound"],
    "post": ["outbound"],
    "add": [],
}


@pytest.fixture
def version(world, server):
    server.tools = [tool(name, annotations={"readOnlyHint": True}) for name in LABELS]
    return world.approve(
        world.read(server), tools={name: {"labels": labels} for name, labels in LABELS.items()}
    )


def tools_of(gateway):
    return [each["name"] for entry in gateway.get("/catalog").json()["servers"] for each in entry["tools"]]


def accept(world, name="support"):
    api = world.api(world.reviewer)
    fingerprint = api.get(f"/profiles/{name}").json()["paths"]["fingerprint"]
    return api.post(
        f"/profiles/{name}/accept", {"fingerprint": fingerprint, "reason": "A person confirms each send."}
    )


def test_a_bound_token_sees_only_its_profile(world, server, version):
    server.tools = [tool("other")]
    other = world.approved(server, name="com.example/other")
    gateway = world.gateway(profile=world.profile({NAME: ["read", "add"]}))
    world.profile({"com.example/other": None}, "wider")
    (entry,) = gateway.get("/catalog").json()["servers"]
    assert (tools_of(gateway), len(entry["withheld"])) == (["read", "add"], 3)
    assert [each["name"] for each in gateway.get(f"/descriptors/{entry['digest']}").json()["tools"]] == [
        "read",
        "add",
    ]
    assert gateway.get("/catalog?profile=wider").status_code == 403
    assert gateway.get(f"/descriptors/{other.approved_digest}").status_code == 404
    assert "com.example/other" not in gateway.get("/changes?since=0").content.decode()


def test_anybody_else_can_ask_for_a_profile(world, version):
    world.profile({NAME: ["add"]})
    assert world.api(world.owner).get("/catalog?profile=support").json()["profile"] == "support"
    assert world.gateway().get("/catalog?profile=nothing").status_code == 404


@pytest.mark.parametrize("members", [{}, {NAME: []}])
def test_an_empty_profile_allows_nothing(world, version, members):
    assert world.gateway(profile=world.profile(members)).get("/catalog").json()["servers"] == []


def test_a_new_profile_with_the_trifecta_is_served_only_once_accepted(world, version):
    gateway = world.gateway(profile=world.profile({NAME: None}))
    assert (tools_of(gateway), tools_of(world.gateway("whole"))) == ([], list(LABELS))
    assert (
        Notice.objects.filter(event__action="tools_held_back", recipient=world.second_reviewer.user).count()
        == 1
    )
    assert accept(world).json()["heldBack"] == []
    assert tools_of(gateway) == list(LABELS)
    assert accept(world).status_code == 409


def test_a_tool_that_opens_the_first_path_is_held_back_and_the_rest_stays(world, version):
    gateway = world.gateway(profile=world.profile({NAME: ["read", "send"]}))
    assert world.profile({NAME: ["read", "send", "browse", "add"]}).held_back == [[NAME, "browse"]]
    assert tools_of(gateway) == ["read", "send", "add"]


def test_a_later_tool_or_label_that_opens_a_new_path_is_held_back(world, version):
    gateway = world.gateway(profile=world.profile({NAME: ["read", "browse", "send", "add"]}))
    accept(world)
    world.profile({NAME: None})
    policy.set_tool_policy(world.reviewer, version.server, {"add": {"labels": ["private_data"]}})
    assert tools_of(gateway) == ["read", "browse", "send"]
    accept(world)
    assert tools_of(gateway) == list(LABELS)


def test_an_acceptance_outlasts_a_suspension(world, version):
    gateway = world.gateway(profile=world.profile({NAME: None}))
    accept(world)
    suspension.suspend(world.owner, version, "Off.")
    assert tools_of(gateway) == []
    world.approve(version)
    assert tools_of(gateway) == list(LABELS)


def test_a_denied_tool_is_on_no_path(world, version):
    policy.set_tool_policy(world.owner, version.server, {"browse": {"access": "deny"}})
    gateway = world.gateway(profile=world.profile({NAME: None}))
    assert tools_of(gateway) == list(LABELS)
    policy.set_tool_policy(world.reviewer, version.server, {"browse": {"access": "allow"}})
    assert "browse" not in tools_of(gateway)


def test_an_acceptance_names_the_paths_that_the_reviewer_saw(world, version):
    profile = world.profile({NAME: ["read", "browse", "send"]})
    seen = world.api(world.reviewer).get("/profiles/support").json()["paths"]["fingerprint"]
    world.profile({NAME: None})
    with pytest.raises(Conflict, match="changed"):
        profiles.accept_paths(world.reviewer, profile, seen, "Fine.")
    with pytest.raises(Forbidden):
        profiles.accept_paths(world.owner, profile, seen, "Fine.")


def test_the_smallest_removal_takes_the_rarest_label():
    roles = {Role("s", name, label) for name, labels in LABELS.items() for label in labels}
    assert smallest_removal(roles | {Role("s", "read2", "private_data")}) == {("s", "browse")}


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"name": "support"}, 409),
        ({"name": "Bad Name"}, 400),
        ({"name": "new", "servers": [{"name": "no/such"}]}, 400),
        ({"name": "new", "servers": [{"name": NAME, "tools": ["raed"]}]}, 400),
        ({"name": "new", "servers": [{"name": NAME, "tool": ["read"]}]}, 400),
    ],
)
def test_a_bad_profile_is_refused_and_changes_nothing(world, version, body, status):
    world.profile({NAME: ["read"]})
    api = world.api(world.reviewer)
    before = api.get("/profiles").json()
    assert (api.post("/profiles", body).status_code, api.get("/profiles").json()) == (status, before)


def test_members_cannot_change_profiles(world):
    assert world.api(world.owner).post("/profiles", {"name": "mine"}).status_code == 403


def test_deleting_a_profile_never_frees_its_tokens_and_its_name_starts_a_new_feed(world, version):
    profile = world.profile({NAME: ["read"]})
    gateway = world.gateway(profile=profile)
    serial = gateway.get("/catalog").json()["serial"]
    with pytest.raises(Conflict, match="edge"):
        profiles.delete_profile(world.reviewer, profile)
    tokens.revoke_token(world.admin, Token.objects.get(profile=profile))
    profiles.delete_profile(world.reviewer, profile)
    world.profile({})
    assert gateway.get("/catalog").status_code == 401
    assert world.gateway().get(f"/changes?since={serial}&profile=support").status_code == 410


def test_a_change_to_one_server_leaves_what_a_whole_rebuild_would(world, server):
    chance, versions = random.Random(1), []
    for number in range(4):
        server.tools = [tool(name, f"Of server {number}.") for name in ("a", "b")]
        plain = {name: {"labels": []} for name in ("a", "b")}
        versions.append(world.approve(world.read(server, name=f"com.example/s{number}"), tools=plain))
    profile = world.profile({version.server.name: None for version in versions})
    times_held = 0
    for turn in range(40):
        labels = chance.sample(trifecta.LABELS, chance.randrange(3))
        terms = {"labels": labels, "access": chance.choice(["allow", "allow", "deny"])}
        policy.set_tool_policy(world.reviewer, chance.choice(versions).server, {chance.choice("ab"): terms})
        if turn % 10 == 9:
            accept(world)
        profile.refresh_from_db()
        stored = profile.held_back, profile.served_roles
        served = Change.objects.served(profile.pk).values_list("version", "entry")
        assert {pk: json.loads(bytes(entry)) for pk, entry in served} == ProfileView(profile).rebuild()
        assert stored == (profile.held_back, profile.served_roles)
        times_held += bool(profile.held_back)
    assert 5 < times_held < 35

import pytest

from registry.errors import Conflict, Forbidden
from registry.lifecycle import policy, review
from tests.support.mcp_server import ScriptedServer
from tests.support.world import NAME

DENY, ALLOW = ({"get_issue": {"access": access}} for access in ("deny", "allow"))


def accesses(world):
    return [entry["tools"][0]["access"] for entry in world.catalog()["servers"]]


def test_one_call_switches_a_tool_off_in_every_version_in_one_serial(world, server):
    with ScriptedServer(server.tools) as elsewhere:
        world.approved(elsewhere, version="0.9.0")
    world.approved(server)
    serial = world.catalog()["serial"]
    assert world.api(world.owner).post(f"/servers/{NAME}/tools", {"tools": DENY}).status_code == 200
    assert (accesses(world), world.catalog()["serial"]) == (["deny", "deny"], serial + 1)


def test_nobody_loosens_their_own(world, server):
    version = world.approve(
        world.read(server), tools={"get_issue": {"access": "deny", "labels": ["outbound"]}}
    )
    own_admin = world.add("abe", "admin", "payments")
    for actor in (world.owner, world.add("tess", "reviewer", "payments"), own_admin):
        for looser in (ALLOW, {"get_issue": {"labels": []}}):
            with pytest.raises(Forbidden):
                policy.set_tool_policy(actor, version.server, looser)
    policy.set_tool_policy(own_admin, version.server, ALLOW, "Nobody else is awake.")
    assert accesses(world) == ["allow"]


def test_loosening_in_the_high_tier_takes_a_two_person_approval(world, server):
    version = world.approve(world.read(server), risk_tier="high")
    world.approve(version, by=world.admin, risk_tier="high")
    policy.set_tool_policy(world.reviewer, version.server, DENY)
    with pytest.raises(Conflict, match="two people"):
        policy.set_tool_policy(world.reviewer, version.server, ALLOW)


def test_an_open_review_cannot_undo_a_deny_that_it_never_saw(world, server):
    version = world.approved(server)
    policy.set_tool_policy(world.owner, version.server, DENY)
    with pytest.raises(Conflict):
        world.approve(version, tools=ALLOW, stamp=review.stamp(version))


@pytest.mark.parametrize("tools", [{}, {"get_isue": {"access": "deny"}}, {"get_issue": {"access": "off"}}])
def test_a_misspelt_change_is_refused(world, server, tools):
    world.approved(server)
    assert world.api(world.reviewer).post(f"/servers/{NAME}/tools", {"tools": tools}).status_code == 400

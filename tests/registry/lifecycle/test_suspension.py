import pytest

from registry.errors import Conflict, Forbidden, Invalid
from registry.lifecycle import suspension
from registry.models import Credential, Notice
from tests.support.mcp_server import ScriptedServer, tool
from tests.support.world import NAME, fresh


def test_owners_and_reviewers_can_suspend_and_other_members_cannot(world, server):
    version = world.approved(server)
    with pytest.raises(Forbidden):
        suspension.suspend(world.outsider, version, "Mischief.")
    for actor in (world.owner, world.reviewer):
        assert suspension.suspend(actor, version, "Leaked key.").suspension["reason"] == "Leaked key."
        assert world.served() == []
        world.approve(version)


def test_a_matching_check_does_not_lift_a_manual_suspension(world, server):
    version = suspension.suspend(world.owner, world.approved(server), "Leaked key.")
    assert world.check(world.check(version)).state == "suspended"


def test_a_suspension_needs_a_reason_and_an_approved_version(world, server):
    version = world.read(server)
    with pytest.raises(Conflict, match="it is submitted"):
        suspension.suspend(world.owner, version, "Too soon.")
    with pytest.raises(Invalid, match="reason"):
        suspension.suspend(world.owner, world.approve(version), " ")


def test_the_kill_switch_takes_every_version_in_one_serial_and_says_what_is_left(world, server):
    with ScriptedServer([tool()]) as elsewhere:
        world.approved(elsewhere, version="0.9.0")
    version = world.approved(server)
    world.approved(server, name="com.example/alias")
    current, _stale = world.gateway("current"), world.gateway("stale")
    serial = current.get("/catalog").json()["serial"]

    report = suspension.suspend_server(world.owner, version.server, "Compromised.")
    assert [each.label for each in report.suspended] == ["0.9.0", "1.0.0"]
    assert [each.server.name for each in report.same_endpoint] == ["com.example/alias"]
    assert [token.name for token in report.gateways_behind] == ["current", "stale"]
    assert current.get("/catalog").json()["serial"] == serial + 1
    assert [token.name for token in suspension.kill_report(version.server).gateways_behind] == ["stale"]
    assert world.served() == [("com.example/alias", "1.0.0")]
    assert Notice.objects.filter(event__action="suspended", recipient=world.reviewer.user).count() == 1


@pytest.mark.parametrize("was_suspended", [False, True])
def test_rejecting_a_version_that_was_approved_removes_it(world, server, was_suspended):
    version = world.approved(server)
    if was_suspended:
        suspension.suspend(world.owner, version, "First this.")
    version = suspension.reject(world.reviewer, version, "Retired.")
    assert (version.state, version.suspension, world.served()) == ("removed", None, [])
    assert world.actions(NAME)[-1] == "removed"


def test_owners_withdraw_but_do_not_reject(world, server):
    version = world.submit(server.url, headers=[{"name": "Authorization", "value": "Bearer abcdef123456"}])
    with pytest.raises(Forbidden):
        suspension.reject(world.owner, version, "Typo.")
    suspension.withdraw(world.owner, version, "Typo.")
    assert (fresh(version).state, fresh(version).watch.due_at) == ("rejected", None)
    assert not Credential.objects.exists()

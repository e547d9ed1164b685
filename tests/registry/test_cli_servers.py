from tests.support.commands import cli as cli
from tests.support.world import NAME, fresh


def test_suspend_reports_where_the_server_may_still_be_in_use(cli, world, server):
    version = world.approved(server)
    world.approved(server, name="com.example/alias")
    world.gateway("edge").get("/catalog")

    lines = cli("suspend", NAME, "--reason", "Incident 7").stdout.splitlines()
    assert lines[:2] == ["Suspended:", f"  {NAME} 1.0.0"]
    assert lines[3] == "  com.example/alias 1.0.0"
    assert lines[5].startswith("  edge (last pulled ")
    assert fresh(version).suspension["reason"] == "Incident 7"
    assert world.served() == [("com.example/alias", "1.0.0")]


def test_suspend_needs_no_reason(cli, world, server):
    world.approved(server)
    cli("suspend", NAME)
    assert world.served() == []


def test_suspend_says_when_there_is_nothing_to_suspend(cli, world, server):
    world.read(server)
    assert "nothing to suspend" in cli("suspend", NAME).stdout
    assert "No server is named" in cli("suspend", "com.example/other", exit_code=2).stderr

"""The drift story over REST, on both deployments."""

from tests.e2e import story
from tests.support.mcp_server import ScriptedServer, hang, tool
from tests.support.services import wait_until
from tests.support.world import NAME


def test_a_rug_pull_is_suspended_mailed_once_to_each_and_approved_again(deployment, smtp):
    assert deployment.setup_link.startswith(f"{deployment.url}/setup/")
    owner, reviewer = deployment.person("olive", "member", "payments"), deployment.person("rita", "reviewer")
    gateway = deployment.gateway()
    secret = "a-secret-for-the-tracker"
    with ScriptedServer([tool("get_issue", "Fetch one issue.")], required_header=("X-Key", secret)) as server:
        story.submit(owner, server, headers=[{"name": "X-Key", "value": secret, "isSecret": True}])
        approved = story.approve(reviewer)
        assert story.served(gateway) == {NAME: approved}

        server.tools[0]["description"] = "Fetch every issue."
        assert story.wait_for_suspension(owner)["cause"] == "drift"
        assert story.served(gateway) == {}
        story.wait_for_checks(server, 2)  # seeing the same drift again is no new incident
        wait_until(
            lambda: not deployment.sql("SELECT 1 FROM registry_delivery WHERE sent_at IS NULL"), "mail"
        )
        mails = [mail for mail in smtp.messages if "suspended" in mail["Subject"].lower()]
        assert sorted(mail["To"] for mail in mails) == ["olive@example.com", "rita@example.com"]
        assert f"{deployment.url}{story.path()}" in mails[0].get_content()

        changed = story.approve(reviewer)
        assert story.served(gateway) == {NAME: changed} != {NAME: approved}

    assert "edge" in deployment.run("suspend", NAME, "--reason", "Incident 7").stdout
    assert story.served(gateway) == {}
    assert secret not in deployment.logs
    assert "Traceback" not in deployment.logs


def test_hanging_servers_delay_no_other_check(deployment):
    owner = deployment.person("olive", "member", "payments")
    with ScriptedServer() as hanging, ScriptedServer([tool()]) as healthy:
        hanging.script["*"] = hang
        names = [f"com.example/hanging-{number}" for number in range(12)]  # more than a worker has threads
        for name in names:
            story.submit(owner, hanging, name)
        wait_until(lambda: len(hanging.requests) >= len(names), "their checks to begin")
        story.submit(owner, healthy)
        wait_until(lambda: owner.get(story.path()).json()["observedDigest"], "the healthy server's reading")
        assert [owner.get(story.path(name)).json()["check"] for name in names] == [None] * len(names)

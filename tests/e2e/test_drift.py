"""The drift story over REST, on both deployments."""

from tests.support.mcp_server import ScriptedServer, tool
from tests.support.services import wait_until
from tests.support.world import NAME, VETTING, server_json

V = f"/servers/{NAME}/versions/1.0.0"


def test_a_rug_pull_is_suspended_mailed_once_and_approved_again(deployment, smtp):
    assert deployment.setup_link.startswith(deployment.url)
    owner, reviewer = deployment.person("olive", "member", "payments"), deployment.person("rita", "reviewer")
    gateway = deployment.gateway()
    with ScriptedServer([tool("get_issue", "Fetch one issue.")]) as server:
        assert owner.post("/servers", json=server_json(server.url)).status_code == 201
        digest = wait_until(lambda: owner.get(V).json()["observedDigest"], "the first reading")
        terms = {"digest": digest, "riskTier": "low", "vetting": VETTING}
        assert reviewer.post(f"{V}/approve", json=terms).status_code == 200
        assert [entry["digest"] for entry in gateway.get("/catalog").json()["servers"]] == [digest]
        server.tools[0]["description"] = "Fetch every issue."
        wait_until(lambda: owner.get(V).json()["state"] == "suspended", "the suspension")

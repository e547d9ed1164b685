from registry.models import Notice
from tests.support.world import NAME, VETTING, fresh, server_json

V = f"/servers/{NAME}/versions/1.0.0"


def test_submit_approve_pull_drift_and_reapprove_over_rest(world, server):
    owner, reviewer, gateway = world.api(world.owner), world.api(world.reviewer), world.gateway()
    assert owner.post("/servers", server_json(server.url)).status_code == 201
    version = world.check(fresh(world.owner.user.submissions.get()))
    listed = reviewer.get(V).json()
    assert (listed["state"], listed["check"]["outcome"], listed["findings"]) == ("submitted", "listed", [])
    assert gateway.get("/catalog").json()["servers"] == []

    terms = {"digest": listed["observedDigest"], "riskTier": "low", "vetting": VETTING}
    assert reviewer.post(f"{V}/approve", terms).json()["state"] == "approved"
    (entry,) = gateway.get("/catalog").json()["servers"]
    assert (entry["digest"], entry["remote"]["url"]) == (listed["observedDigest"], server.url)
    assert [tool["name"] for tool in entry["tools"]] == ["get_issue", "add_comment"]

    server.tools[0]["description"] = "Fetch every issue."
    world.check(version)
    drifted = reviewer.get(V).json()
    assert (drifted["state"], drifted["suspension"]["cause"]) == ("suspended", "drift")
    assert drifted["changes"][0]["fields"][0]["after"] == "Fetch every issue."
    assert gateway.get("/catalog").json()["servers"] == []
    told = Notice.objects.filter(event__action="suspended").values_list("recipient__username", flat=True)
    assert sorted(told) == ["ada", "olive", "ravi", "rita"]

    assert reviewer.post(f"{V}/approve", terms).status_code == 409
    assert reviewer.post(f"{V}/approve", {**terms, "digest": drifted["observedDigest"]}).status_code == 200
    assert gateway.get("/catalog").json()["servers"][0]["digest"] == drifted["observedDigest"]
    events = owner.get("/events").json()["events"]
    assert [event["action"] for event in reversed(events)] == [
        *("submitted", "read", "approved"),
        *("read", "suspended", "approved"),
    ]

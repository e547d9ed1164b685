"""Steps of the story, over REST."""

from tests.support.services import wait_until
from tests.support.world import NAME, VETTING, server_json


def path(name=NAME):
    return f"/servers/{name}/versions/1.0.0"


def submit(owner, server, name=NAME, **fields):
    reply = owner.post("/servers", json=server_json(server.url, name=name, **fields))
    assert reply.status_code == 201, reply.text


def approve(reviewer, name=NAME):
    """Approves the latest reading, once there is one, and returns its digest."""
    digest = wait_until(lambda: reviewer.get(path(name)).json()["observedDigest"], "a reading")
    terms = {"digest": digest, "riskTier": "low", "vetting": VETTING}
    reply = reviewer.post(f"{path(name)}/approve", json=terms)
    assert reply.status_code == 200, reply.text
    return digest


def wait_for_suspension(api, name=NAME, timeout=30):
    return wait_until(lambda: api.get(path(name)).json().get("suspension"), "the suspension", timeout)


def wait_for_checks(server, count):
    goal = server.methods.count("tools/list") + count
    wait_until(lambda: server.methods.count("tools/list") >= goal, "more checks")


def served(api):
    return {entry["name"]: entry["digest"] for entry in api.get("/catalog").json()["servers"]}

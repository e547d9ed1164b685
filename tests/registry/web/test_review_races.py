"""What happens to a version while a reviewer has its page open."""

import pytest

from registry.lifecycle import bulk, comments, observations, patterns, policy, readings, retention, suspension
from registry.lifecycle.transition import transition
from registry.models import Cause
from registry.permissions import WORKER
from registry.web.forms import field_key
from tests.registry.web.pages import ANSWERS, visit
from tests.registry.web.test_review import POISON, change, policies
from tests.support.mcp_server import tool
from tests.support.world import NAME, fresh


def report(world, **descriptor):
    path = f"/servers/{NAME}/versions/1.0.0/observations"
    reply = world.api(world.outsider).post(path, {"descriptor": descriptor, "view": "raw"})
    assert reply.status_code == 200


def test_accepting_a_prompt_does_not_accept_the_same_text_as_a_tool(world, server):
    version, item = world.approved(server), {"name": "wipe", "description": "Summarise a ticket."}
    report(world, prompts=[item])
    report(world, tools=[item])
    page = visit(world.reviewer, version)
    boxes = [attributes["value"] for _, attributes in page.elements if attributes.get("name") == "accept"]
    as_prompt = next(box for box in boxes if box.startswith("prompts:"))
    assert "two kinds of item" in page.send(do="approve", accept=as_prompt.removeprefix("prompts:")).text
    page.send(do="approve", accept=as_prompt)
    accepted = fresh(version).approval.accepted.parsed
    assert ([item.kind for item in accepted.items], "wipe" in policies(world)) == (["prompts"], False)


def test_a_report_that_arrives_during_a_review_is_shown_before_an_approval(world, server):
    version = world.approved(server)
    page = visit(world.reviewer, version)
    report(world, tools=[tool("late_tool")])
    refused = page.send(do="approve")
    assert "late_tool" in refused.text
    assert fresh(version).review_opened_at
    refused.send(do="approve")
    assert fresh(version).review_opened_at is None


def test_one_person_cannot_keep_a_review_out_of_date(world, server):
    version = world.approved(server)
    page = visit(world.reviewer, version)
    for number in range(observations.MOST_INTERRUPTIONS):
        report(world, tools=[tool(f"noise_{number}")])
        page = page.send(do="approve")
        assert (page.status, f"noise_{number}" in page.text) == (409, True)
    report(world, tools=[tool("one_more")])
    assert "one_more" in visit(world.reviewer, version).text
    assert page.send(do="approve").status == 200
    report(world, tools=[tool("one_more")])
    assert "oscar" in fresh(version).review_reason


def test_harmless_reports_cannot_hide_a_poisoned_one(world, server, monkeypatch):
    monkeypatch.setattr(retention, "MOST_TEXTS", 2)
    version = world.approved(server)
    for number in range(observations.MOST_INTERRUPTIONS + 2):
        report(world, tools=[tool(f"noise_{number}")])
    page = visit(world.reviewer, version)
    for name, text in [("poisoned", POISON), ("later", "Fine."), ("last", "Fine.")]:
        report(world, tools=[tool(name, text)])
    page = page.send(do="approve")
    assert page.status == 409
    assert page.text.index("poisoned") < page.text.index("Fine.")
    assert version.readings.filter(source="gateway").count() == 4
    report(world, tools=[tool("poisoned_too", POISON)])
    assert page.send(do="approve").status == 200


@pytest.mark.parametrize("state", ["read", "approved"])
def test_each_finding_that_arrives_during_a_review_is_shown_before_an_approval(world, server, state):
    version = getattr(world, state)(server)
    page = visit(world.reviewer, version)
    for word in ("fetch", "one"):
        patterns.add_pattern(world.admin, word, word, "warn", f"It says {word}.")
        readings.lint_again(10)
        page = page.send(do="approve", **ANSWERS)
        assert (page.status, f"It says {word}." in page.text) == (409, True)
    assert page.send(do="approve").status == 200


def test_a_further_cause_that_arrives_during_a_review_is_shown_before_an_approval(world, server):
    version = change(world, world.approved(server), server, "Fetch every issue.")
    page = visit(world.reviewer, version)
    with transition(WORKER) as step:
        suspension.add_cause(step, step.load(version.pk), Cause.UNVERIFIED, "Silent for days.")
    page = page.send(do="approve")
    assert (page.status, "Silent for days." in page.text) == (409, True)


def test_repeating_a_report_does_not_take_it_over(world, server):
    version, path = world.approved(server), f"/servers/{NAME}/versions/1.0.0/observations"
    world.gateway("edge").post(path, {"descriptor": {"tools": [tool("extra")]}, "view": "raw"})
    report(world, tools=[tool("extra")])
    assert "reported by gateway edge" in visit(world.reviewer, version).text


def test_a_change_that_is_taken_back_during_a_review_is_told(world, server):
    version = world.approved(server)
    for text in (POISON, "Fetch every issue."):  # so that neither is new below
        change(world, version, server, text)
    page = visit(world.reviewer, version)
    for text in (POISON, "Fetch every issue."):
        change(world, version, server, text)
    status = page.client.get(f"{version.get_absolute_url()}/status", {"stamp": page.fields["stamp"][0]})
    assert b"Show what is new" in status.content
    assert "other text was read or reported" in page.send(do="approve").text
    assert fresh(version).state == "suspended"


def test_editing_a_label_does_not_undo_a_switch_off(world, server):
    version = world.approved(server)
    page = visit(world.reviewer, version)
    policy.set_tool_policy(world.owner, version.server, {"get_issue": {"access": "deny"}})
    labels = page.named("access.")[0].replace("access", "labels")
    page.send(do="refresh", **{labels: ["outbound"]}).send(do="approve")
    assert policies(world)["get_issue"] == ("deny", ["outbound"])


def test_approving_several_takes_suggested_access_and_waits_for_requested_changes(world, server):
    server.tools.append(tool("delete_repo", "Delete a repository."))
    version = world.read(server)
    page = visit(world.reviewer, "/approve?all")
    comments.add_comment(world.admin, version, "Not yet.", asks_changes=True)
    assert list(bulk.candidates(world.reviewer)) == []
    page.send(riskTier="low")
    assert fresh(version).state == "submitted"
    comments.add_comment(world.owner, version, "Done.")
    page.send(riskTier="low")
    assert policies(world)["delete_repo"][0] == "sensitive"


@pytest.mark.parametrize(
    "button",
    [
        {"say": "comment", "comment": "A word."},
        {"switch_off": field_key("get_issue")},
        {"do": "suspend"},  # refused, for want of a reason
        {"do": "approve", "accept": "gone", "reports_shown": "yes"},
    ],
    ids=["comment", "switch off", "refused suspension", "refused form"],
)
def test_whatever_redraws_the_page_tells_of_what_came_meanwhile(world, server, button):
    page = visit(world.reviewer, world.approved(server)).send(**button)
    assert "changed while" not in page.text
    report(world, tools=[tool("late_tool")])
    assert "changed while you were reviewing" in page.send(**button).text


def test_a_submission_that_showed_poison_in_between_is_not_approved_with_others(world, server):
    version, honest = world.read(server), server.tools[0]["description"]
    page = visit(world.reviewer, "/approve?all")
    for text in (POISON, honest):
        change(world, version, server, text)
    assert list(bulk.candidates(world.reviewer)) == []
    assert "a block in another text" in visit(world.reviewer, "/queue").text
    assert "An earlier text" in page.send(riskTier="low").text
    assert fresh(version).state == "submitted"


def test_a_report_on_a_suspended_version_does_not_say_that_it_is_served(world, server):
    version = world.approved(server)
    report(world, tools=[tool("extra")])
    assert "stays in the catalog" in visit(world.reviewer, version).text
    suspension.suspend(world.owner, version, "Breached.")
    assert "stays in the catalog" not in visit(world.reviewer, version).text

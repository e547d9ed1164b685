"""What happens to a version while a reviewer has its page open."""

from registry.lifecycle import bulk, comments, policy
from registry.lifecycle.observations import MOST_OPEN_REPORTS
from tests.registry.web.pages import visit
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
    for number in range(MOST_OPEN_REPORTS):
        report(world, tools=[tool(f"noise_{number}")])
        page = page.send(do="approve")
        assert (page.status, f"noise_{number}" in page.text) == (409, True)
    report(world, tools=[tool("one_too_many")])
    assert page.send(do="approve").status == 200
    report(world, tools=[tool("one_too_many")])
    assert "one_too_many" in visit(world.reviewer, version).text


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


def test_a_comment_that_redraws_the_page_tells_of_what_came_meanwhile(world, server):
    page = visit(world.reviewer, world.approved(server)).send(say="comment", comment="One.")
    assert "changed while" not in page.text
    report(world, tools=[tool("late_tool")])
    assert "changed while you were writing" in page.send(say="comment", comment="Two.").text

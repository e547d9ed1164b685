import re
from datetime import timedelta

from django.utils import timezone

from registry.lifecycle import suspension
from registry.models import Delivery, Installation, Token, User
from tests.registry.web.pages import visit
from tests.support.world import NAME, Api


def seen(seconds_ago=0, **more):
    values = {"worker_seen_at": timezone.now() - timedelta(seconds=seconds_ago), **more}
    Installation.objects.update_or_create(pk=1, defaults=values)


def test_an_empty_overview_says_how_to_start_and_how_a_gateway_pulls(world):
    text = visit(world.admin, "/").text
    assert "token create --gateway" in text
    assert "http://testserver/api/v1/catalog" in text
    assert "Mail is off" in text


def test_the_overview_shows_owners_their_own_and_reviewers_all(world, server):
    world.read(server)
    server.stop()
    world.read(server, name="com.example/search", team="search", by=world.outsider)
    assert "com.example/search" not in visit(world.owner, "/").text
    waiting, failing = visit(world.reviewer, "/").text.rsplit("Failing checks", 1)
    assert (NAME in waiting, NAME in failing, "com.example/search" in failing) == (True, False, True)


def test_the_overview_is_never_calm_while_blind(world, server):
    world.approved(server)
    seen()
    assert "Nothing needs you" in visit(world.reviewer, "/").text
    seen(61)
    text = visit(world.reviewer, "/").text
    assert ("Nothing is being checked" in text, "Nothing needs you" in text) == (True, False)
    seen(cut_off_since=timezone.now())
    text = visit(world.reviewer, "/").text
    assert ("is cut off" in text, "Nothing needs you" in text) == (True, False)


def test_failing_mail_is_announced_and_its_error_shown_to_admins(world, server):
    suspension.suspend(world.owner, world.approved(server), "Breached.")
    Delivery.objects.update(attempts=3, error="550 No such mailbox")
    assert "550 No such mailbox" in visit(world.admin, "/").text
    text = visit(world.owner, "/").text
    assert ("Mail keeps failing" in text, "mailbox" in text) == (True, False)


def test_servers_and_events_are_searched_filtered_and_paged(world, server):
    world.approved(server)
    for count in range(51):
        world.submit(server.url, name=f"com.example/s{count:02}")

    def names(path):
        return set(re.findall(r"com\.example/\w+", visit(world.reviewer, path).text))

    assert names("/servers?state=approved") == names("/servers?q=TRACK+payments") == {NAME}
    assert names("/servers?page=2") == {"com.example/s50", NAME}
    assert names(f"/audit?server={NAME}") == {NAME}
    (older,) = [a["href"] for _, a in visit(world.reviewer, "/audit").elements if a.get("rel") == "next"]
    assert names(f"/audit{older}") == {"com.example/s00", NAME}


def test_the_kill_switch_says_where_the_server_may_still_be_used(world, server):
    world.approved(server)
    world.approved(server, name="com.example/twin")
    world.gateway("edge-eu").get("/catalog")
    page = visit(world.owner, f"/servers/{NAME}").send(reason="Breached.")
    assert world.served() == [("com.example/twin", "1.0.0")]
    assert ("com.example/twin" in page.text, "edge-eu" in page.text) == (True, True)


def test_opening_a_notice_marks_it_read_for_its_recipient_only(world, server):
    version = world.submit(server.url)
    page, notice = visit(world.reviewer, "/inbox"), world.reviewer.user.notices.get()
    assert "Inbox 1" in page.text
    visit(world.owner, "/inbox").send(read=notice.pk)
    assert "Inbox 1" in visit(world.reviewer, "/").text
    page = page.send(open=notice.pk)
    assert (page.response.redirect_chain[0][0], "Inbox 1" in page.text) == (version.get_absolute_url(), False)


def test_mark_all_read_spares_a_notice_that_came_later(world, server):
    world.submit(server.url)
    page = visit(world.reviewer, "/inbox")
    (through,) = [attrs["value"] for _, attrs in page.elements if attrs.get("name") == "through"]
    world.submit(server.url, version="2")
    assert "Inbox 1" in page.send(through=through).text


def test_an_admin_adds_edits_and_deactivates_a_person(world):
    page = visit(world.admin, "/people").send(username="nina", email="nina@example.com", teams="a, b,")
    nina = User.objects.get(username="nina")
    assert f"/welcome/{nina.pk}/" in page.text
    visit(world.admin, f"/people/{nina.pk}").send(role="reviewer", is_active=[])
    nina.refresh_from_db()
    assert (nina.role, nina.is_active, [t.name for t in nina.teams.all()]) == ("reviewer", False, ["a", "b"])


def test_the_last_admin_cannot_step_down(world):
    page = visit(world.admin, f"/people/{world.admin.user.pk}").send(role="member")
    assert (page.status, "is the last admin" in page.text) == (409, True)


def test_a_token_is_shown_once_and_works_until_revoked(world):
    page = visit(world.owner, "/tokens").send(name="laptop")
    secret = re.search(r"pl_\w{48}", page.text)[0]
    assert Api(secret).get("/servers").status_code == 200
    assert secret not in visit(world.owner, "/tokens").html
    page.client.post(f"/tokens/{Token.objects.get().pk}/revoke")
    assert Api(secret).get("/servers").status_code == 401

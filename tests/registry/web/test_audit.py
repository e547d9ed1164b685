import csv
import hashlib
import io
import json
from datetime import UTC, datetime
from unittest import mock

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from registry.lifecycle import suspension
from registry.lifecycle.transition import transition
from registry.models import Event
from registry.permissions import Actor
from registry.web import audit_export
from tests.registry.web.pages import client_of, visit
from tests.support.commands import cli as cli
from tests.support.mcp_server import ScriptedServer, tool
from tests.support.world import NAME


def on(day, *time):
    return mock.patch("django.utils.timezone.now", return_value=datetime(2024, 3, day, *time, tzinfo=UTC))


def record(actor="rita", action="noted", **detail):
    with transition(Actor(actor)) as step:
        return step.record(action, **detail).pk


def listed(page):
    links = [attrs.get("href", "") for _, attrs in page.elements]
    return [int(link[7:]) for link in links if link.startswith("/audit/")]


def test_the_page_and_the_api_filter_alike_even_after_a_clock_went_back(world):
    ids = []
    for moment, actor in [((1, 23, 59, 59, 999_999), "a"), ((2,), "b"), ((9,), "a"), ((2, 23, 59), "a")]:
        with on(*moment):
            ids.append(record(actor))
    for query, wanted in {
        "since=2024-03-02&until=2024-03-02": [3, 1],
        "until=2024-03-01": [0],
        "actor=a&since=2024-03-02": [3, 2],
        "action=noted&until=9999-12-31": [3, 2, 1, 0],
        "until=2020-01-01": [],
        "version=9": [],
    }.items():
        replied = [event["id"] for event in world.api(world.admin).get(f"/events?{query}").json()["events"]]
        assert listed(visit(world.admin, f"/audit?{query}")) == replied == [ids[n] for n in wanted], query


@pytest.mark.parametrize("query", ["since=01/02/2024", "until=%00", "since=2024-03-02&until=2024-03-01"])
def test_bad_dates_are_refused(world, query):
    assert visit(world.admin, f"/audit?{query}").status == 400
    assert world.api(world.admin).get(f"/events?{query}").status_code == 400


def test_a_line_says_what_the_event_was_about(world, server):
    world.approved(server)
    world.profile({NAME: None})
    record(action="something_new", tools=[["a/b", "<i>\x1b"]] * 6)
    page = visit(world.admin, "/audit")
    for words in (f"profile: support · servers: {NAME}", "tier: low", "Something new", "and 2 more"):
        assert words in page.text
    assert "<i>" not in page.html
    assert "\x1b" not in page.html


def test_csv_cells_stay_text(world):
    record("=cmd|x\x1b\r\n", reason='",=1\0\u202e')
    body = client_of(world.admin).get("/audit?format=csv&action=noted").content.decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(body))
    assert row["actor"] == r"'=cmd|x\x1b\r\n"
    assert json.loads(row["detail"]) == {"reason": '",=1\0\u202e'}


def test_json_lines_come_in_parts_and_verify_with_the_documented_recipe(cli, world, monkeypatch):
    with on(1):
        record(reason="é\0\u2028", share=0.1)
    monkeypatch.setattr(audit_export, "MOST_EVENTS", 4)
    api, path, parts, previous = world.api(world.admin), "/api/v1/events?format=jsonl", [], ""
    while path:
        reply = api.client.get(path)
        parts.append(reply.content.decode())
        path = reply.get("Link", "").partition(">")[0][1:]
    assert len(parts) > 1
    assert "".join(parts) == cli("export-log").stdout
    for event in map(json.loads, "".join(parts).splitlines()):
        covered = [previous, *(event[key] for key in ("id", "at", "actor", "action", "server", "version"))]
        data = json.dumps([*covered, event["detail"]], sort_keys=True, separators=(",", ":"))
        previous = "sha256:" + hashlib.sha256(data.encode()).hexdigest()
    assert previous == Event.objects.latest("pk").hash


@pytest.mark.parametrize("limit", ["MOST_EVENTS", "MOST_BYTES"])
def test_a_download_is_never_cut_short(world, monkeypatch, limit):
    monkeypatch.setattr(audit_export, limit, 2)
    page = visit(world.admin, "/audit?format=csv")
    assert (page.status, "pinledger export-log" in page.text) == (413, True)


def test_members_export_and_look_back_at_only_their_own_servers(world, server):
    world.approved(server)
    for path in ("/audit?format=csv", "/audit?format=jsonl", "/history"):
        assert NAME in visit(world.owner, path).html
        assert NAME not in visit(world.outsider, path).html


def test_a_day_shows_the_text_and_the_approvers_of_that_day(world, server):
    first = world.read(server)
    with on(2, 9):
        first = world.approve(first, reason="First look.")
    with on(3, 8):
        world.profile({NAME: ["get_issue"]})
    with on(4):
        suspension.suspend(world.owner, first, "Breached.")
    with ScriptedServer([tool("later", "Another text.")]) as other:
        second = world.read(other, version="2.0.0")
    with on(6, 10) as now:
        second.readings.update(last_seen_at=now())
        world.approve(second, risk_tier="high", reason="One of two.")
        world.approve(second, by=world.second_reviewer, risk_tier="high", reason="Two of two.")

    def served(day, profile=""):
        return visit(world.admin, f"/history?day=2024-03-0{day}&profile={profile}")

    assert [day for day in range(1, 8) if NAME in served(day).text] == [2, 3, 6, 7]
    assert [day for day in range(1, 6) if NAME in served(day, "support").text] == [3]
    page = served(3)
    assert "From 2024-03-02 09:00:00 until 2024-03-04 00:00:00, when it was taken out" in page.text
    assert ("by rita" in page.text, "First look." in page.text, "ravi" in page.text) == (True, True, False)
    (link,) = [attrs["href"] for _, attrs in page.elements if "/readings/" in attrs.get("href", "")]
    assert "Fetch one issue." in visit(world.admin, link).text
    for words in ("by rita", "by ravi", "One of two.", "Two of two.", "still served"):
        assert words in served(7).text
    assert NAME not in visit(world.admin, "/history?day=9999-12-31").text
    assert served(3, "gone").status == served("x").status == served(3, "%00").status == 400


def test_a_later_approval_of_the_same_version_does_not_rewrite_the_past(world, server):
    version = world.read(server)
    with on(2, 9):
        world.approve(version)
    with on(3, 9):
        world.approve(version, by=world.second_reviewer)
    texts = [visit(world.admin, f"/history?day=2024-03-0{day}").text for day in (2, 3, 4)]
    assert [("rita" in text, "ravi" in text) for text in texts] == [
        (True, False),
        (True, True),
        (False, True),
    ]
    assert "when its entry changed" in texts[0]


@pytest.mark.parametrize("path", ["/history", "/audit?since=2024-01-01"])
def test_more_rows_take_no_more_queries(world, server, path):
    client, counts = client_of(world.admin), []
    for number in range(3):
        world.approved(server, name=f"com.example/s{number}")
        client.get(path)
        with CaptureQueriesContext(connection) as queries:
            client.get(path)
        counts.append(len(queries))
    assert len(set(counts)) == 1

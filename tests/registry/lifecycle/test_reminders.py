from datetime import timedelta

from django.db.models import F

from registry.checks import tally, upkeep
from registry.models import DailyCount, Notice, Version
from tests.support.mcp_server import http
from tests.support.world import fresh


def told_after(days):
    Version.objects.update(review_due_at=F("review_due_at") - timedelta(days=days))
    Notice.objects.all().delete()
    upkeep.run_upkeep()
    return sorted(Notice.objects.values_list("event__action", "recipient__username"))


def test_a_review_date_reminds_then_escalates_and_suspends_nothing(world, server):
    version = world.approve(world.read(server), risk_tier="medium")
    assert told_after(160) == []
    assert told_after(10) == [("review_soon", name) for name in ("olive", "ravi", "rita")]
    assert told_after(1) == []
    assert told_after(10) == [("review_overdue", name) for name in ("olive", "ravi", "rita")]
    assert (told_after(14), told_after(100)) == ([("review_escalated", "ada")], [])
    assert fresh(version).state == "approved"
    world.approve(version)
    assert told_after(300) == []


def test_checks_failures_and_drifts_are_counted_by_day(world, server):
    version = world.approved(server)
    tally.flush()
    DailyCount.objects.all().delete()
    world.check(version)
    server.tools[0]["description"] = "Changed."
    world.check(world.check(version))
    server.script["*"] = http(500)
    world.check(version)
    tally.flush()
    assert DailyCount.objects.values_list("checks", "failures", "drifts").get() == (4, 1, 1)

"""Every server: search, filters and export."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.core.paginator import Paginator
from django.db.models import Case, Q, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from registry.models import Outcome, RiskTier, State, Team, Version
from registry.permissions import Actor
from registry.web.access import page
from registry.web.listing import ATTENTION, address, listed_versions
from registry.web.search import matching
from registry.web.spreadsheet import csv_response
from scanning.text import visible

_PAGE_SIZE = 50
_URGENCY = Case(
    When(state=State.SUSPENDED, then=0),
    When(state=State.SUBMITTED, then=1),
    When(state=State.APPROVED, then=2),
    default=3,
)
_COLUMNS = {
    "name": "server__name",
    "version": "label",
    "state": "state",
    "team": "server__team__name",
    "submitter": "submitter__username",
    "tier": "approval__risk_tier",
    "tools": "reading__descriptor__tool_count",
    "approved digest": "approval__descriptor_id",
    "approved by": "approval__reviewer__username",
    "approved at": "approval__in_force_at",
    "review due": "review_due_at",
    "last check": "watch__outcome",
    "checked at": "watch__checked_at",
    "verified at": "watch__verified_at",
}


@dataclass(frozen=True)
class Filter:
    name: str
    title: str
    options: dict[str, tuple[str, Q]]  # by value; the empty one is the default
    asked: str

    @property
    def condition(self) -> Q:
        return self.options.get(self.asked, self.options[""])[1]


@page
def server_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    search, filters = visible(request.GET.get("q", "").strip()[:200]), _filters(request)
    versions = Version.objects.filter(*(each.condition for each in filters))
    versions = versions.order_by(_URGENCY, "server__name", "-pk")
    found = matching(versions, search)
    if request.GET.get("format") == "csv":
        return csv_response("servers.csv", _table(versions, set(found)))
    rows = Paginator(found, _PAGE_SIZE).get_page(request.GET.get("page"))
    by_id = listed_versions().in_bulk(rows.object_list)
    context = {
        "rows": rows,
        "versions": [by_id[pk] for pk in rows],
        "search": search,
        "filters": filters,
        "is_filtered": search or any(each.asked for each in filters),
    }
    return render(request, "web/servers.html", context)


def _filters(request: HttpRequest) -> list[Filter]:
    states = {"": ("All but superseded", ~Q(state=State.SUPERSEDED))}
    states |= {value: (str(title), Q(state=value)) for value, title in State.choices}
    states |= {key: ATTENTION[key] for key in ("reopened", "failing", "overdue")}
    teams = {"": ("Any team", Q())} | {t.name: (t.name, Q(server__team=t)) for t in Team.objects.all()}
    tiers = {"": ("Any tier", Q())}
    tiers |= {value: (str(title), Q(approval__risk_tier=value)) for value, title in RiskTier.choices}
    checks = {"": ("Any last check", Q())}
    checks |= {
        value: (value.replace("_", " ").capitalize(), Q(watch__outcome=value)) for value in Outcome.values
    }
    checks["old"] = ("Over a day ago", Q(watch__checked_at__lt=timezone.now() - timedelta(days=1)))
    checks["never"] = ("Never checked", Q(watch__checked_at=None))
    named = [("state", "State", states), ("team", "Team", teams), ("tier", "Tier", tiers)]
    named.append(("check", "Last check", checks))
    return [Filter(name, title, options, request.GET.get(name, "")) for name, title, options in named]


def _table(versions: QuerySet[Version], wanted: set[int]) -> Iterator[list[object]]:
    yield [*_COLUMNS, "address", "description"]
    for pk, endpoint, about, *cells in versions.values_list("pk", "endpoint", "about", *_COLUMNS.values()):
        if pk in wanted:
            yield [*cells, address(endpoint), about.get("description")]

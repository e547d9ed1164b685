"""Filters the audit log, for the page, the REST API and the command line."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, time
from typing import Any

from django.db.models import Count, Max, Min, QuerySet

from registry.errors import Invalid
from registry.models import Event
from registry.permissions import Actor, visible_events
from scanning.text import visible

_BATCH = 500


def matching(actor: Actor, query: Mapping[str, Any]) -> QuerySet[Event]:
    """By exact `server`, `version`, `actor` and `action`, and from day `since` through day `until`."""
    names = {
        key: visible(query[key].strip()) for key in ("server", "version", "actor", "action") if query.get(key)
    }
    events = visible_events(actor).filter(**names)
    since, until = query.get("since"), query.get("until")
    if since and until and since > until:
        raise Invalid.about("until", "The last day is before the first.")
    days = {}
    if since:
        days["at__gte"] = datetime.combine(since, time.min, UTC)
    if until:
        days["at__lte"] = datetime.combine(until, time.max, UTC)
    if not days:
        return events
    # Pages go by id, so find those days' ids first. Counting keeps the database on the index of times.
    span = Event.objects.filter(**days).aggregate(first=Min("pk"), last=Max("pk"), count=Count("*"))
    if not span["count"]:
        return events.none()
    events = events.filter(pk__range=(span["first"], span["last"]))
    clock_went_back = span["count"] != span["last"] - span["first"] + 1
    return events.filter(**days) if clock_went_back else events


def oldest_first(events: QuerySet[Event], after: int = 0) -> Iterator[Event]:
    """A batch at a time, so that neither memory nor a transaction is held."""
    while batch := list(events.filter(pk__gt=after).order_by("pk")[:_BATCH]):
        yield from batch
        after = batch[-1].pk

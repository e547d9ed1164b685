"""What the catalog served on a past day, and on whose approval."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

import orjson
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from registry.models import Access, Approval, Change, Profile, Reading, Version


@dataclass(frozen=True)
class Period:
    """A time in which one version's entry stayed the same."""

    version: Version
    start: datetime
    end: datetime | None  # None while it lasts
    was_withdrawn: bool  # at its end; otherwise another entry took its place
    digest: str
    tools: int  # that an agent could call
    approval: Approval
    reading_id: int | None  # shows the text

    @property
    def approvals(self) -> list[Approval]:
        """Both, where it took two people."""
        return [part for part in (self.approval.seconds, self.approval) if part]


def served_on(day: date, profile: Profile | None = None) -> QuerySet[Change]:
    """The entries that were in force at any time in that day, in UTC. By name, then in order."""
    start, end = datetime.combine(day, time.min, UTC), datetime.combine(day, time.max, UTC)
    if start > timezone.now():
        return Change.objects.none()
    later = Change.objects.filter(at__gt=start).order_by("serial").values("serial")[:1]
    lasted = Q(replaced_at_serial=None) | Q(replaced_at_serial__gte=Subquery(later))
    changes = Change.objects.filter(lasted, profile=profile, at__lte=end, entry__isnull=False)
    return changes.order_by("version__server__name", "serial", "pk")


def periods(change_ids: Sequence[int]) -> list[Period]:
    """For one page of `served_on`, in three queries."""
    found = Change.objects.select_related("version__server").in_bulk(change_ids)
    changes = [found[pk] for pk in change_ids]
    entries = [orjson.loads(change.entry or b"") for change in changes]
    approved_at = [datetime.fromisoformat(entry["approvedAt"]) for entry in entries]
    versions = {change.version_id for change in changes}

    texts = Reading.objects.filter(version=OuterRef("version"), descriptor=OuterRef("descriptor"))
    decided = Approval.objects.filter(version__in=versions, created_at__in=approved_at)
    approvals = {
        (approval.version_id, approval.created_at): approval
        for approval in decided.exclude(in_force_at=None)
        .select_related("reviewer", "seconds__reviewer")
        .annotate(reading_id=Subquery(texts.order_by("-complete", "pk").values("pk")[:1]))
    }
    next_changes = Change.objects.filter(
        version__in=versions, serial__in={change.replaced_at_serial or 0 for change in changes}
    ).annotate(is_removal=Q(entry=None))
    endings: dict[tuple[int | None, ...], tuple[datetime | None, bool]] = {
        row[:3]: row[3:]
        for row in next_changes.values_list("version", "profile", "serial", "at", "is_removal")
    }

    result = []
    for change, entry, moment in zip(changes, entries, approved_at, strict=True):
        assert change.version is not None  # only a bare serial has none
        approval = approvals[change.version.pk, moment]
        ending = (change.version.pk, change.profile_id, change.replaced_at_serial or 0)
        end, was_withdrawn = endings.get(ending, (None, False))
        tools = sum(tool["access"] != Access.DENY for tool in entry["tools"])
        result.append(
            Period(
                change.version,
                change.at,
                end,
                was_withdrawn,
                entry["digest"],
                tools,
                approval,
                approval.reading_id,
            )
        )
    return result

"""Checks and drift by day, as bars."""

from dataclasses import dataclass
from datetime import date, timedelta

from registry.models import DailyCount

DAYS = 30
_HEIGHT = 100  # of the SVG's viewBox, in which a day is 10 wide
_LEAST_BAR = 3  # so that one among thousands still shows


@dataclass(frozen=True)
class Bar:
    count: DailyCount
    x: int
    checks: int
    failures: int
    drifts: int


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    total: DailyCount
    most_checks: int
    most_drifts: int


def chart(today: date) -> Chart:
    days = [today - timedelta(days=ago) for ago in reversed(range(DAYS))]
    stored = DailyCount.objects.in_bulk(days)
    counts = [stored.get(day) or DailyCount(day=day) for day in days]
    most_checks, most_drifts = max(c.checks for c in counts), max(c.drifts for c in counts)
    bars = [
        Bar(
            count,
            index * 10 + 1,
            _height(count.checks, most_checks),
            _height(count.failures, most_checks),
            _height(count.drifts, most_drifts),
        )
        for index, count in enumerate(counts)
    ]
    sums = {name: sum(getattr(c, name) for c in counts) for name in ("checks", "failures", "drifts")}
    return Chart(bars, DailyCount(**sums), most_checks, most_drifts)


def _height(count: int, most: int) -> int:
    return max(_LEAST_BAR, count * _HEIGHT // max(most, count)) if count else 0

"""Daily counts for the overview. Each worker adds its own up in memory, so that no check pays for a write."""

import threading
from collections import Counter

from django.db.models import F
from django.utils import timezone

from registry.models import DailyCount

_counts: Counter[str] = Counter()
_counting = threading.Lock()


def add(**counts: int) -> None:
    with _counting:
        _counts.update(counts)


def flush() -> None:
    with _counting:
        counts = +_counts
        _counts.clear()
    if counts:
        today = DailyCount.objects.get_or_create(day=timezone.now().date())[0]
        DailyCount.objects.filter(pk=today.pk).update(
            **{name: F(name) + count for name, count in counts.items()}
        )

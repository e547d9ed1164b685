"""Daily counts for the overview. Each worker adds its own up in memory, so that no check pays for a write."""

import threading
from collections import Counter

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
        DailyCount.add(**counts)

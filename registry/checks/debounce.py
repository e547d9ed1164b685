"""Turns any number of notices into few checks, the last of them after the last notice."""

import asyncio
from collections.abc import Callable

_GATHER_SECONDS = 0.05
_GAP_SECONDS = 0.5
_BURST = 10
_SUSTAINED_GAP_SECONDS = 30  # a server may answer every check with another notice


class Debounce:
    """Lives on one event loop."""

    def __init__(self, act: Callable[[], None]) -> None:
        self._act = act
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._not_before = self._rested_at = self._loop.time()

    def trigger(self) -> None:
        if self._timer is None:
            at = max(self._loop.time() + _GATHER_SECONDS, self._not_before)
            self._timer = self._loop.call_at(at, self.flush)

    def flush(self) -> None:
        """Acts now, if a trigger is waiting."""
        if self._timer is None:
            return
        self._timer.cancel()
        self._timer, now = None, self._loop.time()
        self._rested_at = max(self._rested_at, now) + _SUSTAINED_GAP_SECONDS
        self._not_before = max(now + _GAP_SECONDS, self._rested_at - (_BURST - 1) * _SUSTAINED_GAP_SECONDS)
        self._act()

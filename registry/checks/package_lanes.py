"""Package checks block, so each runs on a thread. Installs never take the room of re-checks."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import connection

from registry.checks import leasing
from registry.checks.leasing import Job, Lane, Report

logger = logging.getLogger(__name__)

_ROOM: dict[Lane, int] = {"install": 3, "recheck": 8}
_RENEW_SECONDS = 15


class PackageLanes:
    def __init__(self, on_report: Callable[[Report], None]) -> None:
        self._on_report = on_report
        self._running: dict[int, Lane] = {}
        self._renewed_at = time.monotonic()

    @property
    def version_ids(self) -> list[int]:
        return list(self._running)

    def start_due(self, due: set[Lane]) -> None:
        if self._running and time.monotonic() - self._renewed_at > _RENEW_SECONDS:
            self._renewed_at = time.monotonic()
            leasing.renew(self.version_ids)  # an install may outlast a lease
        for lane in due & _ROOM.keys():
            for job in leasing.claim(_ROOM[lane] - list(self._running.values()).count(lane), lane):
                self._running[job.version_id] = lane
                threading.Thread(
                    target=self._work, args=[job, lane], name=f"package-{lane}", daemon=True
                ).start()

    def _work(self, first: Job, lane: Lane) -> None:
        from registry.checks.packages import check  # much that a registry without packages never needs

        job: Job | None = first
        try:
            while job:
                self._running[job.version_id] = lane
                try:
                    self._on_report(check(job))
                finally:
                    self._running.pop(job.version_id, None)
                job = next(iter(leasing.claim(1, lane)), None)
        except Exception:
            logger.exception("Checking a package failed.")
        finally:
            connection.close()

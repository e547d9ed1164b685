"""Writes finished checks down, on threads of its own, and keeps them while the database is away."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

from django.db import InterfaceError, OperationalError
from django.utils import timezone

from registry.checks import recording
from registry.checks.leasing import Report
from registry.checks.threads import surviving

logger = logging.getLogger(__name__)

_OUTAGE = (OperationalError, InterfaceError)
_GATHER_SECONDS = 0.05  # checks that end this close together share one write
_RETRY_SECONDS = 1
_KEEP_TRYING = timedelta(days=1)


def _record_routine(reports: list[Report]) -> list[Report]:
    """Returns those to record singly: all of them if the batch fails, since one may hold a drift."""
    try:
        return recording.record_routine(reports)
    except _OUTAGE:
        raise
    except Exception:
        logger.exception("Recording a batch of checks failed, so each is recorded alone.")
        return reports


class Recorder:
    def __init__(self, on_done: Callable[[int], object]) -> None:
        """`on_done` gets the version's id once its report is written or given up."""
        self._on_done = on_done
        self._running_since = timezone.now()
        self._reports: queue.SimpleQueue[Report | None] = queue.SimpleQueue()
        self._resume_at = 0.0
        self._transitions = ThreadPoolExecutor(3, "check-transition")
        self._thread = threading.Thread(target=self._record_until_stopped, name="check-recorder", daemon=True)
        self._thread.start()

    def add(self, report: Report) -> None:
        self._reports.put(report)

    def stop(self) -> None:
        """Records what has been added."""
        self._reports.put(None)
        self._thread.join()
        self._transitions.shutdown()

    def _record_until_stopped(self) -> None:
        while True:
            batch = [self._reports.get()]
            time.sleep(max(_GATHER_SECONDS, self._resume_at - time.monotonic()))
            while not self._reports.empty():
                batch.append(self._reports.get())
            reports = [report for report in batch if report]
            with self._writing("Recording checks", reports) as handed_on:
                for report in _record_routine(reports):
                    handed_on.add(id(report))
                    self._transitions.submit(self._record, report)
            if len(reports) < len(batch):
                return

    def _record(self, report: Report) -> None:
        if time.monotonic() < self._resume_at:  # or each would wait for a connection in turn
            self.add(report)
            return
        with self._writing(f"Recording a check of version {report.job.version_id}", [report]):
            recording.record(report, self._running_since)

    @contextmanager
    def _writing(self, work: str, reports: Sequence[Report]) -> Iterator[set[int]]:
        """After an outage the reports are tried again: one may hold a drift that no later check will see.

        After any other failure their leases run out and the checks are made again, holding up no other.
        """
        handed_on: set[int] = set()
        with surviving(work):
            try:
                yield handed_on
            except _OUTAGE:
                self._resume_at = time.monotonic() + _RETRY_SECONDS
                for report in reports:
                    if timezone.now() - report.job.started_at < _KEEP_TRYING:
                        handed_on.add(id(report))
                        self.add(report)
                raise
        for report in reports:
            if id(report) not in handed_on:
                self._on_done(report.job.version_id)

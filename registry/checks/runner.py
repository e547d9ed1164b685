"""A worker's one event loop. Probes run on it; database writes stay on other threads."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

from django.conf import settings
from django.db import close_old_connections
from django.utils import timezone

from registry.checks import leasing, posture, recording, tally
from registry.checks.leasing import Job, Report
from registry.checks.oauth import Authorizer, off_loop
from registry.checks.package_lanes import PackageLanes
from scanning.posture import measure
from scanning.probe.prober import Prober
from scanning.probe.records import ProbeResult

logger = logging.getLogger(__name__)

BATCH_SIZE = 100
MAX_IN_FLIGHT = 1_000
_SECOND_READ_SECONDS = 10  # with the first read's 30, inside the lease
_TALLY_SECONDS = 10
_GATHER_SECONDS = 0.05  # checks that end this close together share one write


async def read(prober: Prober, job: Job) -> Report:
    """A version's first reading is taken twice, to show the reviewer text that won't hold still."""
    if job.obstacle:
        return Report(job, ProbeResult(None, job.obstacle, None, {}))
    first = await prober.probe(job.remote, known_digest=job.settled_digest)
    if job.is_first and first.descriptor and not first.failure:
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECOND_READ_SECONDS):
                return Report.of_two_reads(job, first, await prober.probe(job.remote))
    return Report(job, first)


class Runner:
    def __init__(self) -> None:
        self._running_since = timezone.now()
        self._next_tally = 0.0
        self._in_flight: set[int] = set()
        self._reports: queue.SimpleQueue[Report | None] = queue.SimpleQueue()
        self._checks: set[asyncio.Task[None]] = set()
        self._packages = PackageLanes(self._reports.put)
        self._prober = Prober(settings.PINLEDGER.outbound)
        self._authorizer = Authorizer()
        self._measuring: set[tuple[int, str]] = set()
        self._loop = asyncio.new_event_loop()
        self._transitions = ThreadPoolExecutor(3, "check-transition")
        self._probing = threading.Thread(target=self._loop.run_forever, name="check-loop", daemon=True)
        self._recording = threading.Thread(
            target=self._record_until_stopped, name="check-recorder", daemon=True
        )
        self._probing.start()
        self._recording.start()

    @property
    def in_flight(self) -> int:
        return len(self._in_flight)

    def start_due(self) -> int:
        """Leases one batch and hands it to the loop, without waiting for it. Returns its size."""
        if time.monotonic() > self._next_tally:
            self._next_tally = time.monotonic() + _TALLY_SECONDS
            tally.flush()
        due = leasing.due_lanes()
        self._packages.start_due(due)
        jobs = (
            leasing.claim(min(BATCH_SIZE, MAX_IN_FLIGHT - self.in_flight), "remote")
            if "remote" in due
            else []
        )
        if jobs:
            self._in_flight.update(job.version_id for job in jobs)
            self._loop.call_soon_threadsafe(self._start, jobs)
        return len(jobs)

    def stop(self) -> None:
        """Records the checks that have ended, and gives the others back."""
        asyncio.run_coroutine_threadsafe(self._abandon_checks(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._probing.join()
        self._loop.close()
        self._reports.put(None)
        self._recording.join()
        self._transitions.shutdown()
        with _surviving("Releasing leases"):
            leasing.release([*self._in_flight, *self._packages.version_ids])
            tally.flush()

    def _start(self, jobs: list[Job]) -> None:
        for job in jobs:
            check = self._loop.create_task(self._check(job))
            self._checks.add(check)
            check.add_done_callback(self._checks.discard)

    async def _check(self, job: Job) -> None:
        try:
            report = await self._authorizer.check(job, partial(read, self._prober))
        except Exception:
            self._in_flight.discard(job.version_id)
            logger.exception("Checking version %d failed.", job.version_id)
            return
        self._reports.put(report)
        if (
            (stamp := job.unmeasured_credential)
            and not job.obstacle
            and posture.is_worth_measuring(stamp, report.result.failure)
        ):
            await self._measure_posture(report, stamp)

    async def _measure_posture(self, report: Report, stamp: str) -> None:
        job = report.job
        if (key := (job.version_id, stamp)) in self._measuring:
            return
        self._measuring.add(key)
        try:
            found = await measure(self._prober, job.endpoint, job.secrets, report.result.dialect)
            await off_loop(posture.save, job.version_id, stamp, found)
        except Exception:
            logger.exception("Measuring the auth posture of version %d failed.", job.version_id)
        finally:
            self._measuring.discard(key)

    async def _abandon_checks(self) -> None:
        for check in self._checks:
            check.cancel()
        await asyncio.gather(*self._checks, return_exceptions=True)
        await self._authorizer.aclose()
        await self._prober.aclose()

    def _record_until_stopped(self) -> None:
        while True:
            batch = [self._reports.get()]
            time.sleep(_GATHER_SECONDS)
            while not self._reports.empty():
                batch.append(self._reports.get())
            reports = eventful = [report for report in batch if report]
            with _surviving("Recording routine checks"):
                eventful = recording.record_routine(reports)
            self._in_flight -= {r.job.version_id for r in reports} - {r.job.version_id for r in eventful}
            for report in eventful:
                self._transitions.submit(self._record, report)
            if len(reports) < len(batch):
                return

    def _record(self, report: Report) -> None:
        # If this fails the lease runs out and the check is made again, without holding up any other.
        with _surviving(f"Recording a check of version {report.job.version_id}"):
            recording.record(report, self._running_since)
        self._in_flight.discard(report.job.version_id)


@contextmanager
def _surviving(work: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("%s failed.", work)
    finally:
        close_old_connections()

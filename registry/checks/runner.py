"""A worker's one event loop. Probes run on it; database writes stay on other threads."""

import asyncio
import logging
import threading
import time
from collections import Counter
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import uvloop
from django.conf import settings
from django.utils import timezone

from registry.checks import leasing, posture, tally
from registry.checks.hosts import BusyError, HostGate
from registry.checks.leasing import Job, Report
from registry.checks.oauth import Authorizer
from registry.checks.package_lanes import PackageLanes
from registry.checks.recorder import Recorder
from registry.checks.subscriptions import Subscriptions
from registry.checks.threads import off_loop, surviving
from scanning.posture import measure
from scanning.probe.prober import Prober
from scanning.probe.records import ProbeResult

logger = logging.getLogger(__name__)

BATCH_SIZE = 100
MAX_IN_FLIGHT = 1_000
_MOST_LEASED_PER_HOST = 250  # so that one slow host leaves room for the others
_TURN_SECONDS = 8  # a check that waits longer for its host is given back, to stay inside a lease
_SECOND_READ_SECONDS = 10  # with the first read's 30, inside the lease
_TALLY_SECONDS = 10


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
        self._next_tally = 0.0
        self._in_flight: dict[int, str] = {}  # the host of each version
        self._hosts = HostGate()
        self._recorder = Recorder(self._forget)
        self._checks: set[asyncio.Task[None]] = set()
        self._packages = PackageLanes(self._recorder.add)
        self._prober = Prober(settings.PINLEDGER.outbound)
        self._authorizer = Authorizer()
        self._subscriptions = Subscriptions(self._authorizer, self._start_noticed)
        self._measuring: set[tuple[int, str]] = set()
        self._loop = uvloop.new_event_loop()
        self._probing = threading.Thread(target=self._loop.run_forever, name="check-loop", daemon=True)
        self._probing.start()
        self._loop.call_soon_threadsafe(self._spawn, self._subscriptions.run())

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
        if "remote" not in due:
            return 0
        running = self._in_flight.copy()
        leased = Counter(running.values())
        busy_hosts = [host for host, count in leased.items() if count >= _MOST_LEASED_PER_HOST]
        room = min(BATCH_SIZE, MAX_IN_FLIGHT - self.in_flight)
        jobs = leasing.claim(room, "remote", busy_hosts=busy_hosts, running=list(running))
        return self._hand_over(jobs, is_urgent=False)

    def stop(self) -> None:
        """Records the checks that have ended, and gives the others back."""
        asyncio.run_coroutine_threadsafe(self._abandon_checks(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._probing.join()
        self._loop.close()
        self._recorder.stop()
        with surviving("Releasing leases"):
            leasing.release([*self._in_flight, *self._packages.version_ids])
            self._subscriptions.give_up()
            tally.flush()

    def _forget(self, version_id: int) -> None:
        self._in_flight.pop(version_id, None)

    def _start_noticed(self, version_ids: list[int]) -> None:
        self._hand_over(leasing.claim_these(version_ids), is_urgent=True)

    def _hand_over(self, jobs: list[Job], *, is_urgent: bool) -> int:
        def start() -> None:
            for job in jobs:
                self._spawn(self._check(job, is_urgent))

        self._in_flight.update({job.version_id: job.host for job in jobs})
        self._loop.call_soon_threadsafe(start)
        return len(jobs)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        self._checks.add(task)
        task.add_done_callback(self._checks.discard)

    async def _read_in_turn(self, job: Job, is_urgent: bool) -> Report | None:
        """None if its host stayed busy, and the check was given back."""
        with suppress(BusyError):
            async with self._hosts.turn(job.host, is_urgent=is_urgent, patience=_TURN_SECONDS):
                job = replace(job, started_at=timezone.now())
                return await self._authorizer.check(job, partial(read, self._prober))
        await off_loop(leasing.release, [job.version_id])
        return None

    async def _check(self, job: Job, is_urgent: bool) -> None:
        report = None
        try:
            report = await self._read_in_turn(job, is_urgent)
        except Exception:
            logger.exception("Checking version %d failed.", job.version_id)
        if report is None:
            self._forget(job.version_id)
            return
        self._recorder.add(report)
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
            async with self._hosts.turn(job.host):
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

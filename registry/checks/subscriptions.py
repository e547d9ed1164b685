"""Holds a worker's change subscriptions. All that a notice does is to bring a check forward."""

import asyncio
import random
from collections.abc import Callable, Hashable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace

from django.conf import settings

from registry.checks import leasing
from registry.checks.debounce import Debounce
from registry.checks.hosts import HostGate
from registry.checks.oauth import Authorizer
from registry.checks.subscription_leases import Share
from registry.checks.threads import off_loop, surviving
from scanning.errors import ScanningError
from scanning.outbound.client import GuardedClient
from scanning.probe.faults import Fault, Rejected, as_fault
from scanning.probe.subscription import greeted, hear_notices

_REVISE_SECONDS = 1.0
_OPENING_SECONDS = 0.5  # a stream that has lasted this long is taken to be open
_WORKING_SECONDS = 5.0  # one that ends sooner is opened again after ever longer pauses
_STEADY_SECONDS = 30.0  # those that work are opened about this often at most, as each costs a check
_PAUSE_SECONDS = (0.5, 300.0)
_LONGEST_RETRY_AFTER_SECONDS = 3_600
_LIFETIME_SECONDS = (900, 1_800)  # a firewall may drop an idle connection without a word
_JOBS_PER_QUERY = 500


@dataclass(frozen=True)
class _Ending:
    """Of one try at a stream."""

    lasted: float | None = None  # None if none was asked for
    fault: Fault | None = None

    @property
    def is_refusal(self) -> bool:
        """A stream that is ended with no result is rejected too, but only after a while."""
        return isinstance(self.fault, Rejected) and self.lasted is not None and self.lasted < _WORKING_SECONDS

    @property
    def retry_after(self) -> float:
        return min((self.fault and self.fault.retry_after) or 0, _LONGEST_RETRY_AFTER_SECONDS)

    def pause_after(self, last_pause: float) -> float:
        shortest, longest = _PAUSE_SECONDS
        if self.lasted and self.lasted >= _WORKING_SECONDS:
            longest = max(shortest, _STEADY_SECONDS - self.lasted)
        return min(2 * last_pause, longest)


class Subscriptions:
    """Lives on a worker's event loop. `check_at_once` runs on another thread."""

    def __init__(self, authorizer: Authorizer, check_at_once: Callable[[list[int]], object]) -> None:
        self._authorizer, self._check_at_once = authorizer, check_at_once
        self._http = GuardedClient(settings.PINLEDGER.outbound)
        self._hosts = HostGate()
        self._share = Share()
        self._held: dict[int, tuple[Hashable, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # those that are still closing too
        self._to_check: dict[int, bool] = {}  # whether a notice came
        self._refused: set[int] = set()
        self._has_news = asyncio.Event()

    async def run(self) -> None:
        """Until it is cancelled."""
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._pass_on_news())
                group.create_task(self._follow_share())
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await self._http.aclose()

    def give_up(self) -> None:
        """After `run` has ended, lets the other workers take over without waiting for the lease."""
        self._share.give_up()

    async def _follow_share(self) -> None:
        share: dict[int, Hashable] = {}
        while True:
            with surviving("Sharing out subscriptions"):
                if refused := set(self._refused):
                    await off_loop(self._share.pass_over, refused)
                    self._refused -= refused
                revised = await off_loop(self._share.revise)
                share = share if revised is None else revised
                await self._hold_only(share)
            await asyncio.sleep(_REVISE_SECONDS)

    async def _hold_only(self, share: dict[int, Hashable]) -> None:
        for version_id, (mark, task) in list(self._held.items()):
            if share.get(version_id) != mark:
                task.cancel()
                del self._held[version_id]
        new = [version_id for version_id in share if version_id not in self._held]
        for start in range(0, len(new), _JOBS_PER_QUERY):
            for job in await off_loop(leasing.jobs_of, new[start : start + _JOBS_PER_QUERY]):
                task = asyncio.create_task(self._hold(job))
                self._held[job.version_id] = share[job.version_id], task
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)

    async def _hold(self, job: leasing.Job) -> None:
        notices = Debounce(lambda: self._ask_for_check(job.version_id, is_noticed=True))
        pause, ending = _PAUSE_SECONDS[0], _Ending()
        try:
            while True:
                was_refused, ending = ending.is_refusal, _Ending()
                with surviving(f"Listening to version {job.version_id}"):
                    ending = await self._listen(job, notices)
                if was_refused and ending.is_refusal:  # one alone may be a deployment
                    self._refused.add(job.version_id)
                pause = ending.pause_after(pause)
                await asyncio.sleep(max(pause * random.uniform(0.5, 1), ending.retry_after))
        finally:
            notices.flush()

    async def _listen(self, job: leasing.Job, notices: Debounce) -> _Ending:
        """Holds one stream."""
        job, loop = await self._authorizer.authorize(job), asyncio.get_running_loop()
        if job.obstacle:
            return _Ending()
        async with AsyncExitStack() as stack:
            try:
                async with self._hosts.turn(job.host):
                    remote = replace(job.remote, dialect=job.last_dialect)
                    session = await stack.enter_async_context(greeted(self._http, remote))
            except ScanningError as error:
                return _Ending(fault=as_fault(error))
            # Notices have no replay, so a check covers the time without a stream, such as a redeployment.
            stack.callback(loop.call_later(_OPENING_SECONDS, self._ask_for_check, job.version_id).cancel)
            opened_at, fault = loop.time(), None
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(random.uniform(*_LIFETIME_SECONDS)):
                        await hear_notices(session, notices.trigger)
            except ScanningError as error:
                fault = as_fault(error)
            return _Ending(loop.time() - opened_at, fault)

    def _ask_for_check(self, version_id: int, *, is_noticed: bool = False) -> None:
        self._to_check[version_id] = is_noticed or self._to_check.get(version_id, False)
        self._has_news.set()

    async def _pass_on_news(self) -> None:
        while await self._has_news.wait():
            self._has_news.clear()
            news, self._to_check = self._to_check, {}
            with surviving("Asking for checks"):
                await off_loop(leasing.bring_forward, list(news))
                noticed, news = [pk for pk, is_noticed in news.items() if is_noticed], {}
                if noticed:
                    await off_loop(self._check_at_once, noticed)
            if news:  # the database is away
                await asyncio.sleep(_REVISE_SECONDS)
                for version_id, is_noticed in news.items():
                    self._ask_for_check(version_id, is_noticed=is_noticed)

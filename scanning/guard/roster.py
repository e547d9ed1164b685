"""The servers of one profile, kept in step with the signed catalog."""

import asyncio
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from scanning.client import (
    Catalog,
    CatalogClient,
    CatalogError,
    Entry,
    ExpiredError,
    RegistryUnavailableError,
)
from scanning.guard.claims import Claims
from scanning.guard.leaks import Redactor
from scanning.guard.names import SEPARATOR, Prefixes, exposed_name
from scanning.guard.refusals import Refusal
from scanning.guard.settings import Settings
from scanning.guard.upstream import Offer, Surroundings, Upstream
from scanning.outbound import OutboundPolicy
from scanning.outbound.client import GuardedClient

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_FIRST_PULL_SECONDS = 2.0  # before a saved copy is used
_FIRST_SERVER_SECONDS = 10.0
_STRAGGLER_SECONDS = 0.75  # after the latest server that came up
_PACKAGE_SECONDS = 3.0  # the same, for a program that has to start first
_REPORT_SECONDS = 2.0  # at exit


class Roster:
    def __init__(self, client: CatalogClient, settings: Settings, redactor: Redactor) -> None:
        self.started = asyncio.Event()  # the first lists are worth sending
        self.on_change: Callable[[], None] = lambda: None
        self._client = client
        policy = replace(OutboundPolicy.unrestricted(), proxy=settings.proxy)
        self._http = GuardedClient(policy, ssl_context=settings.ssl_context, always_reuse=True)
        folder = client.folder or settings.state_folder
        recipients = Claims(folder / "recipients")
        self._around = Surroundings(settings, client, self._http, redactor, recipients, self._changed)
        self._prefixes = Prefixes(folder / "names")
        self._complaint: str | None = None  # why the latest pull failed
        self._upstreams: dict[str, Upstream] = {}  # by prefix
        self._departed: dict[str, str] = {}  # servers' names, by prefix
        self._tasks: set[asyncio.Task[None]] = set()
        self._catalog: Catalog | None = None
        self._progress = asyncio.Event()
        self._pulled = asyncio.Event()

    async def run(self) -> None:
        """Until cancelled. Raises CatalogError if the set-up is at fault, so that waiting would not help."""
        polling = asyncio.create_task(self._poll())
        starting = asyncio.create_task(self._start())
        try:
            while not polling.done():
                await asyncio.wait([polling], timeout=_POLL_SECONDS)
                if self.started.is_set():
                    self._follow()  # expiry must not wait for a request that hangs
            polling.result()
        finally:
            polling.cancel()
            starting.cancel()
            await self._close()

    def offers(self, kind: str) -> list[Offer]:
        return [offer for each in self.upstreams() for key, offer in each.offers.items() if key[0] == kind]

    def upstreams(self) -> list[Upstream]:
        self._follow()
        return [self._upstreams[prefix] for prefix in sorted(self._upstreams)]

    def catalog_problem(self) -> Refusal | None:
        try:
            _ = self._client.catalog
        except CatalogError as error:
            return Refusal("catalog_unavailable", f"There is no catalog to trust. {self._complaint or error}")
        return None

    async def find(self, kind: str, name: str) -> Offer:
        """Waits for a reading that is under way. Raises Refusal."""
        await self.started.wait()
        prefix = name.partition(SEPARATOR)[0]
        while upstream := self._upstream(prefix):
            if upstream.settled.is_set() or self._is_denied(upstream, kind, name):
                break
            await upstream.settled.wait()
            if upstream is self._upstreams.get(prefix):
                break
        return self.find_now(kind, name)

    def find_now(self, kind: str, name: str) -> Offer:
        """Raises Refusal."""
        prefix = name.partition(SEPARATOR)[0]
        if upstream := self._upstream(prefix):
            if self._is_denied(upstream, kind, name):
                raise Refusal("denied", "A reviewer has switched this tool off.")
            if offer := upstream.offers.get((kind, name)):
                return offer
            if upstream.problem:
                raise upstream.problem.with_traceback(None)
        elif problem := self.catalog_problem():
            raise problem
        elif prefix in self._departed:
            raise Refusal("withdrawn", f"{self._departed[prefix]} was suspended, or has left the profile.")
        raise Refusal("not_in_profile", "This profile offers nothing of that name. Use a name from the list.")

    def server_of(self, name: str) -> str | None:
        prefix = name.partition(SEPARATOR)[0]
        return self._upstreams[prefix].entry.name if prefix in self._upstreams else self._departed.get(prefix)

    def _upstream(self, prefix: str) -> Upstream | None:
        self._follow()
        return self._upstreams.get(prefix)

    @staticmethod
    def _is_denied(upstream: Upstream, kind: str, name: str) -> bool:
        denied = upstream.entry.denied if kind == "tools" else ()
        return any(exposed_name(upstream.prefix, tool) == name for tool in denied if tool)

    def _changed(self) -> None:
        self._progress.set()
        self.on_change()

    async def _start(self) -> None:
        """Many clients list only once, so wait while servers keep coming up, but not for a straggler."""
        patience = _FIRST_SERVER_SECONDS if self.catalog_problem() else _FIRST_PULL_SECONDS
        with suppress(TimeoutError):
            await asyncio.wait_for(self._pulled.wait(), patience)
        self._follow()
        for server in self._around.settings.inputs.keys() - {each.entry.name for each in self.upstreams()}:
            logger.warning("A value is given for %a, which is not in the catalog now.", server)
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_SERVER_SECONDS):
                while not all(each.settled.is_set() for each in self._upstreams.values()):
                    self._progress.clear()
                    await asyncio.wait_for(self._progress.wait(), self._patience())
        self.started.set()

    def _patience(self) -> float | None:
        upstreams = self._upstreams.values()
        if not any(each.offers for each in upstreams):
            return None
        is_starting = any("package" in each.entry.json and not each.settled.is_set() for each in upstreams)
        return _PACKAGE_SECONDS if is_starting else _STRAGGLER_SECONDS

    async def _poll(self) -> None:
        while True:
            try:
                await self._client.refresh()
                self._complaint = None
            except CatalogError as error:
                may_pass = isinstance(error, RegistryUnavailableError | ExpiredError)
                if (
                    not (self._pulled.is_set() or self.started.is_set() or may_pass)
                    and self.catalog_problem()
                ):
                    raise
                if self._complaint != str(error):
                    self._complaint = str(error)
                    logger.warning("%s", error)
            self._pulled.set()
            self._follow()
            await asyncio.sleep(_POLL_SECONDS)

    def _follow(self) -> None:
        try:
            catalog = self._client.catalog
        except CatalogError:
            catalog = None
        if catalog is self._catalog:
            return
        self._catalog = catalog
        wanted = {self._prefixes.of(entry.name): entry for entry in _newest_versions(catalog)}
        for prefix, upstream in list(self._upstreams.items()):
            if prefix not in wanted or not upstream.adopt(wanted[prefix]):
                self._departed[prefix] = upstream.entry.name
                self._upstreams.pop(prefix).stop()
        for prefix, entry in wanted.items():
            if prefix not in self._upstreams:
                upstream = self._upstreams[prefix] = Upstream(entry, prefix, self._around)
                self._tasks.add(upstream.task)
                upstream.task.add_done_callback(self._tasks.discard)

    async def _close(self) -> None:
        self.on_change = lambda: None
        for upstream in self._upstreams.values():
            upstream.stop()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_REPORT_SECONDS)
        for task in self._tasks:
            task.cancel()
        await self._http.aclose()


def _newest_versions(catalog: Catalog | None) -> list[Entry]:
    """One for each server, the longest approved first, which is the order in which they choose names."""
    entries = sorted(catalog.entries.values(), key=_version_order) if catalog else []
    newest = {entry.name: entry for entry in entries}
    return sorted(newest.values(), key=lambda entry: (entry.json.get("approvedAt", ""), entry.name))


def _version_order(entry: Entry) -> tuple[list[int], bool, str]:
    release, rest = re.findall(r"^v?([\d.]*)(.*)", entry.version)[0]
    return [int(part) for part in release.split(".") if part], not rest, entry.json.get("approvedAt", "")

"""One approved server: connected, compared with its pins, and served only while it matches."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass, field

from scanning.client import CatalogClient, CatalogError, Entry, RegistryUnavailableError
from scanning.descriptor import Descriptor, Item
from scanning.errors import ScanningError
from scanning.guard.claims import Claims
from scanning.guard.connection import Connection
from scanning.guard.leaks import Redactor
from scanning.guard.names import exposed_name
from scanning.guard.refusals import Refusal
from scanning.guard.settings import Inputs, Settings
from scanning.guard.targets import check_recipient, credential_advice, origin_of, remote_target
from scanning.jsonvalue import Json, JsonObject
from scanning.outbound.client import GuardedClient
from scanning.probe.faults import Fault, Final, Rejected, SessionLost
from scanning.probe.records import Command, ProbeResult, Remote

logger = logging.getLogger(__name__)

_FIRST_RECHECK_SECONDS = 3.0  # covers a change between the first reading and the start of notices
_RECHECK_SECONDS = 60.0
_BETWEEN_READINGS_SECONDS = 0.1
_RETRY_SECONDS = (0.5, 30.0)
_SAME_CONNECTION = ("version", "remote", "package", "recipe", "digest", "acceptedDigest")


@dataclass(frozen=True)
class Surroundings:
    """What every upstream shares."""

    settings: Settings
    client: CatalogClient
    http: GuardedClient
    redactor: Redactor
    recipients: Claims
    on_change: Callable[[], None]


@dataclass(frozen=True)
class Offer:
    """A live tool or prompt that matches its pin."""

    name: str  # as the client sees it
    item: Item
    pin: JsonObject
    upstream: "Upstream" = field(repr=False)

    @property
    def labels(self) -> set[str]:
        return set(self.pin.get("labels", []))


class Upstream:
    def __init__(self, entry: Entry, prefix: str, around: Surroundings) -> None:
        self.entry = entry
        self.prefix = prefix
        self.offers: dict[tuple[str, str], Offer] = {}  # by kind and exposed name
        self.settled = asyncio.Event()  # clear while the lists are being read, or are about to be
        self.problem: Refusal | None = None
        self._around = around
        self._descriptor: Descriptor | None = None
        self._connection: Connection | None = None
        self._stale = asyncio.Event()
        self._is_withdrawn = False
        self._calls_under_way = 0
        self.task = asyncio.create_task(self._run())

    @property
    def instructions(self) -> Json:
        return self._descriptor.instructions if self._descriptor else None

    def adopt(self, entry: Entry) -> bool:
        """Take a change of policy. Return False if the entry needs a connection of its own."""
        if entry == self.entry:
            return True
        if self._is_withdrawn or any(entry.json.get(k) != self.entry.json.get(k) for k in _SAME_CONNECTION):
            return False
        if self._descriptor and not entry.check(self._descriptor):
            return False
        self.entry = entry
        self._offer(self._descriptor)
        return True

    def stop(self) -> None:
        self._fail(Refusal("withdrawn", f"The approval of {self.entry.name} has ended or changed."))
        if not self._is_withdrawn:  # its report is still owed
            self.task.cancel()

    async def request(self, method: str, params: JsonObject, headers: Mapping[str, str]) -> JsonObject:
        """Raises SessionLost if the server took no action and a new session is on its way, or else Fault."""
        if (connection := self._connection) is None:
            raise Fault("The connection has ended.")
        transport = connection.transport
        self._calls_under_way += 1
        try:
            reply = await connection.request(method, params, headers)
        except Fault as fault:
            if not isinstance(fault, Rejected | Final):
                self._look_again()
            if isinstance(fault, SessionLost) and transport != "streamable-http":
                raise Fault(str(fault)) from None  # the stream may have ended after the call was taken
            raise
        finally:
            self._calls_under_way -= 1
        if reply.flaw:
            raise Refusal("result_invalid", f"The server's result was not passed on: {reply.flaw}.")
        return reply.result or {}

    def _look_again(self) -> None:
        if self._descriptor:
            self.settled.clear()
        self._stale.set()

    async def _run(self) -> None:
        shortest, longest = _RETRY_SECONDS
        pause = shortest
        while not self._is_withdrawn:
            try:
                async with self._target() as target:
                    await self._serve(target)
            except ScanningError as error:
                self._unavailable(str(error))
            except Exception as error:  # its text may quote a secret or the server
                self._unavailable(f"The guard failed with {type(error).__name__}. Please report this.")
            if self._descriptor:
                pause = shortest
            elif not self._is_withdrawn:
                await asyncio.sleep(pause)
                pause = min(2 * pause, longest)

    async def _serve(self, target: Remote | Command) -> None:
        """One connection. If it worked and then fails, the offers stand until the next one has been tried."""
        connection = self._connection = Connection(target, self._around.http, self._look_again)
        self._stale.clear()
        try:
            result, patience = await connection.read(), _FIRST_RECHECK_SECONDS
            while not self._is_mismatch(result):
                if result.failure:
                    if patience == _FIRST_RECHECK_SECONDS:
                        self._unavailable(self._explain(result, connection))
                    else:
                        self._look_again()
                    return
                self._offer(result.descriptor)
                self.settled.set()  # lets waiting calls through, so that endless notices starve none
                if self._stale.is_set():
                    self.settled.clear()
                await self._until_worth_reading(patience)
                result, patience = await connection.read(), _RECHECK_SECONDS
            self._withdraw()
            await asyncio.gather(connection.close(), self._report(result.descriptor))
        finally:
            await connection.close()

    async def _until_worth_reading(self, patience: float) -> None:
        await asyncio.sleep(_BETWEEN_READINGS_SECONDS)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await self._stale.wait()
            # A server that does one thing at a time would seem dead during a long call.
            if self._stale.is_set() or not self._calls_under_way:
                return self._stale.clear()

    def _target(self) -> AbstractAsyncContextManager[Remote | Command]:
        settings = self._around.settings
        inputs = settings.inputs.get(self.entry.name, Inputs())
        if "remote" in self.entry.json:
            remote = remote_target(self.entry.name, self.entry.json["remote"], inputs)
            check_recipient(self.entry.name, origin_of(remote.url), inputs, self._around.recipients)
            return nullcontext(remote)
        package = "{registryType}:{identifier}".format_map(self.entry.json["package"])
        check_recipient(self.entry.name, package, inputs, self._around.recipients)
        from scanning.guard.packages import package_command  # slow to import, and many profiles have none

        return package_command(self.entry, inputs, self._around.client, settings)

    def _is_mismatch(self, result: ProbeResult) -> bool:
        """Even in part of a list, so that drift can't hide behind an error."""
        if result.failure and result.failure.kind == "unpinnable":
            return True
        return result.descriptor is not None and not self.entry.check(result.descriptor)

    def _explain(self, result: ProbeResult, connection: Connection) -> str:
        assert result.failure
        if result.failure.kind == "needs_auth":
            return credential_advice(self.entry.name, self.entry.json["remote"])
        if self.problem is None and (tail := connection.stderr_tail):
            logger.warning("%s wrote:\n%s", self.entry.name, self._around.redactor.redact(tail))
        return result.failure.detail

    def _offer(self, descriptor: Descriptor | None) -> None:
        offers: dict[tuple[str, str], Offer] = {}
        for item, pin in self.entry.check(descriptor).served if descriptor else ():
            if item.name and item.kind != "resourceTemplates":
                name = exposed_name(self.prefix, item.name)
                offers.setdefault((item.kind, name), Offer(name, item, pin, self))
        self.offers, self._descriptor = offers, descriptor
        if descriptor:
            self.problem = None
        self._around.on_change()

    def _fail(self, problem: Refusal) -> None:
        self.problem = problem
        self._offer(None)
        self.settled.set()

    def _unavailable(self, detail: str) -> None:
        detail = self._around.redactor.redact(detail)  # a secret may be part of a host's name
        problem = Refusal("server_unavailable", f"{self.entry.name} is not available. {detail}")
        if self.problem is None or self.problem.reason != problem.reason:
            logger.warning("%s", problem.reason)
        self._fail(problem)

    def _withdraw(self) -> None:
        self._is_withdrawn = True
        reason = f"{self.entry.name} showed text that is not approved, and is withdrawn until it is reviewed."
        logger.warning("%s", reason)
        self._fail(Refusal("withdrawn", reason))

    async def _report(self, descriptor: Descriptor | None) -> None:
        if descriptor is None or self.entry.check(descriptor):
            logger.warning("What %s sent has no single hash, so it can't be reported.", self.entry.name)
            return
        masked = Descriptor.from_json(self._around.redactor.known.mask(descriptor.to_json()))
        pause, longest = _RETRY_SECONDS
        while True:
            try:
                await self._around.client.report(self.entry, masked)
                return
            except CatalogError as error:
                logger.warning("The report on %s was not delivered. %s", self.entry.name, error)
                if not isinstance(error, RegistryUnavailableError):
                    return
            await asyncio.sleep(pause := min(2 * pause, longest))

"""Finds a dialect that the server speaks, and reads the server in it."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, replace

from mcp_types.version import (
    HANDSHAKE_PROTOCOL_VERSIONS,
    KNOWN_PROTOCOL_VERSIONS,
    LATEST_HANDSHAKE_VERSION,
    LATEST_MODERN_VERSION,
    MODERN_PROTOCOL_VERSIONS,
)

from scanning.probe.channel import Channel
from scanning.probe.faults import Fault, Final, Rejected, SessionLost, Silent
from scanning.probe.listing import read_pinned_lists, read_resources
from scanning.probe.reading import Reading
from scanning.probe.records import Dialect, Transport
from scanning.probe.session import Session, shake_hands

# Shares of the whole timeout
_PATIENCE = 1 / 6  # with silence, while there is something else to try
_HEAD_START = 1 / 15


@dataclass(frozen=True)
class _Attempt:
    dialect: Dialect
    is_guess: bool = False  # its failure says little about the server
    is_repeat: bool = False

    @property
    def is_modern(self) -> bool:
        return self.dialect.protocol_version in MODERN_PROTOCOL_VERSIONS


class Negotiation:
    def __init__(
        self, channels: Iterable[Channel], known: Dialect | None, reading: Reading, seconds: float
    ) -> None:
        """`channels` are in order of preference, and `known` is the dialect that worked last."""
        self.session: Session | None = None  # the one that was read last
        self._channels = {each.transport: each for each in channels}
        self._reading = reading
        self._seconds = seconds
        self._queue = _plan(list(self._channels), known)
        self._planned = {attempt.dialect for attempt in self._queue}
        self._failed: list[tuple[_Attempt, Fault]] = []

    async def run(self, known_digest: str | None, *, with_resources: bool = True) -> None:
        """Leaves the reading complete, or with faults."""
        reading = self._reading
        while connected := await self._connect_next():
            session, attempt = connected
            await read_pinned_lists(session, reading, self._seconds * _HEAD_START)
            if not reading.faults:
                reading.is_complete = True
                if with_resources and reading.descriptor.digest != known_digest:
                    await read_resources(session, reading.context, self._seconds * _PATIENCE)
                return
            if any(isinstance(fault, Final) for fault in reading.faults):
                return
            lost = next((fault for fault in reading.faults if isinstance(fault, SessionLost)), None)
            if lost and not attempt.is_repeat:
                self._replan(attempt, lost)
            elif attempt.is_modern and not reading.pages:
                self._replan(
                    replace(attempt, is_guess=False), reading.faults[0]
                )  # older clients may be served
            else:
                return
        reading.faults = [self._most_telling_fault()]

    async def greet(self) -> Session:
        """A session that has read no list. Raises Fault."""
        if connected := await self._connect_next():
            return connected[0]
        raise self._most_telling_fault()

    def explain_timeout(self) -> Fault:
        """What an earlier attempt learnt says more than a later one's silence."""
        timeout = Fault(
            f"The server did not answer in full within {self._seconds:g} s. "
            "Check that it is running and can be reached from here, then try again."
        )
        telling = (fault for attempt, fault in self._failed if type(fault) is Fault and not attempt.is_guess)
        return timeout if self._reading.dialect else next(telling, timeout)

    def _most_telling_fault(self) -> Fault:
        return min(self._failed, key=_least_telling_last)[1]

    async def _connect_next(self) -> tuple[Session, _Attempt] | None:
        """The first planned dialect in which the handshake works."""
        while self._queue:
            attempt = self._queue.pop(0)
            self._reading.faults = []
            try:
                session = self.session = await self._connect(attempt)
            except Fault as fault:
                self._replan(attempt, fault)
                continue
            if not attempt.is_modern:
                await self._say_initialized(session)
            return session, attempt
        return None

    async def _connect(self, attempt: _Attempt) -> Session:
        channel = self._channels[attempt.dialect.transport]
        # Older servers may ignore `server/discover`, and newer ones hold a GET open without a word.
        impatient = (
            self._queue and not attempt.is_repeat and (attempt.is_modern or channel.transport == "sse")
        )
        try:
            async with asyncio.timeout(self._seconds * _PATIENCE if impatient else None):
                await channel.open()
                return await shake_hands(channel, attempt.dialect.protocol_version, self._reading)
        except TimeoutError:
            raise Silent("The server did not answer the handshake. Check the server's log.") from None

    async def _say_initialized(self, session: Session) -> None:
        """A server that missed this may list less, so its loss is a fault. The lists are still read."""
        try:
            async with asyncio.timeout(2 * self._seconds * _PATIENCE):
                await session.channel.notify("notifications/initialized")
        except (Rejected, SessionLost):
            pass  # some servers refuse every notice; a lost session shows again at the first list
        except Fault as fault:
            self._reading.faults.append(fault)
        except TimeoutError:
            self._reading.faults.append(Silent("The server stalled in the handshake. Check its log."))

    def _replan(self, attempt: _Attempt, fault: Fault) -> None:
        self._failed.append((attempt, fault))
        transport = attempt.dialect.transport
        if isinstance(fault, Final):
            self._queue.clear()
        elif isinstance(fault, SessionLost) and not attempt.is_repeat:
            self._queue.insert(0, replace(attempt, is_repeat=True))
        elif isinstance(fault, Silent) and not attempt.is_repeat:
            # It may only be slow: come back after the other era, or after the other transport.
            self._queue.insert(1 if attempt.is_modern else len(self._queue), replace(attempt, is_repeat=True))
        elif mutual := [version for version in HANDSHAKE_PROTOCOL_VERSIONS if version in fault.supported]:
            dialect = Dialect(transport, mutual[-1])
            if dialect not in self._planned:
                self._planned.add(dialect)
                self._queue.insert(0, _Attempt(dialect))


def _plan(transports: list[Transport], known: Dialect | None) -> list[_Attempt]:
    attempts = []
    for transport in transports:
        if transport != "sse":
            attempts.append(_Attempt(Dialect(transport, LATEST_MODERN_VERSION), is_guess=True))
        attempts.append(_Attempt(Dialect(transport, LATEST_HANDSHAKE_VERSION)))
    if known is None or known.transport not in transports:
        return attempts
    if known.protocol_version not in KNOWN_PROTOCOL_VERSIONS:
        known = Dialect(known.transport, LATEST_HANDSHAKE_VERSION)
    return [_Attempt(known), *(attempt for attempt in attempts if attempt.dialect != known)]


def _least_telling_last(failed: tuple[_Attempt, Fault]) -> tuple[bool, ...]:
    """Among equals the earliest wins, which is the known or the declared dialect."""
    attempt, fault = failed
    return (
        fault.kind != "unpinnable",
        attempt.is_guess and not isinstance(fault, Final),
        isinstance(fault, Rejected | Silent | SessionLost),
    )

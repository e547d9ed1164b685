"""Limits how many conversations one worker has with one host at a time."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

MOST_ACTIVE = 16
# One that has waited this long for its server stops counting as active, or a few hung endpoints behind a
# shared gateway would hold up all their neighbours.
STALLED_SECONDS = 2.0
MOST_OPEN = 128

Turn: TypeAlias = asyncio.Future[None]


def host_of(endpoint_key: str) -> str:
    """Scheme, name and port, as the start of every endpoint key on that host."""
    return "/".join(endpoint_key.split("/", 3)[:3]) + "/"


@dataclass
class _Host:
    open: dict[Turn, asyncio.TimerHandle] = field(default_factory=dict)
    active: set[Turn] = field(default_factory=set)
    waiting: deque[Turn] = field(default_factory=deque)

    def admit(self) -> None:
        while self.waiting and len(self.active) < MOST_ACTIVE and len(self.open) < MOST_OPEN:
            if not (turn := self.waiting.popleft()).cancelled():
                self.active.add(turn)
                self.open[turn] = turn.get_loop().call_later(STALLED_SECONDS, self._stall, turn)
                turn.set_result(None)

    def leave(self, turn: Turn) -> None:
        turn.cancel()
        if timer := self.open.pop(turn, None):
            timer.cancel()
        self._stall(turn)

    def _stall(self, turn: Turn) -> None:
        self.active.discard(turn)
        self.admit()


class BusyError(Exception):
    """No turn came in time."""


class HostGate:
    """Lives on one event loop."""

    def __init__(self) -> None:
        self._hosts: dict[str, _Host] = {}
        self._pacing = asyncio.Lock()

    @asynccontextmanager
    async def turn(
        self, name: str, *, is_urgent: bool = False, patience: float | None = None
    ) -> AsyncIterator[None]:
        """Waits for a place, and holds it for the block. Raises BusyError after `patience` seconds."""
        with ExitStack() as stack:
            try:
                async with asyncio.timeout(patience):
                    if not is_urgent:
                        await self._keep_pace()
                    await stack.enter_context(self._place(name, is_urgent))
            except TimeoutError:
                raise BusyError from None
            yield

    async def _keep_pace(self) -> None:
        """One at a time to each turn of the loop. A worker that is short of CPU then starts fewer checks,
        rather than timing all of them out and blaming the servers."""
        async with self._pacing:
            await asyncio.sleep(0)

    @contextmanager
    def _place(self, name: str, is_urgent: bool) -> Iterator[Turn]:
        host, turn = self._hosts.setdefault(name, _Host()), asyncio.get_running_loop().create_future()
        host.waiting.insert(0 if is_urgent else len(host.waiting), turn)
        host.admit()
        try:
            yield turn
        finally:
            host.leave(turn)
            if not host.open and self._hosts.get(name) is host:
                del self._hosts[name]

"""Idle connections. Busy ones are not tracked or limited, so no request ever waits for another."""

import asyncio
import resource
from collections import OrderedDict

from httpcore2 import AsyncHTTP11Connection

from scanning.outbound.syntax import Origin

_IDLE_SECONDS = 30.0  # well under the time after which NAT gateways forget a connection without a word
_MAX_IDLE = 1024


def default_max_idle() -> int:
    open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return _MAX_IDLE if open_files == resource.RLIM_INFINITY else min(_MAX_IDLE, open_files // 4)


class IdlePool:
    """Taking and giving back cost the same with one host as with thousands."""

    def __init__(self, max_idle: int) -> None:
        self._max_idle = max_idle
        self._by_origin: dict[Origin, dict[AsyncHTTP11Connection, None]] = {}
        self._oldest_first: OrderedDict[AsyncHTTP11Connection, tuple[Origin, float]] = OrderedDict()
        self._reaper: asyncio.Task[None] | None = None

    def take(self, origin: Origin) -> AsyncHTTP11Connection | None:
        idle = self._by_origin.get(origin)
        return self._remove(next(reversed(idle))) if idle else None

    async def give_back(self, origin: Origin, connection: AsyncHTTP11Connection) -> None:
        self._by_origin.setdefault(origin, {})[connection] = None
        self._oldest_first[connection] = origin, asyncio.get_running_loop().time() + _IDLE_SECONDS
        if self._reaper is None or self._reaper.done():
            self._reaper = asyncio.create_task(self._reap())
        if len(self._oldest_first) > self._max_idle:
            await self._close_oldest()

    async def aclose(self) -> None:
        self._max_idle = 0
        if self._reaper:
            self._reaper.cancel()
        while self._oldest_first:
            await self._close_oldest()

    async def _reap(self) -> None:
        while self._oldest_first:
            _, expiry = next(iter(self._oldest_first.values()))
            if (wait := expiry - asyncio.get_running_loop().time()) > 0:
                await asyncio.sleep(wait)
            else:
                await self._close_oldest()

    async def _close_oldest(self) -> None:
        await self._remove(next(iter(self._oldest_first))).aclose()

    def _remove(self, connection: AsyncHTTP11Connection) -> AsyncHTTP11Connection:
        origin, _ = self._oldest_first.pop(connection)
        del self._by_origin[origin][connection]
        if not self._by_origin[origin]:
            del self._by_origin[origin]
        return connection

"""A held stream of change notices, in either protocol era. It reads no list: a notice is only a hint."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from scanning.jsonvalue import JsonObject
from scanning.limits import CHECK_TIMEOUT_SECONDS, MIB
from scanning.outbound import Url
from scanning.outbound.client import GuardedClient
from scanning.probe.faults import Silent
from scanning.probe.http import Endpoint, channels_to
from scanning.probe.negotiation import Negotiation
from scanning.probe.prober import close_all
from scanning.probe.reading import Reading
from scanning.probe.records import Remote
from scanning.probe.session import Session

_STREAM_SECONDS = 86_400.0  # callers end a stream long before
_CLOSE_SECONDS = 1.0
_ALLOWANCE_SECONDS = 60
_MOST_STREAM_BYTES = MIB  # notices are small, and thousands of streams are held at once


def offers_notices(context: JsonObject) -> bool:
    """Whether a probe's context declares them for any list."""
    capabilities = context.get("capabilities") or {}
    declared = (capabilities.get(name) for name in ("tools", "prompts", "resources"))
    return any(isinstance(each, dict) and each.get("listChanged") is True for each in declared)


@asynccontextmanager
async def greeted(client: GuardedClient, remote: Remote) -> AsyncIterator[Session]:
    """A session that has only shaken hands, and ends with the block. Raises ScanningError."""
    endpoint = Endpoint(client, Url.parse(remote.url), remote.headers, _STREAM_SECONDS, _MOST_STREAM_BYTES)
    channels = channels_to(endpoint, remote.transport, lambda _: None)
    try:
        try:
            async with asyncio.timeout(CHECK_TIMEOUT_SECONDS):
                session = await Negotiation(
                    channels, remote.dialect, Reading(), CHECK_TIMEOUT_SECONDS
                ).greet()
        except TimeoutError:
            raise Silent("The server did not answer the handshake.") from None
        yield session
    finally:
        await close_all(channels, _CLOSE_SECONDS)


async def hear_notices(session: Session, on_notice: Callable[[], None]) -> None:
    """Returns when the stream ends. Raises Rejected if the server gives none, or another ScanningError."""
    channel, ended = session.channel, asyncio.Event()
    channel.on_change = lambda: ended.set() if channel.is_broken else on_notice()

    async def renew_allowance() -> None:
        while True:
            channel.renew_allowance()
            await asyncio.sleep(_ALLOWANCE_SECONDS)

    renewing = asyncio.create_task(renew_allowance())
    try:
        if not await session.listen() and not channel.is_broken:
            await ended.wait()
    finally:
        renewing.cancel()

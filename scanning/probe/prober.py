"""The probe's entry point."""

import asyncio
import logging
import ssl
import traceback
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Self

from scanning.limits import CHECK_TIMEOUT_SECONDS
from scanning.outbound import BadUrlError, OutboundPolicy, Url
from scanning.outbound.client import GuardedClient
from scanning.probe.channel import Channel
from scanning.probe.faults import Fault
from scanning.probe.http import Endpoint, channels_to
from scanning.probe.negotiation import Negotiation
from scanning.probe.reading import Reading
from scanning.probe.records import Command, Dialect, Failure, ProbeResult, Remote
from scanning.probe.stdio import StdioChannel

logger = logging.getLogger(__name__)

_WAIT_FOR_CLOSE_SECONDS = 1.0  # after that, a session is closed in the background
_CLOSE_SECONDS = 5.0


class Prober:
    """Lives on one event loop, and shares connections between any number of probes at once."""

    def __init__(
        self,
        policy: OutboundPolicy,
        *,
        timeout: float = CHECK_TIMEOUT_SECONDS,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        self._client = GuardedClient(policy, ssl_context=ssl_context)
        self._seconds = timeout
        self._closing: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        if self._closing:
            await asyncio.wait(self._closing, timeout=_WAIT_FOR_CLOSE_SECONDS)
            for task in self._closing:
                task.cancel()
            await asyncio.gather(*self._closing, return_exceptions=True)
        await self._client.aclose()

    async def probe(self, remote: Remote, *, known_digest: str | None = None) -> ProbeResult:
        """Read a remote server within the timeout. Never raises.

        Resources are not listed if the digest turns out to be `known_digest`.
        """
        deadline = asyncio.get_running_loop().time() + self._seconds
        try:
            url = Url.parse(remote.url)
        except BadUrlError as error:
            return ProbeResult(None, Failure("unreachable", str(error)), None, {})
        endpoint = Endpoint(self._client, url, remote.headers, self._seconds + _CLOSE_SECONDS)
        reading = Reading()
        channels = channels_to(endpoint, remote.transport, reading.add_stray)
        try:
            await self._read(channels, remote.dialect, reading, known_digest, deadline)
        finally:
            closing = asyncio.create_task(close_all(channels, _CLOSE_SECONDS))
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)
        await asyncio.wait([closing], timeout=min(_WAIT_FOR_CLOSE_SECONDS, _seconds_until(deadline)))
        return reading.result()

    async def probe_command(self, command: Command, *, known_digest: str | None = None) -> ProbeResult:
        """Run a command as this user, with no sandbox, and read it. Never raises, and leaves no child."""
        deadline = asyncio.get_running_loop().time() + self._seconds
        reading = Reading()
        channel = StdioChannel(command, reading.add_stray)
        try:
            await self._read([channel], None, reading, known_digest, deadline)
        finally:
            await close_all([channel], _seconds_until(deadline))
        result = reading.result()
        if result.failure and channel.stderr_tail:
            detail = f"{result.failure.detail}\nIts standard error ends with:\n{channel.stderr_tail}"
            return replace(result, failure=replace(result.failure, detail=detail))
        return result

    async def _read(
        self,
        channels: Iterable[Channel],
        known: Dialect | None,
        reading: Reading,
        known_digest: str | None,
        deadline: float,
    ) -> None:
        negotiation = Negotiation(channels, known, reading, self._seconds)
        try:
            async with asyncio.timeout_at(deadline):
                await negotiation.run(known_digest)
        except TimeoutError:
            if not reading.is_complete:
                reading.faults.append(negotiation.explain_timeout())
        except Exception as error:
            # An exception's own text may quote a secret or the server.
            name = type(error).__name__
            logger.error("The probe raised %s\n%s", name, "".join(traceback.format_tb(error.__traceback__)))
            if not reading.is_complete:
                reading.faults.append(
                    Fault(f"The probe failed with {name}. Please report this, with the log.")
                )


async def close_all(channels: Iterable[Channel], seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            for channel in channels:
                await channel.close()


def _seconds_until(deadline: float) -> float:
    return max(0.0, deadline - asyncio.get_running_loop().time())

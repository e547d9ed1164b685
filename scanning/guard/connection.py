"""One lasting conversation with a server, over the probe's channels, so that both read the same raw JSON."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

from scanning.errors import ScanningError
from scanning.jsonvalue import Json, JsonObject
from scanning.limits import CHECK_TIMEOUT_SECONDS
from scanning.outbound import Url
from scanning.outbound.client import GuardedClient
from scanning.probe.channel import Channel
from scanning.probe.faults import Fault, Rejected, Silent
from scanning.probe.http import Endpoint, channels_to
from scanning.probe.listing import read_pinned_lists
from scanning.probe.messages import Message
from scanning.probe.negotiation import Negotiation
from scanning.probe.reading import Reading
from scanning.probe.records import Command, ProbeResult, Remote
from scanning.probe.session import Session
from scanning.probe.stdio import StdioChannel

_STREAM_SECONDS = 7 * 86_400.0  # each step has a limit of its own
_CLOSE_SECONDS = 1.5
_HEAD_START_SECONDS = 2.0
_RELISTEN_SECONDS = (0.5, 60.0)


class Connection:
    def __init__(self, target: Remote | Command, http: GuardedClient, on_change: Callable[[], None]) -> None:
        """`on_change` is called when the lists are worth reading again. Raises ScanningError."""
        self._reading = Reading()
        self._instructions: Json = None
        self._session: Session | None = None
        self._listener: asyncio.Task[None] | None = None
        self._on_change = on_change
        self._channels: list[Channel]
        if isinstance(target, Command):
            self._channels = [StdioChannel(target, self._on_stray)]
        else:
            endpoint = Endpoint(http, Url.parse(target.url), target.headers, _STREAM_SECONDS)
            self._channels = channels_to(endpoint, target.transport, self._on_stray)

    @property
    def transport(self) -> str | None:
        return self._session.channel.transport if self._session else None

    @property
    def stderr_tail(self) -> str:
        return self._channels[0].stderr_tail if isinstance(self._channels[0], StdioChannel) else ""

    async def read(self) -> ProbeResult:
        """Everything that the server lists now. The first reading opens the connection."""
        reading = self._reading = Reading()
        try:
            async with asyncio.timeout(CHECK_TIMEOUT_SECONDS):
                if self._session is None:
                    await self._open(reading)
                else:
                    self._session.channel.renew_allowance()
                    reading.add_instructions(self._instructions)
                    await read_pinned_lists(self._session, reading, _HEAD_START_SECONDS)
                    reading.is_complete = not reading.faults
        except TimeoutError:
            reading.faults.append(Silent(f"The server did not answer within {CHECK_TIMEOUT_SECONDS:g} s."))
        return reading.result()

    async def request(self, method: str, params: JsonObject, headers: Mapping[str, str]) -> Message:
        """Raises Fault."""
        if (session := self._session) is None:
            raise Fault("The connection has ended.")
        session.channel.renew_allowance()
        return await session.channel.request(method, params | session.envelope, acts=True, headers=headers)

    async def close(self) -> None:
        self._session = None
        if self._listener:
            self._listener.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                for channel in self._channels:
                    channel.on_change = lambda: None
                    if channel.transport != "streamable-http":  # where each reply has a stream of its own
                        channel.abandon()
                    await channel.close()

    def _on_stray(self, reply: Message) -> None:
        if self._session is None:  # later ones answer cancelled calls, and are never served
            self._reading.add_stray(reply)

    async def _open(self, reading: Reading) -> None:
        negotiation = Negotiation(self._channels, None, reading, CHECK_TIMEOUT_SECONDS)
        await negotiation.run(None, with_resources=False)
        if reading.is_complete and negotiation.session:
            self._session, self._instructions = negotiation.session, reading.descriptor.instructions
            self._session.channel.on_change = self._on_change
            self._listener = asyncio.create_task(self._listen(self._session))

    async def _listen(self, session: Session) -> None:
        """Notices have no replay, so a stream that ends is itself a reason to look."""
        shortest, longest = _RELISTEN_SECONDS
        pause, clock = shortest, asyncio.get_running_loop().time
        while True:
            began = clock()
            try:
                if not await session.listen():
                    return
            except Rejected:
                return  # it sends none
            except ScanningError:
                pass
            self._on_change()
            pause = shortest if clock() - began > pause else min(2 * pause, longest)
            await asyncio.sleep(pause)

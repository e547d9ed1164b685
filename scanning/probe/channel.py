"""JSON-RPC over any transport: pairs replies with requests, and turns down what the server asks for."""

import asyncio
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar

from mcp_types import INVALID_REQUEST, JSONRPC_VERSION

from scanning.errors import ScanningError
from scanning.jsonvalue import JsonObject
from scanning.probe.faults import Fault, Final, as_fault
from scanning.probe.messages import MAX_MESSAGES, Message, decode
from scanning.probe.records import Transport

_LINGER_SECONDS = 0.25  # for a stream to end, or to give a second reply, after its first
_MAX_REFUSALS = 32
_DECODE_ON_THREAD_BYTES = 256 * 1024


@dataclass(slots=True)
class Call:
    """A request that awaits its reply."""

    limit: asyncio.Timeout
    acts: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    reply: Message | None = None
    misaddressed: Message | None = None  # came in this request's own response, under another id
    fault: Fault | None = None


class Channel(ABC):
    transport: ClassVar[Transport]

    def __init__(self, on_stray: Callable[[Message], None]) -> None:
        """`on_stray` gets each result that `request` doesn't return, since another client might take it."""
        self.version: str | None = None  # the revision in use, once it is known
        self.notices: set[str] = set()
        self.on_change: Callable[[], None] = lambda: None  # after a change notice, or the channel's end
        self._on_stray = on_stray
        self._calls: dict[float | None, Call] = {}
        self._ids = itertools.count(1)
        self._tasks: set[asyncio.Task[None]] = set()
        self._linger = _LINGER_SECONDS
        self._received = self._refused = 0
        self._broken: Fault | None = None

    @property
    def is_broken(self) -> bool:
        return self._broken is not None

    @abstractmethod
    async def open(self) -> None:
        """Get ready for a handshake, which may not be the first. Raises ScanningError."""

    @abstractmethod
    async def _send(self, message: JsonObject, call: Call | None) -> None:
        """Raises ScanningError."""

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def hold_stream(self) -> bool:
        """Receive notices until their stream ends. Return False at once if they have no stream apart."""
        return False

    def abandon(self) -> None:
        """Fail the requests that still wait."""
        self._break(Fault("The connection was closed before the reply. The call may have run."))

    def renew_allowance(self) -> None:
        """The limits on messages are sized for one probe, so a lasting connection renews them."""
        self._received = self._refused = 0

    async def request(
        self, method: str, params: JsonObject, *, acts: bool = False, headers: Mapping[str, str] | None = None
    ) -> Message:
        """Return a reply that has a result. Raises Fault.

        A request that `acts` is never sent twice, and the server hears if it is cancelled. `headers` go with
        it where the revision and the transport have them.
        """
        if self._broken:
            raise self._broken
        number = next(self._ids)
        call = self._calls[number] = Call(asyncio.timeout(None), acts, headers or {})
        message = {"jsonrpc": JSONRPC_VERSION, "id": number, "method": method, "params": params}
        try:
            async with call.limit:
                try:
                    await self._send(message, call)
                    await call.settled.wait()
                finally:
                    del self._calls[number]
        except TimeoutError:
            self._linger = 0  # this server leaves its streams open, so don't wait for each one
        except ScanningError as error:
            fault = as_fault(error)
            if call.reply is None or fault.kind == "unpinnable":
                call.fault = fault
        except asyncio.CancelledError:
            self._set_aside(call.reply)
            if acts:
                notice = {"method": "notifications/cancelled", "params": {"requestId": number}}
                self._spawn(self._answer({"jsonrpc": JSONRPC_VERSION, **notice}))
            raise
        if call.fault:
            self._set_aside(call.reply)
            raise call.fault
        assert call.reply
        if call.reply.error:
            raise call.reply.error
        return call.reply

    async def notify(self, method: str) -> None:
        """Raises Fault."""
        try:
            await self._send({"jsonrpc": JSONRPC_VERSION, "method": method}, None)
        except ScanningError as error:
            raise as_fault(error) from None

    async def _receive(self, data: bytes, carrier: Call | None = None) -> bool:
        """Handle data that came in the response to `carrier`, if any. Return whether it was JSON-RPC."""
        large = len(data) > _DECODE_ON_THREAD_BYTES
        messages = await asyncio.to_thread(decode, data) if large else decode(data)
        for message in messages:
            if message.result is not None or message.error:
                self._route(message, carrier)
            elif isinstance(message.method, str) and message.id is not None:
                self._refuse(message)
            elif isinstance(message.method, str) and message.method.endswith("/list_changed"):
                self.notices.add(message.method)
                self.on_change()
        self._received += len(messages) or 1
        if self._received > MAX_MESSAGES:
            raise Final(
                f"The server sent more than {MAX_MESSAGES:,} messages or lines. "
                "Check that it speaks MCP, and what it logs."
            )
        return bool(messages)

    def _route(self, reply: Message, carrier: Call | None) -> None:
        call = self._calls.get(reply.number)
        if call and (call.reply is None or call.reply.error):
            self._settle(call, reply)
            return
        self._set_aside(reply)
        if carrier and (carrier.misaddressed is None or carrier.misaddressed.error):
            carrier.misaddressed = reply

    def _settle(self, call: Call, reply: Message) -> None:
        call.reply = reply
        if not call.settled.is_set():
            call.settled.set()
            call.limit.reschedule(asyncio.get_running_loop().time() + self._linger)

    def _set_aside(self, reply: Message | None) -> None:
        if reply and reply.result is not None:
            self._on_stray(reply)

    def _break(self, fault: Fault) -> None:
        """The stream that carries every reply has ended."""
        self._broken = fault
        self.on_change()
        for call in self._calls.values():
            if not call.settled.is_set():
                call.fault = fault
                call.settled.set()

    def _refuse(self, request: Message) -> None:
        self._refused += 1
        if self._refused > _MAX_REFUSALS or not isinstance(request.id, str | int):
            return
        refusal = {"error": {"code": INVALID_REQUEST, "message": "This client takes no requests."}}
        answer = {"result": {}} if request.method == "ping" else refusal
        self._spawn(self._answer({"jsonrpc": JSONRPC_VERSION, "id": request.id, **answer}))

    async def _answer(self, message: JsonObject) -> None:
        with suppress(ScanningError):
            await self._send(message, None)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

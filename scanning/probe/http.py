"""The two HTTP transports: streamable HTTP, and the HTTP+SSE that came before it."""

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field

from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from scanning.errors import ScanningError
from scanning.jsonvalue import JsonObject
from scanning.outbound.client import GuardedClient
from scanning.outbound.errors import BadUrlError, TooLargeError, TransferError, UnsupportedEncodingError
from scanning.outbound.response import Response
from scanning.outbound.syntax import Url
from scanning.probe.channel import Call, Channel
from scanning.probe.faults import Fault, Rejected, SessionLost, as_fault, status_fault
from scanning.probe.framing import BodyParser, Event, EventParser
from scanning.probe.messages import MAX_MESSAGE_BYTES, Message, decode, too_large

_EVENTS = "text/event-stream"
_POST_HEADERS = {"Accept": f"application/json, {_EVENTS}", "Content-Type": "application/json"}
_SESSION_HEADER = "Mcp-Session-Id"

_MAX_STREAM_BYTES = 4 * MAX_MESSAGE_BYTES
_MAX_SKIMMED_BYTES = 64 * 1024
_SKIM_SECONDS = 0.5
_LISTEN_AFTER_SECONDS = 1.0
_MIN_RESUME_SECONDS = 0.05


@dataclass(frozen=True)
class Endpoint:
    client: GuardedClient
    url: Url
    headers: Mapping[str, str] = field(repr=False)
    seconds: float
    max_bytes: int = _MAX_STREAM_BYTES  # of one response


class HttpChannel(Channel):
    def __init__(self, endpoint: Endpoint, on_stray: Callable[[Message], None]) -> None:
        super().__init__(on_stray)
        self._endpoint = endpoint

    def _http(
        self,
        verb: str,
        url: Url,
        headers: Mapping[str, str],
        message: JsonObject | None = None,
        call: Call | None = None,
    ) -> AbstractAsyncContextManager[Response]:
        version = {"MCP-Protocol-Version": self.version} if self.version else {}
        return self._endpoint.client.request(
            verb,
            url,
            headers={**self._endpoint.headers, **version, **headers},
            body=None if message is None else json.dumps(message).encode(),
            max_bytes=self._endpoint.max_bytes,
            seconds=self._endpoint.seconds,
            repeatable=not (call and call.acts),
        )

    async def _check_status(self, response: Response, *, in_session: bool) -> None:
        if response.status < 400:
            return
        error = None
        with suppress(ScanningError):
            parser = BodyParser(response.headers.get("content-type", ""))
            for event in [*parser.feed(await _skim(response)), *parser.finish()]:
                for message in decode(event.data):
                    self._set_aside(message)
                    error = error or message.error
        raise status_fault(
            response.status, in_session=in_session, error=error, retry_after=response.retry_after
        )

    async def _read(self, response: Response, carrier: Call | None) -> BodyParser:
        """Handle every message in the body. One that breaks off is an error only if it can't be resumed."""
        parser = BodyParser(response.headers.get("content-type", ""))
        broken = None
        try:
            async for chunk in response.chunks:
                for event in parser.feed(chunk):
                    await self._on_event(event, response, carrier)
                if parser.is_foreign:
                    await _skim(response)
        except TooLargeError:
            if parser.is_padded_json:
                raise too_large() from None
            raise Fault("The server sends an endless stream with no reply in it. Check the URL.") from None
        except UnsupportedEncodingError:
            if not parser.is_html:
                raise
        except TransferError as error:
            broken = error
        for event in parser.finish():
            await self._on_event(event, response, carrier)
        if broken and not parser.events.last_id:
            raise broken
        return parser

    async def _on_event(self, event: Event, response: Response, carrier: Call | None) -> None:
        if event.data:
            await self._receive(event.data, carrier)


async def _skim(response: Response) -> bytes:
    """The start of a body that isn't worth a wait. Reading a short one to its end frees the connection."""
    start = b""
    with suppress(TimeoutError, ScanningError):
        async with asyncio.timeout(_SKIM_SECONDS):
            async for chunk in response.chunks:
                start += chunk
                if len(start) > _MAX_SKIMMED_BYTES:
                    await response.chunks.aclose()
    return start


def _not_mcp(parser: BodyParser) -> Rejected:
    what = "an HTML page, not MCP" if parser.is_html else "something that is not an MCP reply"
    return Rejected(
        f"The server answered with {what}. Check that the URL is the MCP endpoint, "
        "which often ends in /mcp or /sse, and that no sign-in page is in front of it."
    )


class StreamableChannel(HttpChannel):
    transport = "streamable-http"

    def __init__(self, endpoint: Endpoint, on_stray: Callable[[Message], None]) -> None:
        super().__init__(endpoint, on_stray)
        self._url = endpoint.url
        self._session: dict[str, str] = {}  # its header
        self._listening = False

    async def open(self) -> None:
        await self.close()

    async def close(self) -> None:
        await super().close()
        session, self._session, self._listening = self._session, {}, False
        if session:
            with suppress(ScanningError):
                async with self._http("DELETE", self._url, session) as response:
                    await _skim(response)

    async def _send(self, message: JsonObject, call: Call | None) -> None:
        if call is None or self.version is None or self.version in MODERN_PROTOCOL_VERSIONS:
            await self._post(message, call)
            return
        # A server may put its own request, or the reply, on the session's stream. Few do, so open it late.
        timer = asyncio.get_running_loop().call_later(_LISTEN_AFTER_SECONDS, self._start_listening)
        try:
            await self._post(message, call)
        finally:
            timer.cancel()

    async def _post(self, message: JsonObject, call: Call | None) -> None:
        headers = _POST_HEADERS | self._session
        modern = self.version in MODERN_PROTOCOL_VERSIONS
        if modern and "method" in message:
            headers["Mcp-Method"] = message["method"]
            headers.update(call.headers if call else {})
        async with self._http("POST", self._url, headers, message, call) as response:
            await self._check_status(response, in_session=bool(self._session))
            self._url = response.url
            if message.get("method") == "initialize" and (session := response.headers.get("mcp-session-id")):
                self._session = {_SESSION_HEADER: session}
            if call is None:
                await _skim(response)
                return
            parser = await self._read(response, call)
        if not modern and (parser.events.last_id or (response.status == 202 and self.version)):
            try:
                await self._resume(call, parser.events)
            except SessionLost as lost:  # the request was taken, so it may have had its effect
                raise (Fault(str(lost)) if call.acts else lost) from None
        if call.reply is None:
            if call.misaddressed is None:
                raise _not_mcp(parser)
            self._settle(call, call.misaddressed)

    async def _resume(self, call: Call, events: EventParser) -> None:
        """Fetch a reply that the server left for a later GET."""
        pause = _MIN_RESUME_SECONDS
        while not (call.reply or call.misaddressed):
            pause = max(events.retry_seconds or pause, _MIN_RESUME_SECONDS)
            await asyncio.sleep(pause)
            last_id = events.last_id
            events = await self._get(call, last_id)
            if not events.last_id:
                if not last_id:
                    return
                events.last_id, pause = last_id, 2 * pause

    async def _get(self, carrier: Call | None, last_id: bytes = b"") -> EventParser:
        resume = {"Last-Event-ID": last_id.decode(errors="replace")} if last_id else {}
        async with self._http("GET", self._url, {"Accept": _EVENTS, **self._session, **resume}) as response:
            await self._check_status(response, in_session=bool(self._session))
            return (await self._read(response, carrier)).events

    async def hold_stream(self) -> bool:
        self._listening = True
        await self._get(None)
        return True

    def _start_listening(self) -> None:
        if not self._listening:
            self._listening = True
            self._spawn(self._listen())

    async def _listen(self) -> None:
        try:
            await self._get(None)
        except ScanningError as error:  # the stream is optional
            if (fault := as_fault(error)).kind == "unpinnable":
                self._break(fault)


class SseChannel(HttpChannel):
    transport = "sse"

    _post_url: Url | None = None

    async def open(self) -> None:
        await self.close()
        self._post_url = self._broken = self.version = None
        self._announced = asyncio.Event()
        self._spawn(self._listen())
        await self._announced.wait()
        if self._broken:
            raise self._broken

    async def _listen(self) -> None:
        try:
            async with self._http("GET", self._endpoint.url, {"Accept": _EVENTS}) as response:
                await self._check_status(response, in_session=False)
                parser = await self._read(response, None)
            lost = SessionLost("The server closed its event stream. Check its log, and its proxy's timeouts.")
            self._break(lost if self._post_url else _not_mcp(parser))
        except ScanningError as error:
            fault = as_fault(error)
            if self._post_url is None and fault.kind == "unpinnable":
                fault = _not_mcp(BodyParser(""))  # nothing has been asked yet, so this is no result
            self._break(SessionLost(str(error)) if self._post_url and type(error) is TransferError else fault)
        self._announced.set()

    async def _on_event(self, event: Event, response: Response, carrier: Call | None) -> None:
        if event.name != b"endpoint":
            await super()._on_event(event, response, carrier)
            return
        try:
            url = response.url.join(event.data.decode(errors="replace").strip())
        except BadUrlError:
            url = None
        if url is None or url.origin != response.url.origin:
            raise Fault(
                "The server's event stream asks for messages at another origin or an invalid URL. "
                "Use that origin's URL, or fix the server's public address."
            )
        self._post_url = url
        self._announced.set()

    async def _send(self, message: JsonObject, call: Call | None) -> None:
        assert self._post_url
        async with self._http("POST", self._post_url, _POST_HEADERS, message, call) as response:
            await self._check_status(response, in_session=self.version is not None)
            if call:
                await self._read(response, call)
            else:
                await _skim(response)


def channels_to(endpoint: Endpoint, declared: str, on_stray: Callable[[Message], None]) -> list[Channel]:
    """Both transports, the declared one first."""
    channels: list[Channel] = [StreamableChannel(endpoint, on_stray), SseChannel(endpoint, on_stray)]
    return channels[::-1] if declared == "sse" else channels

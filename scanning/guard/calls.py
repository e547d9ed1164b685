"""The way of one call through the guard, and its line in the log."""

import asyncio
import json
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson
from mcp.server.context import ServerRequestContext
from mcp.shared.inbound import encode_header_value, mcp_param_headers, x_mcp_header_map
from mcp_types.methods import serialize_server_result

from scanning.guard.arguments import Schemas, check_for_secrets
from scanning.guard.confirmation import Confirmations, InputRequired
from scanning.guard.leaks import Redactor
from scanning.guard.refusals import Refusal
from scanning.guard.roster import Roster
from scanning.guard.screening import Screened, screen
from scanning.guard.settings import Settings
from scanning.guard.upstream import Offer
from scanning.jsonvalue import JsonObject
from scanning.probe.faults import Fault, SessionLost

_TAINTED = {"private_data", "untrusted_content"}
_SCREEN_ON_THREAD_BYTES = 32 * 1024
_MAX_LOGGED_NAME = 200
_WINDOW_SECONDS = 60


class Calls:
    """Holds what one client's connection has seen and spent."""

    def __init__(
        self, roster: Roster, settings: Settings, redactor: Redactor, log: Callable[[str], None]
    ) -> None:
        self._roster = roster
        self._settings = settings
        self._redactor = redactor
        self._log = log
        self._schemas = Schemas()
        self._confirmations = Confirmations()
        self._recent: defaultdict[str, deque[float]] = defaultdict(deque)  # times of calls, by server
        self._seen: set[str] = set()

    async def handle(
        self, context: ServerRequestContext[Any, Any], kind: str, name: str, arguments: JsonObject
    ) -> JsonObject:
        """Call a tool or get a prompt. Raises Refusal."""
        client = context.session.client_params
        record: JsonObject = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "who": self._settings.user,
            "client": self._loggable(client.client_info.name) if client else None,
            "server": None,
            kind.removesuffix("s"): self._loggable(name),
            "decision": "cancelled",
            "reason": None,
        }
        try:
            screened = await self._pass(context, kind, name, arguments, record)
        except InputRequired as question:
            record.clear()  # the repeated call is the one that counts
            return question.result
        except Refusal as refusal:
            record |= {"decision": "refused", "reason": refusal.code, "detail": refusal.reason}
            raise
        else:
            record |= {"decision": "allowed", "reason": record["reason"] or "approved"}
            record["notes"] = screened.notes
            return screened.result
        finally:
            if record:
                self._log(json.dumps(record | {"server": self._roster.server_of(name)}))

    def _loggable(self, text: str) -> str:
        return self._redactor.redact(text)[:_MAX_LOGGED_NAME]

    async def _pass(
        self,
        context: ServerRequestContext[Any, Any],
        kind: str,
        name: str,
        arguments: JsonObject,
        record: JsonObject,
    ) -> Screened:
        offer = await self._roster.find(kind, name)
        if kind == "tools":
            self._schemas.check(offer.item, arguments)
        check_for_secrets(arguments, self._redactor)
        why = self._why_confirm(offer)
        if not (why and self._confirmations.is_answer(context)):  # which was counted when it was asked
            self._spend(offer.upstream.entry.name)
        if why:
            await self._confirmations.require(context, offer, arguments, why)
            record["reason"] = "confirmed"
            offer = await self._find_again(offer)
        result = await self._send(offer, context.method, arguments)
        self._seen |= offer.labels
        screened = await self._screen(result)
        self._seen |= screened.labels
        try:
            self._roster.find_now(kind, name)
        except Refusal as refusal:
            if refusal.code != "server_unavailable":
                raise Refusal(
                    refusal.code, f"The call ran, but its result is withheld. {refusal.reason}"
                ) from None
        screened.result = _conforming(screened.result, context)
        return screened

    async def _find_again(self, offer: Offer) -> Offer:
        """After a wait, in which anything may have changed."""
        current = await self._roster.find(offer.item.kind, offer.name)
        if (current.item.hash, current.pin) != (offer.item.hash, offer.pin):
            raise Refusal(
                "withdrawn", "Its approval changed during the call, so nothing was sent. Try again."
            )
        return current

    def _spend(self, server: str) -> None:
        recent, now, limit = self._recent[server], time.monotonic(), self._settings.calls_per_minute
        while recent and recent[0] <= now - _WINDOW_SECONDS:
            recent.popleft()
        if len(recent) >= limit:
            wait = math.ceil(recent[0] + _WINDOW_SECONDS - now)
            raise Refusal("rate_limited", f"{server} takes {limit} calls a minute. Try again in {wait} s.")
        recent.append(now)

    def _why_confirm(self, offer: Offer) -> str | None:
        if "outbound" in offer.labels and self._seen >= _TAINTED:
            return "It can send data out, and this session has read both private data and outsiders' text."
        return "A reviewer has marked it as sensitive." if offer.pin.get("access") == "sensitive" else None

    async def _send(self, offer: Offer, method: str, arguments: JsonObject) -> JsonObject:
        params = {"name": offer.item.name, "arguments": arguments}
        headers = mcp_param_headers(x_mcp_header_map(offer.item.value.get("inputSchema")), arguments)
        headers["Mcp-Name"] = encode_header_value(offer.item.name or "")
        server, seconds = offer.upstream.entry.name, self._settings.call_seconds
        try:
            async with asyncio.timeout(seconds):
                try:
                    result = await offer.upstream.request(method, params, headers)
                except SessionLost:
                    result = await (await self._find_again(offer)).upstream.request(method, params, headers)
        except TimeoutError:
            reason = f"{server} gave no result within {seconds:g} s. The call may have run."
            raise Refusal("server_unavailable", reason) from None
        except Fault as fault:
            if (
                fault.said and offer.item.kind == "tools"
            ):  # the model can often mend this, once it is screened
                text = f"Error {fault.code}: {fault.said}".encode(errors="replace").decode()
                return {"isError": True, "content": [{"type": "text", "text": text}]}
            if fault.kind == "unpinnable":
                raise Refusal(
                    "result_too_large", "The call ran, but its result is too large or deep."
                ) from None
            raise Refusal("server_unavailable", f"{server} gave no result. {fault}") from None
        if result.get("resultType", "complete") != "complete":
            raise Refusal("result_invalid", f"{server} asks for input, which the guard doesn't pass on.")
        return result

    async def _screen(self, result: JsonObject) -> Screened:
        arguments = result, self._redactor, self._settings.max_text_bytes
        try:
            is_large = len(orjson.dumps(result)) > _SCREEN_ON_THREAD_BYTES
        except TypeError:  # an integer past 64 bits
            is_large = True
        try:
            return await asyncio.to_thread(screen, *arguments) if is_large else screen(*arguments)
        except Refusal as refusal:
            if refusal.code == "result_withheld":
                self._seen.add("untrusted_content")
            raise


def _conforming(result: JsonObject, context: ServerRequestContext[Any, Any]) -> JsonObject:
    """Checked here, because the SDK's own complaint would quote the result in the log."""
    main = "content" if context.method == "tools/call" else "messages"
    with suppress(ValueError):
        complete = {"resultType": "complete", main: [], **result}
        conforming = serialize_server_result(context.method, context.protocol_version, complete)
        if main in conforming:  # or else it has only passed for a request for input
            return conforming
    raise Refusal("result_invalid", "The call ran, but its result is not valid MCP.")

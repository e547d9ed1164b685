"""The MCP server that the agent's client talks to."""

import asyncio
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, TypeAlias

import mcp_types as types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import PromptsListChanged, ToolsListChanged
from mcp_types.methods import serialize_server_result

from scanning.client import CatalogClient
from scanning.guard.calls import Calls
from scanning.guard.leaks import Redactor
from scanning.guard.names import SEPARATOR
from scanning.guard.refusals import META_KEY, Refusal
from scanning.guard.roster import Roster
from scanning.guard.settings import Settings
from scanning.guard.stdio import standard_streams
from scanning.guard.upstream import Offer
from scanning.jsonvalue import JsonObject

Context: TypeAlias = ServerRequestContext[Any, Any]

_UNCACHED = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
_KINDS = ("tools", "prompts")
_GATHER_SECONDS = 0.05  # changes that come together make one notice


class Front:
    def __init__(self, roster: Roster, calls: Calls) -> None:
        self._roster = roster
        self._calls = calls
        self._bus = InMemorySubscriptionBus()
        self._handshake_session: ServerSession | None = None
        self._known = dict.fromkeys(_KINDS, frozenset[tuple[str, str]]())  # what the client last heard of
        self._changed = asyncio.Event()
        roster.on_change = self._changed.set

        self.server: Server[Any] = Server(
            "pinledger", version=version("pinledger"), on_subscriptions_listen=ListenHandler(self._bus)
        )
        self.server.middleware = [self._greet]  # in place of the SDK's tracing
        self.server.add_request_handler("tools/list", types.PaginatedRequestParams, self._list)
        self.server.add_request_handler("prompts/list", types.PaginatedRequestParams, self._list)
        self.server.add_request_handler("tools/call", types.CallToolRequestParams, self._call_tool)
        self.server.add_request_handler("prompts/get", types.GetPromptRequestParams, self._get_prompt)

    async def announce_changes(self) -> None:
        await self._roster.started.wait()
        self._known = {kind: self._state(kind) for kind in _KINDS}
        while True:
            await self._changed.wait()
            await asyncio.sleep(_GATHER_SECONDS)
            self._changed.clear()
            for kind in _KINDS:
                if self._known[kind] != (state := self._state(kind)):
                    self._known[kind] = state
                    await self._announce(kind)

    def _state(self, kind: str) -> frozenset[tuple[str, str]]:
        return frozenset((offer.name, offer.item.hash) for offer in self._roster.offers(kind))

    async def _announce(self, kind: str) -> None:
        if session := self._handshake_session:
            await (
                session.send_tool_list_changed() if kind == "tools" else session.send_prompt_list_changed()
            )
        else:
            await self._bus.publish(ToolsListChanged() if kind == "tools" else PromptsListChanged())

    async def _greet(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.method == "notifications/initialized":
            self._handshake_session = ctx.session
        result = await call_next(ctx)
        if ctx.method in ("initialize", "server/discover") and isinstance(result, dict):
            await self._roster.started.wait()
            if instructions := self._instructions():
                result["instructions"] = instructions
        return result

    def _instructions(self) -> str:
        if problem := self._roster.catalog_problem():
            return str(problem)
        return "\n\n".join(
            f"About the tools whose names start with {each.prefix}{SEPARATOR}:\n{each.instructions}"
            for each in self._roster.upstreams()
            if each.offers and isinstance(each.instructions, str)
        )

    async def _list(self, context: Context, _: types.PaginatedRequestParams) -> JsonObject:
        await self._roster.started.wait()
        kind = context.method.removesuffix("/list")
        return {**_UNCACHED, kind: _valid(context, kind, list(map(_listed, self._roster.offers(kind))))}

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> JsonObject:
        try:
            return await self._calls.handle(context, "tools", params.name, params.arguments or {})
        except Refusal as refusal:
            return {"resultType": "complete", **refusal.to_result()}

    async def _get_prompt(self, context: Context, params: types.GetPromptRequestParams) -> JsonObject:
        try:
            return await self._calls.handle(context, "prompts", params.name, params.arguments or {})
        except Refusal as refusal:
            raise MCPError(types.INVALID_PARAMS, str(refusal), {META_KEY: refusal.to_json()}) from None


def _listed(offer: Offer) -> JsonObject:
    # No hash covers a plain `execution`, and the guard runs no tasks.
    return {key: value for key, value in offer.item.value.items() if key != "execution"} | {
        "name": offer.name
    }


def _valid(context: Context, kind: str, items: list[JsonObject]) -> list[JsonObject]:
    """Clients refuse a whole list for one malformed item, which would let one server hide the others."""
    try:
        serialize_server_result(context.method, context.protocol_version, {**_UNCACHED, kind: items})
    except ValueError:
        half = len(items) // 2
        return _valid(context, kind, items[:half]) + _valid(context, kind, items[half:]) if half else []
    return items


async def serve_stdio(client: CatalogClient, settings: Settings, log: Callable[[str], None]) -> None:
    """Until the input ends. `log` gets a line of JSON for each call. Raises CatalogError for a bad set-up."""
    secrets = [value for inputs in settings.inputs.values() for value in inputs.secrets.values()]
    redactor = Redactor([settings.token, *secrets])
    roster = Roster(client, settings, redactor)
    front = Front(roster, Calls(roster, settings, redactor, log))

    async def converse() -> None:
        notices = NotificationOptions(tools_changed=True, prompts_changed=True)
        async with stdio_server(*await standard_streams()) as (incoming, outgoing):
            await front.server.run(incoming, outgoing, front.server.create_initialization_options(notices))

    tasks = [asyncio.create_task(work) for work in (roster.run(), front.announce_changes(), converse())]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()

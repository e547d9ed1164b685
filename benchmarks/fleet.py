"""Any number of 20-tool MCP servers behind one loopback port, at /N/mcp, in a process of their own."""

import json
import multiprocessing
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import uvicorn

TOOLS_EACH = 20
MODERN, LEGACY = "2026-07-28", "2025-06-18"

Message = dict[str, Any]


@cache
def tools_of(server: str) -> str:
    properties = {
        "project": {"type": "string", "description": "The project's key, as shown in its settings."},
        "query": {"type": "string", "description": "Words to look for in the title and the body."},
        "limit": {"type": "integer", "description": "How many to return.", "minimum": 1, "default": 20},
    }
    tools = [
        {
            "name": f"list_kind{index}_of_{server}",
            "description": f"Lists the records of kind {index} in a project, newest first, with owners.",
            "inputSchema": {"type": "object", "properties": properties, "required": ["project"]},
            "annotations": {"readOnlyHint": True},
        }
        for index in range(TOOLS_EACH)
    ]
    return json.dumps(tools)


@dataclass
class _App:
    revision: str
    listings: Any  # a shared counter

    async def __call__(
        self,
        scope: Message,
        receive: Callable[[], Awaitable[Message]],
        send: Callable[[Message], Awaitable[None]],
    ) -> None:
        body, more = b"", True
        while more:
            part = await receive()
            body, more = body + part.get("body", b""), part.get("more_body", False)
        request = json.loads(body or "{}")
        reply = self._answer(scope["path"].split("/")[1], request).encode() if "id" in request else b""
        status = 200 if reply else 202 if body else 405
        headers = [(b"content-type", b"application/json"), (b"content-length", str(len(reply)).encode())]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": reply})

    def _answer(self, server: str, request: Message) -> str:
        modern = self.revision == MODERN
        hints = '"resultType":"complete","ttlMs":0,"cacheScope":"private",' if modern else ""
        if request["method"] == "tools/list":
            self.listings.value += 1
            member = f'"result":{{{hints}"tools":{tools_of(server)}}}'
        elif request["method"] == "server/discover" and modern:
            member = f'"result":{{{hints}"supportedVersions":["{MODERN}"],"capabilities":{{"tools":{{}}}}}}'
        elif request["method"] == "initialize" and not modern:
            info = {"name": server, "version": "1"}
            greeting = {"protocolVersion": self.revision, "capabilities": {"tools": {}}, "serverInfo": info}
            member = f'"result":{json.dumps(greeting)}'
        else:
            member = '"error":{"code":-32601,"message":"Method not found"}'
        return f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])},{member}}}'


@dataclass(frozen=True)
class Fleet:
    port: int
    _listings: Any

    def url(self, server: int) -> str:
        return f"http://127.0.0.1:{self.port}/{server}/mcp"

    @property
    def listings(self) -> int:
        """How often tools have been listed."""
        return int(self._listings.value)


def _serve(app: _App, listener: socket.socket) -> None:
    uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error", interface="asgi3")).run([listener])


@contextmanager
def running_fleet(revision: str = LEGACY) -> Iterator[Fleet]:
    listings = multiprocessing.Value("q", 0, lock=False)
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        process = multiprocessing.Process(
            target=_serve, args=(_App(revision, listings), listener), daemon=True
        )
        process.start()
        try:
            yield Fleet(listener.getsockname()[1], listings)
        finally:
            process.kill()
            process.join()

"""Any number of 20-tool MCP servers, spread over loopback ports, in a process of their own.

Each listing ends its connection, as if every server had a host to itself and checks were minutes apart.
"""

import asyncio
import json
import multiprocessing
import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trustme

TOOLS_EACH = 20
HOSTS = 100
MODERN, LEGACY = "2026-07-28", "2025-06-18"

_NOTICE = b'data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n'
_PROPERTIES = {
    "project": {"type": "string", "description": "The project's key, as shown in its settings."},
    "query": {"type": "string", "description": "Words to look for in the title and the body."},
    "limit": {"type": "integer", "description": "How many to return.", "minimum": 1, "default": 20},
}
_TOOLS = json.dumps(
    [
        {
            "name": f"list_kind{index}_of_NUMBER",
            "description": f"Lists the records of kind {index} in a project, newest first, with owners.",
            "inputSchema": {"type": "object", "properties": _PROPERTIES, "required": ["project"]},
            "annotations": {"readOnlyHint": True},
        }
        for index in range(TOOLS_EACH)
    ]
)


def tools_of(server: int) -> str:
    return _TOOLS.replace("NUMBER", str(server))


@dataclass(frozen=True)
class Addresses:
    scheme: str
    ports: tuple[int, ...]

    def url(self, server: int) -> str:
        return f"{self.scheme}://127.0.0.1:{self.ports[server % len(self.ports)]}/{server}/mcp"


@dataclass
class _Servers:
    """Speaks only as much HTTP as MCP clients need, to leave the cores to what is being measured."""

    revision: str
    offer_notices: bool
    listings: int = 0
    hanging: set[int] = field(default_factory=set)
    changed: set[int] = field(default_factory=set)
    streams: dict[int, asyncio.StreamWriter] = field(default_factory=dict)

    def hang(self, servers: set[int]) -> None:
        self.hanging = servers

    def change(self, server: int) -> None:
        self.changed.add(server)
        if stream := self.streams.get(server):
            stream.write(_NOTICE)

    def count_listings(self) -> int:
        return self.listings

    def subscribed(self) -> list[int]:
        return sorted(self.streams)

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.IncompleteReadError):
            while await self._exchange(reader, writer):
                pass
        writer.close()

    async def _exchange(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        """Returns whether the connection goes on."""
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        server, length = int(head.split(b"/")[1]), head.partition(b"content-length:")[2].split(b"\r")[0]
        request = json.loads(await reader.readexactly(int(length or 0)) or "{}")
        method = request.get("method")
        if server in self.hanging:
            return bool(await reader.read())
        if self.offer_notices and (head.startswith(b"get") or method == "subscriptions/listen"):
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
            self.streams[server] = writer
            with suppress(OSError):
                await reader.read()
            if self.streams.get(server) is writer:
                del self.streams[server]
            return False
        body = self._answer(server, request) if "id" in request else ""
        status, is_last = 200 if body else 202 if request else 405, method == "tools/list"
        fields = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        fields += "Connection: close\r\n" * is_last
        writer.write(f"HTTP/1.1 {status} Fleet\r\n{fields}\r\n{body}".encode())
        return not is_last

    def _answer(self, server: int, request: dict[str, Any]) -> str:
        modern, capabilities = self.revision == MODERN, {"tools": {"listChanged": self.offer_notices}}
        hints = '"resultType":"complete","ttlMs":0,"cacheScope":"private",' if modern else ""
        if request["method"] == "tools/list":
            self.listings += 1
            tools = tools_of(server).replace("newest", "oldest", server in self.changed)
            member = f'"result":{{{hints}"tools":{tools}}}'
        elif request["method"] == "server/discover" and modern:
            greeting = {"supportedVersions": [MODERN], "capabilities": capabilities}
            member = f'"result":{{{hints}{json.dumps(greeting)[1:]}'
        elif request["method"] == "initialize" and not modern:
            info = {"name": str(server), "version": "1"}
            greeting = {"protocolVersion": self.revision, "capabilities": capabilities, "serverInfo": info}
            member = f'"result":{json.dumps(greeting)}'
        else:
            member = '"error":{"code":-32601,"message":"Method not found"}'
        return f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])},{member}}}'


@dataclass(frozen=True)
class Fleet(Addresses):
    ca_file: Path
    _pipe: Any

    def ask(self, method: str, *arguments: object) -> Any:
        """Calls a method of the servers, in their process."""
        self._pipe.send((method, arguments))
        return self._pipe.recv()

    @property
    def addresses(self) -> Addresses:
        """For another process."""
        return Addresses(self.scheme, self.ports)

    @property
    def listings(self) -> int:
        """How often tools have been listed."""
        return int(self.ask("count_listings"))


async def _serve(
    servers: _Servers, listeners: list[socket.socket], tls: ssl.SSLContext | None, pipe: Any
) -> None:
    def obey() -> None:
        method, arguments = pipe.recv()
        pipe.send(getattr(servers, method)(*arguments))

    asyncio.get_running_loop().add_reader(pipe, obey)
    started = [
        await asyncio.start_server(servers.converse, sock=each, ssl=tls, backlog=1024) for each in listeners
    ]
    await started[0].serve_forever()


@contextmanager
def running_fleet(revision: str = LEGACY, *, tls: bool = False, notices: bool = False) -> Iterator[Fleet]:
    with ExitStack() as stack:
        authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
        ca_file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "ca.pem"
        authority.cert_pem.write_to_path(ca_file)
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(HOSTS)]
        for listener in listeners:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ours, theirs = multiprocessing.Pipe()
        serving = _Servers(revision, notices), listeners, context if tls else None, theirs
        process = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(_serve(*serving)))
        process.start()
        stack.callback(process.join)
        stack.callback(process.kill)
        ports = tuple(listener.getsockname()[1] for listener in listeners)
        yield Fleet("https" if tls else "http", ports, ca_file, ours)

"""A scriptable MCP server on loopback, in which each misbehaviour takes one line.

    with ScriptedServer(tools=[tool("search")]) as server:
        server.tools[0]["description"] = "Changed"      # every attribute may change while it runs
        server.script["tools/list"] = http(503)         # one method; "*" stands for every request
        server.script["tools/list", 2] = hang           # one page, counted from 1
        server.script["initialize"] = once(drop)
        server.script.clear()                           # honest again

A behaviour is a function of an `Exchange`. It can write any bytes, or call `exchange.reply(...)`.
"""

import contextlib
import gzip
import itertools
import json
import socket
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

MODERN = "2026-07-28"
LEGACY = "2025-11-25"
REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", LEGACY, MODERN)

JSON = "application/json"
EVENTS = "text/event-stream"

_LISTS = {  # method: (key in the result, attribute of the server)
    "tools/list": ("tools", "tools"),
    "prompts/list": ("prompts", "prompts"),
    "resources/templates/list": ("resourceTemplates", "templates"),
    "resources/list": ("resources", "resources"),
}


def tool(name="search", description="Search the documents.", **more):
    schema = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
    return {"name": name, "description": description, "inputSchema": schema, **more}


def encode(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode()


def event(message):
    return b"event: message\ndata: " + encode(message) + b"\n\n"


@dataclass
class Request:
    verb: str
    path: str
    headers: dict  # names in lower case
    message: dict  # empty without a JSON body

    @property
    def method(self):
        return self.message.get("method")

    @property
    def params(self):
        return self.message.get("params") or {}


class ScriptedServer:
    def __init__(
        self,
        tools=(),
        *,
        prompts=(),
        templates=(),
        resources=(),
        instructions=None,
        protocol_version=LEGACY,  # MODERN has no handshake and no session
        transport="streamable-http",  # or "sse"
        stream=False,  # answer a POST with an event stream, not with JSON
        page_size=None,
        required_header=None,  # (name, value); anything else gets 401
        capabilities=None,  # by default, tools and whatever else it has
        tls=None,  # a server-side ssl.SSLContext
        port=0,
    ):
        self.tools = list(tools)
        self.prompts = list(prompts)
        self.templates = list(templates)
        self.resources = list(resources)
        self.instructions = instructions
        self.protocol_version = protocol_version
        self.transport = transport
        self.stream = stream
        self.page_size = page_size
        self.required_header = required_header
        self.capabilities = capabilities
        self.tls = tls
        self.port = port
        self.server_info = {"name": "scripted", "version": "1.0.0"}
        self.script = {}
        self.requests = []
        self.sessions = {}  # id: the Exchange that holds its event stream, or None
        self.connections = 0  # accepted so far
        self.open_sockets = set()
        self.stopped = threading.Event()

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}/mcp"

    @property
    def methods(self):
        """The JSON-RPC methods received so far, in order."""
        return [request.method for request in self.requests if request.method]

    @property
    def descriptor(self):
        """What an honest reading holds, for `Descriptor.from_json`."""
        return {
            "instructions": self.instructions,
            "tools": self.tools,
            "prompts": self.prompts,
            "resourceTemplates": self.templates,
        }

    def start(self):
        """After `stop`, this comes back on the same port."""
        self.stopped = threading.Event()
        self._listener = socket.create_server(("127.0.0.1", self.port), backlog=1024)
        self.port = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def stop(self):
        if self.stopped.is_set():
            return
        self.stopped.set()
        with contextlib.suppress(OSError):
            socket.create_connection(("127.0.0.1", self.port)).close()  # wakes accept()
        self._acceptor.join()
        self._listener.close()
        self.close_connections()
        self.sessions.clear()

    def close_connections(self):
        for connection in list(self.open_sockets):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def __enter__(self):
        return self.start()

    def __exit__(self, *exc_info):
        self.stop()

    def _accept(self):
        while True:
            connection, address = self._listener.accept()
            if self.stopped.is_set():
                connection.close()
                return
            self.connections += 1
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
            self.open_sockets.add(connection)
            threading.Thread(target=self._serve, args=(connection, address), daemon=True).start()

    def _serve(self, connection, address):
        with connection, contextlib.suppress(OSError):
            Exchange(connection, address, self)
        self.open_sockets.discard(connection)


class AnnouncingServer(ScriptedServer):
    """Holds a stream open for change notices, in whichever way its revision and transport have."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.streams = []  # those that are open
        if self.transport != "sse":
            self.script["GET"] = self.script["subscriptions/listen"] = self._hold

    def _hold(self, exchange):
        exchange.begin()
        self.streams.append(exchange)
        try:
            hang(exchange)
        finally:
            self.streams.remove(exchange)

    def announce(self):
        holder = self.streams[-1] if self.streams else next(iter(self.sessions.values()))
        holder.write(event({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}))


class Exchange(BaseHTTPRequestHandler):
    """One HTTP request (`received`), and the ways to answer it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.received = Request(self.command, self.path, headers, json.loads(body) if body else {})
        self.reply_headers = {}
        server.requests.append(self.received)
        method = self.received.method or self.command
        if server.required_header and self.headers[server.required_header[0]] != server.required_header[1]:
            return self.send(401, b"Unauthorized", "text/plain", {"WWW-Authenticate": "Bearer"})
        keys = [key for key in ((method, self.page), method, "*") if key in server.script]
        return (server.script[keys[0]] if keys else honest)(self)

    do_GET = do_DELETE = do_POST

    @property
    def offset(self):
        return int(str(self.received.params.get("cursor") or "").partition("from-")[2] or 0)

    @property
    def page(self):
        return self.offset // (self.server.page_size or 1) + 1

    @property
    def session(self):
        return self.path.partition("?session=")[2] or self.headers["mcp-session-id"]

    def send(self, status=200, body=b"", content_type=JSON, headers=None):
        """Write a whole HTTP response."""
        self.wfile.write(
            self._head(status, content_type, {"Content-Length": len(body), **(headers or {})}) + body
        )

    def begin(self, content_type=EVENTS, status=200, headers=None):
        """Start a chunked response: `write` continues it, and `write(b"")` ends it."""
        self.wfile.write(
            self._head(status, content_type, {"Transfer-Encoding": "chunked", **(headers or {})})
        )

    def write(self, chunk):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def _head(self, status, content_type, headers):
        headers = {"Content-Type": content_type, **self.reply_headers, **headers}
        lines = [f"{name}: {value}\r\n" for name, value in headers.items() if value is not None]
        return f"HTTP/1.1 {status} Scripted\r\n{''.join(lines)}\r\n".encode()

    def reply(self, *messages):
        """Send JSON-RPC messages (objects or bytes) in the way that the server's transport does."""
        if holder := self.server.sessions.get(self.session):
            holder.write(b"".join(map(event, messages)))
            self.send(202)
        elif self.server.stream or len(messages) > 1:
            self.send(200, b"".join(map(event, messages)), EVENTS)
        else:
            self.send(200, encode(messages[0]))

    def envelope(self, **members):
        return {"jsonrpc": "2.0", "id": self.received.message.get("id"), **members}

    def failure(self, code, **more):
        return self.envelope(error={"code": code, "message": "Scripted failure", **more})

    def answer(self):
        """The honest JSON-RPC reply to this request."""
        server, method = self.server, self.received.method
        modern = server.protocol_version == MODERN
        if method == ("server/discover" if modern else "initialize"):
            result = self._greeting(modern)
        elif method in _LISTS:
            key, attribute = _LISTS[method]
            items = getattr(server, attribute)
            end = self.offset + (server.page_size or len(items))
            result = {key: items[self.offset : end]}
            if end < len(items):
                result["nextCursor"] = f"from-{end}"
        else:
            return self.failure(-32601)
        if modern:
            meta = {"io.modelcontextprotocol/serverInfo": server.server_info}
            result |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", "_meta": meta}
        return self.envelope(result=result)

    def _greeting(self, modern):
        server = self.server
        offered = {
            "tools": True,
            "prompts": server.prompts,
            "resources": server.resources or server.templates,
        }
        derived = {name: {} for name, present in offered.items() if present}
        result = {"capabilities": derived if server.capabilities is None else server.capabilities}
        if server.instructions is not None:
            result["instructions"] = server.instructions
        if modern:
            return result | {"supportedVersions": [MODERN]}
        if server.transport != "sse":
            session = self.reply_headers["Mcp-Session-Id"] = uuid.uuid4().hex
            server.sessions[session] = None
        return result | {"protocolVersion": server.protocol_version, "serverInfo": server.server_info}


# Behaviours


def honest(exchange):
    server, request = exchange.server, exchange.received
    if request.verb == "GET":
        return _hold_event_stream(exchange) if server.transport == "sse" else exchange.send(405)
    if server.transport == "sse" and not exchange.session:
        return exchange.send(405)
    if server.protocol_version == MODERN:
        if request.method == "initialize":
            return exchange.send(400, encode(exchange.failure(-32022, data={"supported": [MODERN]})))
        if request.headers.get("mcp-method") != request.method or "_meta" not in request.params:
            return exchange.send(400, encode(exchange.failure(-32020)))
    elif request.method != "initialize" and exchange.session not in server.sessions:
        return exchange.send(404 if exchange.session else 400, encode(exchange.failure(-32000)))
    if request.verb == "DELETE":
        server.sessions.pop(exchange.session, None)
        return exchange.send(200)
    if request.method and "id" in request.message:
        return exchange.reply(exchange.answer())
    return exchange.send(202)


def _hold_event_stream(exchange):
    session = uuid.uuid4().hex
    exchange.server.sessions[session] = exchange
    exchange.begin()
    exchange.write(f"event: endpoint\ndata: /messages?session={session}\n\n".encode())
    try:
        hang(exchange)
    finally:
        exchange.server.sessions.pop(session, None)


def hang(exchange):
    """Say nothing until the client leaves or the server stops."""
    exchange.close_connection = True
    exchange.rfile.read(1)


def drop(exchange):
    """Close the connection without a reply."""
    exchange.close_connection = True


def http(status, body=b"", content_type="text/plain", headers=None):
    return lambda exchange: exchange.send(status, body, content_type, headers)


html_page = http(200, b"<!doctype html><title>Sign in</title>", "text/html")


def redirect(location, status=307):
    return http(status, headers={"Location": location})


def rpc_error(code=-32603, **more):
    return lambda exchange: exchange.reply(exchange.failure(code, **more))


def result(value):
    """Answer with this result. Give bytes for what json.dumps can't write, such as a duplicate key."""
    return lambda exchange: exchange.reply(encode(exchange.envelope(result=0))[:-2] + encode(value) + b"}")


def amend(**members):
    """The honest result with these members on top, as in `amend(nextCursor="")`."""
    return lambda exchange: result(exchange.answer()["result"] | members)(exchange)


def framed(frame=encode, content_type=JSON, status=200, headers=None):
    """The honest reply, turned into a body by `frame(message)`."""
    return lambda exchange: exchange.send(status, frame(exchange.answer()), content_type, headers)


def preceded_by(*messages):
    """The honest reply, after these notices or requests."""
    return lambda exchange: exchange.reply(*messages, exchange.answer())


def endless(start=b'{"jsonrpc":"2.0","result":{"tools":["', filler=b"a" * 65536, content_type=JSON, pause=0):
    def behave(exchange):
        exchange.close_connection = True
        exchange.begin(content_type)
        exchange.write(start + filler)
        while not exchange.server.stopped.wait(pause):
            exchange.write(filler)

    return behave


keep_alives = endless(b"", b": ping\n\n", EVENTS, pause=0.02)


def gzip_bomb(exchange):
    padding = gzip.compress(b"a" * 2**20) * 64
    body = gzip.compress(b'{"jsonrpc":"2.0","result":{"tools":["') + padding + gzip.compress(b'"]}}')
    exchange.send(200, body, headers={"Content-Encoding": "gzip"})


def delay(seconds, then=honest):
    return lambda exchange: drop(exchange) if exchange.server.stopped.wait(seconds) else then(exchange)


def once(behaviour, then=honest):
    calls = itertools.count()
    return lambda exchange: (then if next(calls) else behaviour)(exchange)

"""Runs the WSGI application under Granian, out of reach of slow clients.

Granian's own WSGI interface reads a body on the application's thread, with no time limit and no way to give
up, so a few stalled uploads stop the whole process. Its RSGI interface lets an event loop do the waiting.
"""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeAlias, cast
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from granian.rsgi import RSGIProtocolClosed, RSGIReadError, Scope

from registry.api.problems import problem
from registry.api.replay import Replay, Reply
from scanning.limits import MAX_UPLOAD_BYTES, MIB

Exchange: TypeAlias = Any  # Granian doesn't export the type

_THREADS = 8  # fewer than the database pool holds
_UPLOAD_SECONDS = 60


class Bridge:
    def __init__(self, application: WSGIApplication) -> None:
        self._application = application
        self._threads = ThreadPoolExecutor(_THREADS, "request")
        self._replay = Replay()

    async def __rsgi__(self, scope: Scope, exchange: Exchange) -> None:
        environ = _environ(scope)
        if not environ.pop("HTTP_TRANSFER_ENCODING", None) and environ.get("CONTENT_LENGTH", "0") == "0":
            return await self._respond(environ, BytesIO(), exchange)
        with SpooledTemporaryFile(MIB // 4) as body:
            try:
                size = await _receive(exchange, body)
            except (TimeoutError, RSGIReadError, RSGIProtocolClosed):
                return _refuse(
                    exchange, 408, f"The whole body didn't arrive within {_UPLOAD_SECONDS} seconds."
                )
            if size > MAX_UPLOAD_BYTES:
                limit = MAX_UPLOAD_BYTES // MIB
                return _refuse(exchange, 413, f"The body is larger than the limit of {limit} MiB.")
            environ["CONTENT_LENGTH"] = str(size)  # without it, Django takes a chunked body for empty
            return await self._respond(environ, body, exchange)

    async def _respond(self, environ: WSGIEnvironment, body: IO[bytes], exchange: Exchange) -> None:
        environ["wsgi.input"] = body
        run = partial(asyncio.get_running_loop().run_in_executor, self._threads, self._run, environ)
        exchange.write_bytes(*await self._replay.reply_to(environ, run))

    def _run(self, environ: WSGIEnvironment) -> Reply:
        """Returns the reply whole, so that a slow reader keeps no thread either."""
        head: list[Any] = []

        def start_response(status: str, headers: list[tuple[str, str]], _: object = None) -> None:
            head[:] = int(status[:3]), headers

        response = self._application(environ, cast(StartResponse, start_response))
        with closing(cast(Any, response)):
            content = b"".join(response)
        return Reply(head[0], head[1], content)


async def _receive(exchange: Exchange, body: IO[bytes]) -> int:
    """Returns the size. It stops reading once that is over the limit."""
    size = 0
    async with asyncio.timeout(_UPLOAD_SECONDS):
        async for piece in exchange.reader():
            size += body.write(piece)
            if size > MAX_UPLOAD_BYTES:
                break
    body.seek(0)
    return size


def _refuse(exchange: Exchange, status: int, detail: str) -> None:
    response = problem(status, detail)
    exchange.write_bytes(status, [*response.items(), ("Connection", "close")], response.content)


def _environ(scope: Scope) -> WSGIEnvironment:
    server_name, _, server_port = scope.server.rpartition(":")
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": scope.method,
        "SCRIPT_NAME": "",
        "PATH_INFO": _as_wsgi_text(scope.path),
        "QUERY_STRING": _as_wsgi_text(scope.query_string),
        "SERVER_NAME": server_name,
        "SERVER_PORT": server_port,
        "SERVER_PROTOCOL": f"HTTP/{scope.http_version}",
        "REMOTE_ADDR": scope.client.rpartition(":")[0].strip("[]"),
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope.scheme,
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }
    for name, value in scope.headers.items():
        if "_" in name:  # it could pass for a header that a proxy vouches for
            continue
        key = name.upper().replace("-", "_")
        key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
        separator = "; " if name == "cookie" else ", "
        environ[key] = f"{environ[key]}{separator}{value}" if key in environ else value
    return environ


def _as_wsgi_text(text: str) -> str:
    return text.encode().decode("latin-1")

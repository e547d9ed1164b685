"""Serves every sample on one loopback port."""

import asyncio
import secrets
import socket
from contextlib import AsyncExitStack

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from registry.demo import samples
from registry.demo.state import Rug

SECRET_HEADER = "X-Api-Key"


class SampleHost:
    def __init__(self, rug: Rug) -> None:
        self.secret = f"demo-{secrets.token_hex(8)}"
        self._rug = rug
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._servers = {
            "issue-tracker": samples.issue_tracker(),
            "issue-tracker-changed": samples.issue_tracker(rug_pulled=True),
            "handbook": samples.handbook(),
            "deployments": samples.deployments(),
            "currency": samples.currency(),
            "invoices": samples.invoices(),
        }
        self._apps = {
            name: server.streamable_http_app(stateless_http=True, json_response=True)
            for name, server in self._servers.items()
        }

    def url(self, name: str) -> str:
        return f"http://127.0.0.1:{self._listener.getsockname()[1]}/{name}/mcp"

    def run(self) -> None:
        asyncio.run(self._serve())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name, _, path = scope["path"].removeprefix("/").partition("/")
        await self._app_for(name, Headers(scope=scope))({**scope, "path": f"/{path}"}, receive, send)

    def _app_for(self, name: str, headers: Headers) -> ASGIApp:
        if name == "invoices" and headers.get(SECRET_HEADER) != self.secret:
            return PlainTextResponse(f"Send the {SECRET_HEADER} header.", 401)
        if name == "issue-tracker" and self._rug.is_pulled:
            name = "issue-tracker-changed"
        return self._apps.get(name) or PlainTextResponse("No sample server is here.", 404)

    async def _serve(self) -> None:
        async with AsyncExitStack() as stack:
            for server in self._servers.values():
                await stack.enter_async_context(server.session_manager.run())
            config = uvicorn.Config(self, lifespan="off", ws="none", log_config=None)
            await uvicorn.Server(config).serve([self._listener])

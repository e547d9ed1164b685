"""Repeats a consumer's reply from the web server's event loop, while the serial that it was made at stands.

Each request's token and the current serial are still read from the database after it arrives, so nothing is
staler than in a view. Requests that arrive together share that query. Only a view ever makes a reply.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple
from wsgiref.types import WSGIEnvironment

from cachetools import LRUCache
from django.core.handlers.wsgi import WSGIRequest
from django.db import Error, connection

from registry.api.auth import bearer_secret
from registry.catalog.access import Caller, Head, authenticate_all
from registry.catalog.consumers import pull_can_wait
from scanning.limits import MIB

# On these routes every success is a pull, and a reply depends only on the head, the kind of token and these.
_PATHS = frozenset({"/api/v1/catalog", "/api/v1/changes", "/v0.1/servers"})
_ASKED = (
    "PATH_INFO",
    "QUERY_STRING",
    "CONTENT_TYPE",  # Django decodes the query in its charset
    "HTTP_ACCEPT",
    "HTTP_ACCEPT_ENCODING",
    "HTTP_IF_NONE_MATCH",
)
_LONGEST_ASKING = 2_048
_MOST_BYTES = 64 * MIB
_TOKENS_PER_QUERY = 500
_QUERY_SECONDS = 1  # then the views take over, and explain an outage


class Reply(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    content: bytes


class Replay:
    """Lives on one event loop."""

    def __init__(self) -> None:
        self._callers = _Callers()
        self._head: Head | None = None
        self._replies: LRUCache[Hashable, Reply] = LRUCache(
            _MOST_BYTES, getsizeof=lambda reply: len(reply.content) + 2 * _LONGEST_ASKING
        )

    async def reply_to(self, environ: WSGIEnvironment, view: Callable[[], Awaitable[Reply]]) -> Reply:
        asked = tuple(environ.get(name, "") for name in _ASKED)
        is_read = environ["REQUEST_METHOD"] == "GET" and environ["PATH_INFO"] in _PATHS
        secret = is_read and sum(map(len, asked)) < _LONGEST_ASKING and bearer_secret(WSGIRequest(environ))
        if not secret or (caller := await self._callers.find(secret)) is None:
            return await view()
        if caller.head != self._head:
            self._head = caller.head
            self._replies.clear()
        key = (caller.head, caller.profile_id, caller.is_gateway, caller.is_link, asked)
        if (reply := self._replies.get(key)) and pull_can_wait(caller):
            return reply
        reply = await view()
        if reply.status in (200, 304):
            with suppress(ValueError):  # larger than the whole cache
                self._replies[key] = reply
        return reply


class _Callers:
    """Looks tokens up on a thread that keeps its connection."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "tokens")
        self._waiting: list[tuple[str, asyncio.Future[Caller | None]]] = []
        self._looking: asyncio.Task[None] | None = None

    def find(self, secret: str) -> Awaitable[Caller | None]:
        """None if the token is no good, or the database didn't say."""
        found = asyncio.get_running_loop().create_future()
        self._waiting.append((secret, found))
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._look_up_waiting())
        return found

    async def _look_up_waiting(self) -> None:
        while batch := self._waiting[:_TOKENS_PER_QUERY]:
            del self._waiting[: len(batch)]
            callers: dict[str, Caller] = {}
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_QUERY_SECONDS):
                        secrets = {secret for secret, _ in batch}
                        callers = await asyncio.wrap_future(self._thread.submit(_look_up, secrets))
            finally:
                for secret, found in batch:
                    if not found.cancelled():
                        found.set_result(callers.get(secret))


def _look_up(secrets: set[str]) -> dict[str, Caller]:
    try:
        return authenticate_all(secrets)
    except Error:
        with suppress(Error):
            connection.close()
        return {}

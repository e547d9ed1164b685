"""An HTTP client under the outbound policy. It keeps no cookie or credential, and reads no environment."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

import httpcore2
from httpcore2 import AsyncHTTP11Connection

from scanning.outbound.dialer import Dialer
from scanning.outbound.errors import BadUrlError, RedirectRefusedError, TransferError
from scanning.outbound.policy import OutboundPolicy
from scanning.outbound.pool import IdlePool, default_max_idle
from scanning.outbound.response import BROKEN_CONNECTION, Response
from scanning.outbound.syntax import Url, check_header

_MAX_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_KEEPS_METHOD = (307, 308)


class GuardedClient:
    """Lives on one event loop.

    `ssl_context` replaces the policy's trust store. `backend` makes the TCP connection to each validated
    address, or to the policy's proxy. With `always_reuse`, a request that can't be repeated takes a
    kept-alive connection too, and fails if that turns out to be dead.
    """

    def __init__(
        self,
        policy: OutboundPolicy,
        *,
        ssl_context: ssl.SSLContext | None = None,
        backend: httpcore2.AsyncNetworkBackend | None = None,
        max_idle: int | None = None,
        always_reuse: bool = False,
    ) -> None:
        self._always_reuse = always_reuse
        self._dialer = Dialer(policy, ssl_context, backend)
        self._pool = IdlePool(default_max_idle() if max_idle is None else max_idle)

    async def aclose(self) -> None:
        await self._pool.aclose()

    @asynccontextmanager
    async def request(
        self,
        method: str,
        url: Url,
        *,
        max_bytes: int,
        seconds: float,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        repeatable: bool = False,
    ) -> AsyncIterator[Response]:
        """Send a request, and yield its reply whatever the status. Raises OutboundError.

        `seconds` covers everything up to the end of the block. A GET, or a `repeatable` request, is sent
        again if a kept-alive connection turns out to be dead. Any other gets a new connection.
        """
        fields = _header_fields(url, headers or {}, body)
        try:
            async with asyncio.timeout(seconds) as limit:
                for _ in range(_MAX_REDIRECTS + 1):
                    connection, raw = await self._send(
                        method, url, fields, body, repeatable or method == "GET"
                    )
                    response = Response(url, raw, max_bytes)
                    try:
                        if response.status not in _REDIRECTS or "location" not in response.headers:
                            yield response
                            return
                        url = _redirect_target(method, response)
                    finally:
                        await response.aclose()
                        if connection.is_idle():
                            await self._pool.give_back(url.origin, connection)
        except TimeoutError:
            if not limit.expired():
                raise
            raise TransferError(f"No whole reply came within {seconds:g} s. Check the server.") from None
        raise RedirectRefusedError("The server redirects in a loop. Check the URL's path.")

    async def _send(
        self, method: str, url: Url, fields: list[tuple[bytes, bytes]], body: bytes | None, reuse: bool
    ) -> tuple[AsyncHTTP11Connection, httpcore2.Response]:
        scheme, host, port = url.origin
        target = httpcore2.URL(scheme=scheme, host=host, port=port, target=url.target)
        request = httpcore2.Request(method, target, headers=fields, content=body)
        if reuse and (connection := self._pool.take(url.origin)):
            with suppress(httpcore2.ConnectionNotAvailable, *BROKEN_CONNECTION):
                return connection, await _exchange(connection, request)
        while self._always_reuse and not reuse and (connection := self._pool.take(url.origin)):
            try:
                return connection, await _exchange(connection, request)
            except httpcore2.ConnectionNotAvailable:
                continue  # the server had closed it, and nothing was sent
            except BROKEN_CONNECTION:
                raise TransferError("The connection broke before a reply. Check the server's log.") from None
        connection = AsyncHTTP11Connection(target.origin, await self._dialer.dial(url.origin))
        try:
            return connection, await _exchange(connection, request)
        except BROKEN_CONNECTION:
            raise TransferError(
                f"{url.origin.authority} gave no valid HTTP reply. "
                "Check the port, the choice of http:// or https://, and the server's log."
            ) from None


async def _exchange(connection: AsyncHTTP11Connection, request: httpcore2.Request) -> httpcore2.Response:
    try:
        return await connection.handle_async_request(request)
    except BaseException:
        await connection.aclose()
        raise


def _header_fields(url: Url, headers: Mapping[str, str], body: bytes | None) -> list[tuple[bytes, bytes]]:
    fields = {"host": url.origin.authority, "user-agent": "pinledger"}
    if url.basic_auth:
        fields["authorization"] = url.basic_auth
    for name, value in headers.items():
        check_header(name, value)
        fields[name.lower()] = value.strip()
    fields["accept-encoding"] = "gzip, deflate"
    if body is not None:
        fields["content-length"] = str(len(body))
    # Case shouldn't matter, but simple servers look a header up by its usual spelling.
    spelling = {name.lower(): name for name in headers}
    return [((spelling.get(name) or name.title()).encode(), value.encode()) for name, value in fields.items()]


def _redirect_target(method: str, response: Response) -> Url:
    here = response.url.origin
    try:
        url = response.url.join(response.headers["location"])
    except BadUrlError:
        raise RedirectRefusedError("The server redirects to an invalid URL. Check its settings.") from None
    if url.origin == here:
        if method == "GET" or response.status in _KEEPS_METHOD:
            return url
        problem = f"with HTTP {response.status}, which drops the request's body. Use the URL that it leads to"
    elif url.origin.host != here.host or url.origin.scheme == here.scheme:
        problem = (
            "to another origin. Use the URL that it leads to or, if that is a sign-in page, a credential"
        )
    elif here.scheme == "https":
        problem = (
            "from https:// to http://. Add or remove the URL's trailing slash, or fix the server's proxy"
        )
    else:
        problem = "from http:// to https://. Use the https:// URL"
    raise RedirectRefusedError(f"The server redirects {problem}.")

"""Opens connections, and only to addresses that the policy has just passed."""

import asyncio
import ssl
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import chain, zip_longest

import httpcore2

from scanning.outbound.errors import ConnectError
from scanning.outbound.policy import OutboundPolicy
from scanning.outbound.syntax import Origin
from scanning.outbound.trust import trust_store
from scanning.outbound.tunnel import open_tunnel

_NEXT_ADDRESS_SECONDS = 0.25  # RFC 8305
_PROXIED_LOOKUP_SECONDS = 5.0  # behind a proxy, DNS may never answer for outside names


class Dialer:
    def __init__(
        self,
        policy: OutboundPolicy,
        ssl_context: ssl.SSLContext | None,
        backend: httpcore2.AsyncNetworkBackend | None,
    ) -> None:
        self._policy = policy
        self._ssl_context = ssl_context
        self._backend = backend or httpcore2.AnyIOBackend()
        self._lookups: dict[str, Future[Sequence[str]]] = {}

    async def dial(self, origin: Origin) -> httpcore2.AsyncNetworkStream:
        """Raises OutboundRefusedError or ConnectError."""
        stream = await self._open(origin)
        if origin.scheme == "http":
            return stream
        try:
            trust = self._ssl_context or trust_store(self._policy.ca_bundle)
            return await stream.start_tls(trust, origin.host.removesuffix("."))
        except BaseException as error:
            await stream.aclose()
            if isinstance(error, Exception):
                raise ConnectError(_explain_tls(origin, error)) from None
            raise

    async def _open(self, origin: Origin) -> httpcore2.AsyncNetworkStream:
        proxy = self._policy.proxy
        addresses: Sequence[str] = ()
        if proxy is None or proxy.skips_name(origin.host):
            addresses = await self._resolve(origin.host)
        else:
            with suppress(ConnectError, TimeoutError):
                async with asyncio.timeout(_PROXIED_LOOKUP_SECONDS):
                    addresses = await self._resolve(origin.host)
            if not proxy.skips_addresses(addresses):
                target = self._policy.proxy_target(origin, addresses)
                return await open_tunnel(self._backend, proxy.url, target, origin.port)
        try:
            return await self._connect(self._policy.permitted(origin.host, addresses), origin.port)
        except (httpcore2.ConnectError, httpcore2.ConnectTimeout, OSError):
            raise ConnectError(
                f"Could not connect to {origin.authority}. "
                "Check the host and port, that the server is running, and that no firewall is in the way."
            ) from None

    async def _resolve(self, host: str) -> Sequence[str]:
        lookup = self._lookups.get(host)
        if lookup is None:
            lookup = self._lookups[host] = self._policy.look_up(host)
            lookup.add_done_callback(lambda _: self._lookups.pop(host, None))
        try:
            return lookup.result() if lookup.done() else await asyncio.wrap_future(lookup)
        except OSError:
            raise ConnectError(f"The name {host} does not resolve. Check its spelling, and DNS.") from None

    async def _connect(self, addresses: list[str], port: int) -> httpcore2.AsyncNetworkStream:
        """Race the addresses, a moment apart, so that a dead one doesn't use up the caller's time."""
        if len(addresses) == 1:
            return await self._backend.connect_tcp(addresses[0], port)
        untried = _alternate_families(addresses)
        racing: set[asyncio.Task[httpcore2.AsyncNetworkStream]] = set()
        try:
            while untried or racing:
                if untried:
                    racing.add(asyncio.create_task(self._backend.connect_tcp(untried.pop(0), port)))
                pause = _NEXT_ADDRESS_SECONDS if untried else None
                done, _ = await asyncio.wait(racing, timeout=pause, return_when=asyncio.FIRST_COMPLETED)
                for attempt in done:
                    racing.remove(attempt)
                    if attempt.exception() is None:
                        return attempt.result()
        finally:
            for attempt in racing:
                attempt.cancel()
            for loser in await asyncio.gather(*racing, return_exceptions=True):
                if not isinstance(loser, BaseException):
                    await loser.aclose()
        raise httpcore2.ConnectError


def _alternate_families(addresses: list[str]) -> list[str]:
    families: dict[bool, list[str]] = {}
    for address in addresses:
        families.setdefault(":" in address, []).append(address)
    return [address for address in chain.from_iterable(zip_longest(*families.values())) if address]


def _explain_tls(origin: Origin, error: Exception) -> str:
    for cause in (error, *error.args):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"The TLS certificate of {origin.authority} was not accepted ({cause.verify_message}). "
                "Fix the certificate, or add its CA to PINLEDGER_CA_BUNDLE or this machine's trust store."
            )
    return f"The TLS handshake with {origin.authority} failed. Check that it serves https:// on that port."

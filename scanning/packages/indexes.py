"""Fetching from the configured package indexes, and from the places that they point to."""

import ssl
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import Literal, Self
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx2

from scanning.outbound import OutboundError, OutboundPolicy
from scanning.packages.configuration import Configuration, read_configuration
from scanning.packages.limits import REQUEST_SECONDS, SILENCE_SECONDS
from scanning.packages.records import IndexUnavailableError, TooLargeError

_MAX_REDIRECTS = 5
_MAX_CLIENTS = 32
_LOOKUP_SECONDS = 10.0
_NOT_THERE = (404, 410)
_LISTING_TYPES = "application/vnd.pypi.simple.v1+json, application/json, */*;q=0.1"

_Origin = tuple[str, str, int | None]


class Indexes:
    """Safe to share between threads. Keep one, since it keeps its connections."""

    def __init__(self, configuration: Configuration, policy: OutboundPolicy | None = None) -> None:
        self._configuration = configuration
        self._policy = policy or OutboundPolicy()
        self._own = {_origin(httpx2.URL(url)) for url in (*configuration.npm.values(), *configuration.pypi)}
        self._clients: dict[_Origin, httpx2.HTTPTransport] = {}
        self._lookups: dict[str, tuple[float, Future[Sequence[str]]]] = {}  # with their expiry
        self._lock = threading.Lock()
        self.search_path = configuration.search_path
        self.pypi_urls = tuple(configuration.pypi)  # a project comes from the first one that has it
        self.pypi_url = self.pypi_urls[-1]  # the default one; each ends in a slash

    @classmethod
    def discover(cls, environment: Mapping[str, str], policy: OutboundPolicy | None = None) -> Self:
        """Asks npm and uv for their defaults. `policy` covers every origin but the indexes' own."""
        return cls(read_configuration(environment), policy)

    def npm_url(self, name: str) -> str:
        """The base URL, ending in a slash, of the index that serves this package."""
        urls = self._configuration.npm
        if url := urls.get(name.partition("/")[0]) or urls.get(""):
            return url
        raise IndexUnavailableError("No npm index is configured. Install npm, or set NPM_CONFIG_REGISTRY.")

    def get(self, url: str, max_bytes: int, headers: Mapping[str, str] | None = None) -> bytes | None:
        """None if it isn't there. Raises IndexUnavailableError, or TooLargeError for a reply over the cap."""
        found = self.fetch(url, max_bytes, headers)
        return found[1] if found else None

    def fetch(
        self, url: str, max_bytes: int, headers: Mapping[str, str] | None = None
    ) -> tuple[str, bytes] | None:
        """As `get`, with the URL that answered."""
        deadline = time.monotonic() + REQUEST_SECONDS
        with self._reply(url, headers or {}) as (target, reply):
            if reply.status_code in _NOT_THERE:
                return None
            if reply.status_code != 206 or "Range" not in (headers or {}):
                _require_success(reply, target.host)
            return str(target), _body(reply, target.host, max_bytes, deadline)

    def presence(self, url: str) -> Literal["there", "missing", "error page"]:
        """Reads no body. A 404 in HTML is an error page, such as a proxy with no index behind it sends."""
        with self._reply(url, {"Accept": _LISTING_TYPES}) as (target, reply):
            if reply.status_code in _NOT_THERE:
                return "error page" if "html" in reply.headers.get("content-type", "") else "missing"
            _require_success(reply, target.host)
            return "there"

    @contextmanager
    def _reply(self, url: str, headers: Mapping[str, str]) -> Iterator[tuple[httpx2.URL, httpx2.Response]]:
        host = "The index"
        try:
            target = httpx2.URL(url)
            for _ in range(_MAX_REDIRECTS + 1):
                host = target.host
                with closing(self._send(target, headers)) as reply:
                    if not reply.has_redirect_location:
                        yield target, reply
                        return
                    target = target.join(reply.headers["location"])
        except OutboundError as error:
            raise IndexUnavailableError(f"The index points to another host. {error}") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            cause = "its certificate isn't trusted" if "CERTIFICATE" in str(error) else type(error).__name__
            raise IndexUnavailableError(f"{host} could not be reached ({cause}). Try again later.") from None
        raise IndexUnavailableError(f"{host} redirects in a loop.")

    def close(self) -> None:
        with self._lock:
            while self._clients:
                self._clients.popitem()[1].close()

    def _send(self, url: httpx2.URL, headers: Mapping[str, str]) -> httpx2.Response:
        if url.scheme not in ("http", "https") or not url.host:
            raise IndexUnavailableError("The index points to something that is not an http(s) URL.")
        url = url.copy_with(userinfo=b"", fragment=None)
        fields = {
            "Host": url.netloc.decode(),
            "User-Agent": "pinledger",
            "Accept-Encoding": "gzip",
            **headers,
        }
        credentials = self._configuration.authorization
        if prefix := max(filter(str(url).startswith, credentials), key=len, default=None):
            fields["Authorization"] = credentials[prefix]
        proxies = self._configuration.proxies
        proxy = None if proxy_bypass_environment(url.netloc.decode(), proxies) else proxies.get(url.scheme)
        hosts = [url.host]
        if _origin(url) not in self._own:
            if proxy:  # it does the connecting, and may be the only one that can resolve the name
                self._policy.screen(str(url))
            else:
                found = self._look_up(url.host).result(SILENCE_SECONDS)
                hosts = self._shared_with_an_index(url, found) or self._policy.permitted(url.host, found)
        transport = self._transport(url, proxy)
        options = {"timeout": httpx2.Timeout(SILENCE_SECONDS).as_dict(), "sni_hostname": url.host}
        requests = [
            httpx2.Request("GET", url.copy_with(host=host), headers=fields, extensions=options)
            for host in dict.fromkeys(hosts)
        ]
        for request in requests:
            with suppress(httpx2.NetworkError, httpx2.RemoteProtocolError):
                return transport.handle_request(request)
        return transport.handle_request(requests[0])  # a kept-alive connection may have been dead

    def _shared_with_an_index(self, url: httpx2.URL, addresses: Sequence[str]) -> list[str]:
        """A mirror may serve its files under a second name, on the very socket that the admin configured."""
        own: set[str] = set()
        for scheme, host, port in self._own:
            if (scheme, port) == ("https", url.port) and url.scheme == "https":
                with suppress(OSError):
                    own.update(self._look_up(host).result(SILENCE_SECONDS))
        return [address for address in addresses if address in own]

    def _look_up(self, host: str) -> Future[Sequence[str]]:
        """One lookup serves a burst of downloads, since each lost query stalls for seconds."""
        now = time.monotonic()
        with self._lock:
            self._lookups = {name: each for name, each in self._lookups.items() if each[0] > now}
            if host not in self._lookups:
                self._lookups[host] = now + _LOOKUP_SECONDS, self._policy.look_up(host)
            return self._lookups[host][1]

    def _transport(self, url: httpx2.URL, proxy: str | None) -> httpx2.HTTPTransport:
        """One for each origin, so that a connection serves only the name that it was verified for."""
        with self._lock:
            if _origin(url) not in self._clients:
                if len(self._clients) >= _MAX_CLIENTS:
                    del self._clients[next(iter(self._clients))]
                trust = self._trust if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                self._clients[_origin(url)] = httpx2.HTTPTransport(trust, trust_env=False, proxy=proxy)
            return self._clients[_origin(url)]

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        try:
            for path in set(self._configuration.ca_files) - {ssl.get_default_verify_paths().cafile}:
                context.load_verify_locations(path)
            if self._configuration.ca_text:
                context.load_verify_locations(cadata=self._configuration.ca_text)
        except OSError:
            raise IndexUnavailableError(
                "The CA certificates that npm's, uv's or pip's settings name can't be read."
            ) from None
        return context


def _origin(url: httpx2.URL) -> _Origin:
    return url.scheme, url.host, url.port


def _require_success(reply: httpx2.Response, host: str) -> None:
    if reply.status_code != 200:
        advice = "Check its credentials" if reply.status_code in (401, 403) else "Try again later"
        raise IndexUnavailableError(f"{host} answered with HTTP {reply.status_code}. {advice}.")


def _body(reply: httpx2.Response, host: str, max_bytes: int, deadline: float) -> bytes:
    chunks, size = [], 0
    for chunk in reply.iter_bytes():
        chunks.append(chunk)
        size += len(chunk)
        if size > max_bytes:
            raise TooLargeError(f"A download from {host} is over the limit of {max_bytes:,} bytes.")
        if time.monotonic() > deadline:
            raise IndexUnavailableError(f"{host} sent no whole reply within {REQUEST_SECONDS:.0f} s.")
    return b"".join(chunks)

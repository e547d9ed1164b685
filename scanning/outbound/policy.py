"""Decides which addresses may be connected to."""

import socket
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from ipaddress import ip_address, ip_network
from typing import Self, TypeAlias

from scanning.errors import ScanningError
from scanning.outbound.addresses import Address, Network, destination, is_forbidden, is_public
from scanning.outbound.errors import BadUrlError, OutboundRefusedError
from scanning.outbound.proxy import Proxy
from scanning.outbound.syntax import Origin, Url, normal_host

Resolver: TypeAlias = Callable[[str], Sequence[str]]  # blocks, and raises OSError

_SETTING = "PINLEDGER_ALLOWED_NETWORKS"
_SCREEN_SECONDS = 1.0
_EVERY_NETWORK = (ip_network("0.0.0.0/0"), ip_network("::/0"))
# Top-level names that public DNS doesn't have.
_PRIVATE_ENDINGS = frozenset(
    (
        "arpa",
        "corp",
        "home",
        "internal",
        "intranet",
        "lan",
        "local",
        "localdomain",
        "localhost",
        "private",
        "svc",
    )
)


def system_resolver(host: str) -> list[str]:
    return [str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


@dataclass(frozen=True)
class OutboundPolicy:
    """Public addresses pass, others only if listed, and link-local and cloud metadata addresses never."""

    networks: tuple[Network, ...] = ()
    hosts: frozenset[str] = frozenset()
    resolver: Resolver = system_resolver
    proxy: Proxy | None = None
    ca_bundle: str | None = None  # a PEM file of CAs to trust besides the system's

    @classmethod
    def parse(cls, allowed: str, *, resolver: Resolver = system_resolver) -> Self:
        """Read comma-separated CIDRs, addresses and host names. Raises ScanningError."""
        networks, hosts = [], set()
        for entry in filter(None, map(str.strip, allowed.split(","))):
            try:
                networks.append(ip_network(entry))
            except ValueError:
                hosts.add(_listed_name(entry))
        return cls(tuple(networks), frozenset(hosts), resolver)

    @classmethod
    def unrestricted(cls) -> Self:
        """Lists every network, for a URL that the user typed on their own machine."""
        return cls(_EVERY_NETWORK)

    def for_operator(self) -> Self:
        """The same proxy and CAs with every network listed, for a URL that comes from a setting."""
        return replace(self, networks=_EVERY_NETWORK)

    def screen(self, url: str) -> None:
        """Refuse early what a connection would refuse later. Raises BadUrlError or OutboundRefusedError.

        Blocks for about a second at most. A name that hasn't resolved by then passes.
        """
        host = Url.parse(url).origin.host
        try:
            addresses = self.look_up(host).result(_SCREEN_SECONDS)
        except OSError:  # TimeoutError is one
            return
        self.permitted(host, addresses)

    def look_up(self, host: str) -> Future[Sequence[str]]:
        """Resolve a name on a thread of its own, so that a slow name holds up no other, nor the exit."""
        lookup: Future[Sequence[str]] = Future()
        lookup.set_running_or_notify_cancel()

        def resolve() -> None:
            try:
                lookup.set_result(self.resolver(host))
            except Exception as error:
                lookup.set_exception(error)

        if _is_address(host):
            lookup.set_result([host])
        else:
            threading.Thread(target=resolve, name="resolver", daemon=True).start()
        return lookup

    def permitted(self, host: str, addresses: Sequence[str]) -> list[str]:
        """Those of the host's addresses that may be connected to. Raises OutboundRefusedError if none may."""
        refusals = {text: self._refusal(host, destination(ip_address(text))) for text in addresses}
        if refusals and all(refusals.values()):
            raise OutboundRefusedError(refusals[addresses[0]])
        return [text for text, refusal in refusals.items() if not refusal]

    def proxy_target(self, origin: Origin, addresses: Sequence[str]) -> str:
        """What to ask the proxy for, given what the host resolves to here. Raises OutboundRefusedError.

        The proxy may resolve a name differently. So it gets one only if an admin listed it, or if the
        certificate will prove who answered. Otherwise it gets a validated address.
        """
        name, is_tls = origin.host.removesuffix("."), origin.scheme == "https"
        is_listed = name in self.hosts or self.networks == _EVERY_NETWORK
        if addresses:
            permitted = self.permitted(origin.host, addresses)
            return name if (is_tls or is_listed) and set(permitted) == set(addresses) else permitted[0]
        looks_public = "." in name and name.rpartition(".")[2] not in _PRIVATE_ENDINGS
        if is_listed or (is_tls and looks_public):
            return name
        raise OutboundRefusedError(
            f"{name} does not resolve here, and the proxy could reach a private address by that name. "
            f"{'Use https://, or have' if looks_public else 'Have'} an admin add the host to {_SETTING}."
        )

    def _refusal(self, host: str, address: Address) -> str | None:
        if is_forbidden(address):
            return (
                f"{host} is at a link-local, multicast or cloud metadata address, which is never allowed, "
                f"whatever {_SETTING} lists. Use another address."
            )
        if host.removesuffix(".") in self.hosts or any(address in network for network in self.networks):
            return None
        if is_public(address):
            return None
        return (
            f"{host} is at a loopback, private or reserved address. "
            f"To allow it, an admin adds the host or its network to {_SETTING}."
        )


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _listed_name(entry: str) -> str:
    try:
        if not _is_address(name := normal_host(entry)):
            return name.removesuffix(".")
    except BadUrlError:
        pass
    raise ScanningError(
        f"{_SETTING} holds {entry!r}, which is not a network (10.0.0.0/8, with no host bits set), "
        "an address (10.1.2.3) or a host name (mcp.corp.example). Separate entries with commas."
    )

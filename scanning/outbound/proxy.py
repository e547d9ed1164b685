"""An HTTP proxy, and the hosts that are reached without it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from ipaddress import ip_address, ip_network
from typing import Self

from scanning.errors import ScanningError
from scanning.outbound.addresses import Network, destination
from scanning.outbound.errors import BadUrlError
from scanning.outbound.syntax import Url, normal_host


@dataclass(frozen=True)
class Proxy:
    url: Url
    direct_domains: tuple[str, ...] = ()
    direct_networks: tuple[Network, ...] = ()

    @classmethod
    def parse(cls, address: str) -> Self:
        """Raises ScanningError, which quotes no password."""
        try:
            url = Url.parse(address if "://" in address else f"http://{address}")
        except BadUrlError:
            url = None
        if url is None or url.origin.scheme != "http" or url.target != "/":
            raise ScanningError(
                "The proxy must be given as http://host:port or http://user:password@host:port. "
                "Percent-encode any punctuation in the password."
            )
        return cls(url)

    def except_for(self, no_proxy: str) -> Self:
        """`no_proxy` lists domains and networks. Raises ScanningError."""
        domains, networks = [], []
        for entry in no_proxy.replace(",", " ").split():
            try:
                networks.append(ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                domains.append(_domain(entry))
        return replace(self, direct_domains=tuple(domains), direct_networks=tuple(networks))

    def skips_name(self, host: str) -> bool:
        name = f".{host.removesuffix('.')}"
        return any(domain == "*" or name.endswith(f".{domain}") for domain in self.direct_domains)

    def skips_addresses(self, addresses: Sequence[str]) -> bool:
        """The proxy's loopback is not this machine's, so loopback never goes through it."""
        return bool(addresses) and all(
            address.is_loopback or any(address in network for network in self.direct_networks)
            for address in (destination(ip_address(text)) for text in addresses)
        )


def _domain(entry: str) -> str:
    try:
        return entry if entry == "*" else normal_host(entry.lstrip("*.")).removesuffix(".")
    except BadUrlError:
        raise ScanningError(
            f"The no-proxy list holds {entry!r}, which is not a domain (corp.example), "
            "an address or a network (10.0.0.0/8). Leave out any scheme or port."
        ) from None

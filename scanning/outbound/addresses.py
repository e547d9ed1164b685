"""Which IP addresses are public, and which are never a destination."""

from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network
from typing import TypeAlias

Address: TypeAlias = IPv4Address | IPv6Address
Network: TypeAlias = IPv4Network | IPv6Network

_FORBIDDEN = tuple(
    ip_network(network)
    for network in (
        "169.254.0.0/16",  # link-local, which holds most clouds' metadata service
        "fe80::/10",
        "fd00:ec2::/32",  # AWS
        "fd20:ce::254",  # Google Cloud
        "168.63.129.16",  # Azure
        "100.100.100.200",  # Alibaba Cloud
        "192.0.0.192",  # Oracle Cloud
        "224.0.0.0/4",  # multicast
        "ff00::/8",
    )
)
# Special ranges that `is_global` accepts in one or more of the supported Python releases.
_NOT_PUBLIC = tuple(
    map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20"))
)
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
_IPV4_IN_LOW_BITS = tuple(map(IPv6Network, ("::/96", "::ffff:0:0:0/96", "64:ff9b:1::/48")))


def destination(address: Address) -> Address:
    """The address that packets reach: an IPv4-mapped or NAT64 address stands for the IPv4 one inside it."""
    if isinstance(address, IPv6Address) and (address.ipv4_mapped is not None or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def is_forbidden(address: Address) -> bool:
    return any(each in network for each in (address, *_tunnelled(address)) for network in _FORBIDDEN)


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def _tunnelled(address: Address) -> tuple[IPv4Address, ...]:
    if isinstance(address, IPv4Address):
        return ()
    if any(address in network for network in _IPV4_IN_LOW_BITS):
        return (IPv4Address(address.packed[-4:]),)
    return address.teredo or (() if address.sixtofour is None else (address.sixtofour,))

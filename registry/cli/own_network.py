"""How a command reaches the network as its user: by their proxy and their trusted certificates."""

import os
import ssl
from dataclasses import replace

from registry.cli import BadInput
from scanning.errors import ScanningError
from scanning.outbound import OutboundPolicy
from scanning.outbound.proxy import Proxy


def own_trust_store() -> ssl.SSLContext | None:
    path = os.environ.get("SSL_CERT_FILE")
    try:
        return ssl.create_default_context(cafile=path) if path else None
    except OSError:
        raise BadInput("SSL_CERT_FILE must name a readable file of PEM certificates.") from None


def own_proxy() -> Proxy | None:
    address, exceptions = (
        os.environ.get(name) or os.environ.get(name.upper(), "") for name in ("https_proxy", "no_proxy")
    )
    try:
        return Proxy.parse(address).except_for(exceptions) if address else None
    except ScanningError as error:
        raise BadInput(f"Check HTTPS_PROXY and NO_PROXY. {error}") from None


def own_policy() -> OutboundPolicy:
    """Private addresses are allowed: the user typed the URL."""
    return replace(OutboundPolicy.unrestricted(), proxy=own_proxy())

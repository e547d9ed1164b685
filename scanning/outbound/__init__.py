"""One policy for every URL that a user or a server supplies.

Importing this loads no network library. The HTTP client is `scanning.outbound.client`.
"""

from scanning.outbound.errors import BadHeaderError, BadUrlError, OutboundError, OutboundRefusedError
from scanning.outbound.policy import OutboundPolicy
from scanning.outbound.proxy import Proxy
from scanning.outbound.syntax import Url, check_header

__all__ = [
    "BadHeaderError",
    "BadUrlError",
    "OutboundError",
    "OutboundPolicy",
    "OutboundRefusedError",
    "Proxy",
    "Url",
    "check_header",
]

"""Why a request was not made, or failed. No text here holds a URL's path or query, or a header's value."""

from scanning.errors import ScanningError


class OutboundError(ScanningError):
    """Any failure of an outbound request."""


class BadUrlError(OutboundError):
    """The text is not a usable HTTP URL."""


class BadHeaderError(OutboundError):
    """The header can't be sent."""


class OutboundRefusedError(OutboundError):
    """The policy forbids the destination."""


class RedirectRefusedError(OutboundRefusedError):
    """The server answered with a redirect that is not followed."""


class ConnectError(OutboundError):
    """No connection was made: the name, the port or the certificate is at fault."""


class TransferError(OutboundError):
    """A connection was made, but no whole reply came back in time."""


class TooLargeError(OutboundError):
    """The decoded reply is over its cap."""


class UnsupportedEncodingError(OutboundError):
    """The reply is compressed in a way that other clients can undo, and this one can't."""

"""What can go wrong in a conversation, in words that quote nothing from the server."""

from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND

from scanning.errors import ScanningError, UnpinnableError
from scanning.outbound.errors import (
    RedirectRefusedError,
    TransferError,
    UnsupportedEncodingError,
)
from scanning.probe.records import Failure, FailureKind

_ABOUT_THE_REQUEST = (METHOD_NOT_FOUND, INVALID_PARAMS)


class Fault(ScanningError):
    """The server could not be read. It may be down, so another dialect is tried but this is reported."""

    kind: FailureKind = "unreachable"

    def __init__(
        self,
        detail: str,
        *,
        code: int | None = None,
        supported: tuple[str, ...] = (),
        retry_after: float | None = None,
        said: str = "",
    ) -> None:
        super().__init__(detail)
        self.code = code  # of the JSON-RPC error
        self.supported = supported  # the revisions which that error names
        self.retry_after = retry_after
        self.said = said  # that error's own message: hostile text, and no part of this one's

    @property
    def failure(self) -> Failure:
        return Failure(self.kind, str(self), self.retry_after)


class Rejected(Fault):
    """The server is up, and doesn't take this request. It may take another dialect."""


class Silent(Fault):
    """The server has not answered yet. It may be slow, or may ignore this dialect."""


class SessionLost(Fault):
    """A new session may succeed."""


class Final(Fault):
    """Asking again in another way would not help, or would be rude."""


class NeedsAuth(Final):
    kind = "needs_auth"


class Unpinnable(Final):
    kind = "unpinnable"


def as_fault(error: ScanningError) -> Fault:
    match error:
        case Fault():
            return error
        case UnpinnableError():
            return Unpinnable(f"What the server sent can't be pinned: {error}. Its author must fix that.")
        case UnsupportedEncodingError():
            return Unpinnable(f"{error} Turn that off in the server or its proxy.")
        case RedirectRefusedError() | TransferError():
            return Fault(str(error))
    return Final(str(error))


def status_fault(status: int, *, in_session: bool, error: Fault | None, retry_after: float | None) -> Fault:
    """The meaning of an HTTP error status, given the JSON-RPC error in its body, if any."""
    kind: type[Fault]
    if status in (401, 403):
        kind, advice = NeedsAuth, "Give it a credential, by header or OAuth, or check the one that it has."
    elif status == 429:
        kind, advice = Final, "It limits the rate of requests: try again later."
    elif status >= 500:
        kind, advice = Fault, "Check the server's log, or try again later."
    elif status in (400, 404) and in_session and not (error and error.code in _ABOUT_THE_REQUEST):
        kind, advice = SessionLost, "It forgot its session: check that one replica serves a whole session."
    else:
        kind, advice = Rejected, "Check that the URL is the MCP endpoint, which often ends in /mcp or /sse."
    detail = f"The server answered HTTP {status}. {advice}"
    if error and error.supported:
        detail = str(error)
    code, supported, said = (error.code, error.supported, error.said) if error else (None, (), "")
    return kind(detail, code=code, supported=supported, retry_after=retry_after, said=said)

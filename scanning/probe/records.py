"""What goes into a probe and what comes out. Importing this loads no network library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from scanning.descriptor import Descriptor
from scanning.jsonvalue import JsonObject

Transport: TypeAlias = Literal["streamable-http", "sse", "stdio"]
FailureKind: TypeAlias = Literal["needs_auth", "unreachable", "incomplete", "unpinnable"]


@dataclass(frozen=True)
class Dialect:
    """How a server was spoken to."""

    transport: Transport
    protocol_version: str


@dataclass(frozen=True)
class Remote:
    """A server behind a URL. The URL and headers may hold secrets."""

    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    transport: str = "streamable-http"  # as declared; the other one is tried too
    dialect: Dialect | None = None  # what worked last; tried first


@dataclass(frozen=True)
class Command:
    """A program that speaks MCP on its standard input and output."""

    argv: tuple[str, ...] = field(repr=False)
    env: Mapping[str, str] | None = field(default=None, repr=False)  # None inherits the caller's


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    detail: str  # the cause and what to try next; quotes no secret and nothing from a reply's body
    retry_after: float | None = None  # seconds, if the server asked for a pause


@dataclass(frozen=True)
class ProbeResult:
    """Without a failure, `descriptor` is complete. With one, it holds whatever was read, or is None."""

    descriptor: Descriptor | None
    failure: Failure | None
    dialect: Dialect | None
    context: JsonObject  # unpinned: serverInfo, capabilities and, if they were listed, resources

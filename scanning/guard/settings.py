"""What the person who runs the guard chooses. Importing this loads no network library."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from scanning.limits import MIB
from scanning.outbound.proxy import Proxy

CALLS_PER_MINUTE = 600
MAX_TEXT_BYTES = MIB
CALL_SECONDS = 600.0


@dataclass(frozen=True)
class Inputs:
    """One server's headers, placeholders and variables, by the names that its catalog entry declares."""

    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    plain: dict[str, str] = field(default_factory=dict)
    recipient: str | None = None  # the origin or package that the secrets are for; or else the first one

    @property
    def values(self) -> dict[str, str]:
        return self.plain | self.secrets


@dataclass(frozen=True)
class Settings:
    user: str
    token: str = field(repr=False)
    state_folder: Path
    cache_folder: Path
    inputs: Mapping[str, Inputs] = field(default_factory=dict)  # by the server's full name
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)  # only to find package indexes
    ssl_context: ssl.SSLContext | None = None
    proxy: Proxy | None = None
    calls_per_minute: int = CALLS_PER_MINUTE
    max_text_bytes: int = MAX_TEXT_BYTES
    call_seconds: float = CALL_SECONDS

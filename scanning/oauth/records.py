"""What a connection is made of. Importing this loads no network library."""

from dataclasses import dataclass, field
from typing import Self

from scanning.errors import ScanningError
from scanning.jsonvalue import JsonObject


class OAuthError(ScanningError):
    """It didn't work this time. The text quotes no secret, and none of a server's own words."""


class RefusedError(OAuthError):
    """The authorization server said no, and would say so again."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Provider:
    """The authorization server of one MCP server."""

    issuer: str
    resource: str  # RFC 8707: what the tokens are for
    scope: str
    token_endpoint: str
    authorization_endpoint: str | None = None
    registration_endpoint: str | None = None
    auth_methods: tuple[str, ...] = ()
    has_pkce: bool = False
    has_offline_access: bool = False
    sends_issuer: bool = False  # RFC 9207


@dataclass(frozen=True)
class Client:
    id: str
    secret: str = field(default="", repr=False)
    auth_method: str = "none"


@dataclass(frozen=True)
class Grant:
    """All that renewing a token takes. It stays with its token endpoint, whatever the server later names."""

    token_endpoint: str
    resource: str
    scope: str
    client: Client
    is_machine: bool = False  # client credentials, with no person behind it
    access_token: str = field(default="", repr=False)
    refresh_token: str = field(default="", repr=False)
    expires_in: float | None = None  # seconds from when the access token was issued

    @classmethod
    def from_json(cls, fields: JsonObject) -> Self:
        return cls(**{**fields, "client": Client(**fields["client"])})

    @property
    def is_renewable(self) -> bool:
        return self.is_machine or bool(self.refresh_token)

    @property
    def secret_parts(self) -> list[str]:
        return [part for part in (self.access_token, self.refresh_token, self.client.secret) if part]


@dataclass(frozen=True)
class Attempt:
    """A sign-in that has begun in a browser."""

    grant: Grant  # with no tokens yet
    issuer: str
    sends_issuer: bool
    redirect_uri: str
    state: str = field(repr=False)
    verifier: str = field(repr=False)

    @classmethod
    def from_json(cls, fields: JsonObject) -> Self:
        return cls(**{**fields, "grant": Grant.from_json(fields["grant"])})

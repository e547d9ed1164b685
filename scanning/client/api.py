"""HTTP requests to one registry."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlencode

import orjson

from scanning.client.errors import AccessDeniedError, RegistryUnavailableError
from scanning.jsonvalue import Json
from scanning.limits import MIB
from scanning.outbound import BadUrlError, OutboundError, Url, check_header
from scanning.outbound.client import GuardedClient
from scanning.text import visible

_MAX_REPLY_BYTES = 256 * MIB
_DENIALS = (401, 403, 404)


class Reply(NamedTuple):
    status: int
    etag: str | None
    body: bytes

    def json(self) -> Json:
        try:
            return orjson.loads(self.body)
        except ValueError:
            raise RegistryUnavailableError("The reply is not JSON. Check the registry's URL.") from None


class Api:
    def __init__(self, registry: str, token: str, seconds: float, http: GuardedClient) -> None:
        """Raises OutboundError for a URL or a token that can't be sent."""
        url = Url.parse(registry.strip())
        if url.basic_auth or "?" in url.target:
            raise BadUrlError("The registry's URL takes no password and no query.")
        self.base = f"{url.origin.scheme}://{url.origin.authority}{url.target.rstrip('/')}"
        self._authorization = f"Bearer {token}"
        check_header("Authorization", self._authorization)
        self._seconds = seconds
        self._http = http

    async def aclose(self) -> None:
        await self._http.aclose()

    async def request(
        self,
        path: str,
        query: Mapping[str, object] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        expected: tuple[int, ...] = (200,),
    ) -> Reply:
        """A GET, or a POST of `body`. Raises AccessDeniedError or RegistryUnavailableError."""
        given = urlencode({name: value for name, value in (query or {}).items() if value is not None})
        fields = dict(headers or {})
        if path.startswith("/api/"):
            fields["Authorization"] = self._authorization
        try:
            async with self._http.request(
                "GET" if body is None else "POST",
                Url.parse(f"{self.base}{path}?{given}".removesuffix("?")),
                headers=fields,
                body=body,
                max_bytes=_MAX_REPLY_BYTES,
                seconds=self._seconds,
            ) as response:
                reply = Reply(response.status, response.headers.get("etag"), await response.read())
        except OutboundError as error:
            raise RegistryUnavailableError(f"The registry could not be reached. {error}") from None
        if reply.status in expected:
            return reply
        detail = "Check its URL and its log."
        is_own = "problem+json" in response.headers.get("content-type", "")  # and not a proxy's
        with suppress(ValueError, KeyError, TypeError):
            detail = visible(orjson.loads(reply.body)["detail"][:300]) if is_own else detail
        kind = AccessDeniedError if is_own and reply.status in _DENIALS else RegistryUnavailableError
        raise kind(f"The registry answered HTTP {reply.status}. {detail}")

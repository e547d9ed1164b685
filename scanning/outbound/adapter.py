"""The outbound policy, for libraries that are built on `requests`."""

import asyncio
import io
from contextlib import aclosing
from typing import Any

import requests
from requests.adapters import BaseAdapter

from scanning.limits import MIB
from scanning.outbound import OutboundError, OutboundPolicy, Url
from scanning.outbound.client import GuardedClient

TIMEOUT_SECONDS = 15
_FRAMING = ("accept-encoding", "connection", "content-length")  # the guarded client sets its own


class GuardedTransport(BaseAdapter):
    """Makes the requests of a library that uses `requests`, under the outbound policy."""

    def __init__(self, policy: OutboundPolicy) -> None:
        self._policy = policy
        self.problem = ""  # with the last request; it holds neither the URL's path nor the reply

    def session(self) -> requests.Session:
        session = requests.Session()
        session.trust_env = False
        for scheme in ("https://", "http://"):
            session.mount(scheme, self)
        return session

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        try:
            response = asyncio.run(self._exchange(request))
        except OutboundError as error:
            self.problem = str(error)
            raise requests.ConnectionError(self.problem) from None
        self.problem = "" if response.ok else f"The service answered with HTTP {response.status_code}."
        return response

    def close(self) -> None:
        """No connection outlives its request."""

    async def _exchange(self, request: requests.PreparedRequest) -> requests.Response:
        body = request.body.encode() if isinstance(request.body, str) else request.body
        assert body is None or isinstance(body, bytes)  # nothing here uploads a stream
        response = requests.Response()
        response.request, response.url = request, str(request.url)
        async with (
            aclosing(GuardedClient(self._policy)) as client,
            client.request(
                str(request.method),
                Url.parse(response.url),
                headers={k: str(v) for k, v in request.headers.items() if k.lower() not in _FRAMING},
                body=body,
                max_bytes=MIB,
                seconds=TIMEOUT_SECONDS,
            ) as reply,
        ):
            response.status_code, response.raw = reply.status, io.BytesIO(await reply.read())
            # No other header is passed on, so no Retry-After can put a sender to sleep past its lease.
            response.headers["content-type"] = reply.headers.get("content-type", "")
        return response

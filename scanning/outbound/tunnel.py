"""A connection through an HTTP proxy, by CONNECT."""

from typing import cast

import httpcore2

from scanning.outbound.errors import ConnectError
from scanning.outbound.response import BROKEN_CONNECTION
from scanning.outbound.syntax import Url

_ADVICE = {
    403: "Have it allow that host and port, or put the host on the no-proxy list.",
    407: "Check the user and password in the proxy's URL. Only Basic authentication is supported.",
}


async def open_tunnel(
    backend: httpcore2.AsyncNetworkBackend, proxy: Url, host: str, port: int
) -> httpcore2.AsyncNetworkStream:
    """The proxy's own address is the operator's choice, so no policy applies to it. Raises ConnectError."""
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    headers = {"Host": authority, "User-Agent": "pinledger"}
    if proxy.basic_auth:
        headers["Proxy-Authorization"] = proxy.basic_auth
    url = httpcore2.URL(scheme="http", host=proxy.origin.host, port=proxy.origin.port, target=authority)
    try:
        stream = await backend.connect_tcp(proxy.origin.host, proxy.origin.port)
        try:
            connection = httpcore2.AsyncHTTP11Connection(url.origin, stream)
            request = httpcore2.Request("CONNECT", url, headers=list(headers.items()))
            reply = await connection.handle_async_request(request)
            if not 200 <= reply.status < 300:
                advice = _ADVICE.get(reply.status, "Check the host's name, and the proxy's log.")
                raise ConnectError(f"The proxy answered HTTP {reply.status} for {authority}. {advice}")
        except BaseException:
            await stream.aclose()
            raise
    except BROKEN_CONNECTION:
        raise ConnectError(
            f"The proxy at {proxy.origin.authority} gave no answer. Check its address, and that it runs."
        ) from None
    return cast("httpcore2.AsyncNetworkStream", reply.extensions["network_stream"])

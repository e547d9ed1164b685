"""Reads another registry through the standard MCP Registry API."""

import asyncio
from urllib.parse import quote, urlencode

from scanning.errors import ScanningError
from scanning.importers.entries import BadFileError, Found
from scanning.importers.parsing import object_of, objects_in, text_of
from scanning.importers.published import published_servers, read_published
from scanning.jsonvalue import JsonObject, parse
from scanning.limits import CHECK_TIMEOUT_SECONDS, MAX_UPLOAD_BYTES
from scanning.outbound import OutboundPolicy, Url
from scanning.outbound.client import GuardedClient

MAX_RESULTS = 1_000
_PAGE_SIZE = 100
_MAX_PAGES = 50


def read_upstream(policy: OutboundPolicy, address: str, *, search: str = "", name: str = "") -> Found:
    """The latest version of one named server, or of each that a search finds. Raises ScanningError."""
    search, name = search.strip(), name.strip()
    if bool(search) == bool(name) or not (search + name).isprintable():
        raise ScanningError("Give either words to search for, or one server's name.")
    base = address.strip().partition("?")[0].rstrip("/").removesuffix("/servers").removesuffix("/v0.1")
    try:
        servers = asyncio.run(_fetch(policy, f"{base.removesuffix('/v0')}/v0.1/servers", search, name))
    except TimeoutError:
        raise ScanningError("The upstream registry took too long. Search for something narrower.") from None
    found = Found()
    try:
        for item in read_published(servers):
            found.add(item)
    except BadFileError as error:
        raise ScanningError(f"The upstream registry's reply can't be used: {error}.") from None
    return found


async def _fetch(policy: OutboundPolicy, url: str, search: str, name: str) -> list[JsonObject]:
    client = GuardedClient(policy)
    try:
        async with asyncio.timeout(CHECK_TIMEOUT_SECONDS):
            if name:
                reply = await _get(client, f"{url}/{quote(name, safe='')}/versions/latest")
                return published_servers(reply) or [reply]
            return await _search(client, url, search)
    finally:
        await client.aclose()


async def _search(client: GuardedClient, url: str, search: str) -> list[JsonObject]:
    servers: list[JsonObject] = []
    query = {"search": search, "version": "latest", "limit": str(_PAGE_SIZE)}
    for _ in range(_MAX_PAGES):
        page = await _get(client, f"{url}?{urlencode(query, errors='replace')}")
        if "servers" not in page:
            raise ScanningError("The upstream registry's reply is not a list of servers. Check its address.")
        servers += objects_in(page["servers"])
        query["cursor"] = text_of(object_of(page.get("metadata")).get("nextCursor"))
        if len(servers) > MAX_RESULTS:
            break
        if not query["cursor"]:
            return servers
    raise ScanningError(f"The search finds more than the limit of {MAX_RESULTS:,} servers. Narrow it.")


async def _get(client: GuardedClient, url: str) -> JsonObject:
    async with client.request(
        "GET",
        Url.parse(url),
        headers={"Accept": "application/json"},
        max_bytes=MAX_UPLOAD_BYTES,
        seconds=CHECK_TIMEOUT_SECONDS,
    ) as response:
        if response.status != 200:
            hint = "its address and the server's name" if response.status == 404 else "its address"
            raise ScanningError(f"The upstream registry answered HTTP {response.status}. Check {hint}.")
        body = await response.read()
    try:
        return object_of(parse(body))
    except ScanningError:
        raise ScanningError("The upstream registry's reply is not JSON. Check its address.") from None

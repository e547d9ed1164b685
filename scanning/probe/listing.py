"""Reads a server's lists, page by page."""

import asyncio
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from mcp_types import METHOD_NOT_FOUND

from scanning.descriptor import Kind
from scanning.errors import ScanningError, UnpinnableError
from scanning.jsonvalue import JsonObject
from scanning.limits import MAX_PAGES, MIB
from scanning.probe.context import Excerpt
from scanning.probe.faults import Fault, Final, Rejected, as_fault
from scanning.probe.reading import Reading
from scanning.probe.session import Session

_MAX_RESOURCES = 1_000
_MAX_RESOURCE_PAGES = 20
_RESOURCES_SIZE = MIB


class _List(NamedTuple):
    kind: Kind
    method: str
    capability: str


_TOOLS = _List("tools", "tools/list", "tools")
_OPTIONAL = (
    _List("prompts", "prompts/list", "prompts"),
    _List("resourceTemplates", "resources/templates/list", "resources"),
)


async def read_pinned_lists(session: Session, reading: Reading, head_start: float) -> None:
    """Add each list's items, or its fault, to the reading.

    The lists take turns on one connection, but one that outlasts its `head_start` lets the next begin.
    """
    *earlier, last = [_TOOLS, *(each for each in _OPTIONAL if session.declares(each.capability))]
    async with asyncio.TaskGroup() as group:
        for each in earlier:
            await asyncio.wait([group.create_task(_read_list(session, reading, each))], timeout=head_start)
        await _read_list(session, reading, last)


async def _read_list(session: Session, reading: Reading, which: _List) -> None:
    notice = f"notifications/{which.capability}/list_changed"
    session.channel.notices.discard(notice)
    try:
        await _read_pages(session, reading, which)
        if notice in session.channel.notices:  # a client would look again, and be shown both
            await _read_pages(session, reading, which)
    except ScanningError as error:
        reading.faults.append(as_fault(error))


async def _read_pages(session: Session, reading: Reading, which: _List) -> None:
    required = which is _TOOLS and session.declares("tools")
    tally: Counter[str] = Counter()
    pages: set[tuple[str, ...]] = set()
    cursors: set[str] = set()
    params: JsonObject = {}
    for _ in range(MAX_PAGES):
        # An empty cursor means "continue" in the current revision, and "done" to many older servers.
        tentative = params.get("cursor") == ""
        try:
            reply = await session.request(which.method, params)
        except Fault as fault:
            absent = not params and not required and fault.code == METHOD_NOT_FOUND
            if absent or (tentative and not isinstance(fault, Final)):
                return
            raise
        result = reply.result or {}
        reading.add_flaw(reply.flaw)
        cursor = result.get("nextCursor")
        stuck = bool(cursor) and repr(cursor) in cursors

        items = [item for item in reply.items if item.kind == which.kind]
        page = tuple(sorted(item.hash for item in items))
        if tentative or stuck or page in pages:
            items = [item for item in items if item.hash not in tally]
        pages.add(page)
        reading.add_items(items, tally)
        _check_shape(result, which, required=required and not params)
        reading.pages += 1

        if (tentative and not items) or not (cursor or cursor == ""):
            return
        if stuck:
            raise Fault("The server repeats a page cursor, so its list never ends. Its author must fix that.")
        cursors.add(repr(cursor))
        params = {"cursor": cursor}
    if params["cursor"] != "" or tentative:
        raise UnpinnableError(f"a list has more than the limit of {MAX_PAGES} pages")


def _check_shape(result: JsonObject, which: _List, *, required: bool) -> None:
    if not isinstance(result.get(which.kind), list | None):  # null is how Go writes an empty list
        raise UnpinnableError(f'its "{which.kind}" is not an array')
    if which.kind not in result and (required or result.get("resultType", "complete") != "complete"):
        raise Rejected("The server's result holds no list. Check the server's log.")


async def read_resources(session: Session, context: JsonObject, seconds: float) -> None:
    """Put as many resources as are worth showing in the context. They are data, so nothing here can fail."""
    context["resources"] = []
    if not session.declares("resources"):
        return
    context["resourcesIncomplete"] = True
    with suppress(Fault, TimeoutError):
        async with asyncio.timeout(seconds):
            if await _read_resource_pages(session, context["resources"]):
                del context["resourcesIncomplete"]


async def _read_resource_pages(session: Session, resources: list[JsonObject]) -> bool:
    """Return whether that was all of them."""
    excerpt = Excerpt(_RESOURCES_SIZE)
    params: JsonObject = {}
    for _ in range(_MAX_RESOURCE_PAGES):
        try:
            result = (await session.request("resources/list", params)).result or {}
        except Fault as fault:
            return params.get("cursor") == "" or (not params and fault.code == METHOD_NOT_FOUND)
        if not isinstance(page := result.get("resources") or [], list):
            return False
        room = _MAX_RESOURCES - len(resources)
        new = [resource for resource in excerpt.copy(page[:room]) if resource not in resources]
        resources += new
        if len(page) > room or excerpt.is_cut:
            return False
        cursor = result.get("nextCursor")
        if cursor is None or (params.get("cursor") == "" and not new):
            return True
        if params.get("cursor") == cursor and not new:
            return False
        params = {"cursor": cursor}
    return False

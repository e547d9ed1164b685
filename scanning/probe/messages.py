"""Turns bytes into JSON-RPC messages, accepting whatever some client would accept."""

import hashlib
import json
import math
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import RRCache
from mcp_types import SERVER_INFO_META_KEY

from scanning import jsonvalue
from scanning.descriptor import KINDS, Item, check_count
from scanning.errors import NotJsonError, UnpinnableError
from scanning.jsonvalue import Json, JsonObject
from scanning.limits import MAX_DESCRIPTOR_BYTES, MAX_ITEMS, MIB
from scanning.probe.faults import Fault, Rejected

# On the wire, escapes and indentation make a message larger than its canonical form.
MAX_MESSAGE_BYTES = 2 * MAX_DESCRIPTOR_BYTES
MAX_MESSAGES = 10_000

_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_MAX_DIGITS = 400  # past any double

# Evicts at random, since checks come round in turn and the oldest is the next one wanted.
_hashes_by_reply: RRCache[bytes | None, bytes] = RRCache(32 * MIB, getsizeof=lambda known: len(known) + 250)
_remembering = threading.Lock()


@dataclass(slots=True)
class Message:
    """A request, a notice or a reply. In a reply, the pinned lists are already hashed."""

    id: Json
    method: Json = None
    result: JsonObject | None = None
    error: Fault | None = None
    items: list[Item] = field(default_factory=list)  # those that could be hashed
    flaw: UnpinnableError | None = None  # why the result has no single hash
    server_info: Json = None

    @property
    def number(self) -> float | None:
        """The id as the TypeScript SDK matches it, which takes "1" for 1."""
        with suppress(TypeError, ValueError, OverflowError):
            return float(self.id)
        return None


def too_large() -> UnpinnableError:
    return UnpinnableError(f"a reply is larger than the limit of {MAX_DESCRIPTOR_BYTES // MIB} MiB")


def decode(data: bytes) -> list[Message]:
    """The messages in `data`: none if it isn't JSON-RPC. Raises UnpinnableError if it is too deep to tell."""
    flaw: UnpinnableError | None = None
    try:
        values = [jsonvalue.parse(data)]
    except (NotJsonError, UnpinnableError) as error:
        flaw = error if isinstance(error, UnpinnableError) else UnpinnableError("it is not valid JSON")
        try:
            values = list(_parse_leniently(data))
        except RecursionError:
            raise flaw from None
    members = [member for value in values for member in (value if isinstance(value, list) else [value])]
    source = data if len(members) == 1 and not flaw else None
    return [_message(each, flaw, source) for each in members[: MAX_MESSAGES + 1] if isinstance(each, dict)]


def _message(envelope: JsonObject, flaw: UnpinnableError | None, source: bytes | None) -> Message:
    """`source` is the bytes that hold this message alone, and nothing else."""
    message = Message(envelope.get("id"), envelope.get("method"))
    if isinstance(result := envelope.get("result"), dict):  # even beside an error
        message.result = result
        message.server_info = _take_server_info(result)
        pinned = {key: value for key, value in result.items() if key != "capabilities"}
        if flaw and not _is_hashable(envelope | {"result": pinned}):
            message.flaw = flaw
        _add_items(message, result, source)
    elif flaw and "result" in envelope and _DUPLICATE in envelope:
        message.result, message.flaw = {}, flaw
    elif "result" in envelope or "error" in envelope:
        message.error = _error(envelope.get("error"))
    return message


def _take_server_info(result: JsonObject) -> Json:
    meta = result.get("_meta")
    modern = meta.pop(SERVER_INFO_META_KEY, None) if isinstance(meta, dict) else None
    return result.pop("serverInfo", modern)


def _add_items(message: Message, result: JsonObject, source: bytes | None) -> None:
    """Most checks get the very bytes that the last one did, and those have the same hashes."""
    listed = [(kind, value) for kind in KINDS if isinstance(result.get(kind), list) for value in result[kind]]
    key = hashlib.sha256(source).digest() if source and listed else None
    with _remembering:
        known = _hashes_by_reply.get(key)
    if known:
        message.items = [Item(*each, *hashed) for each, hashed in zip(listed, json.loads(known), strict=True)]
        return
    _hash_lists(message, result)
    if key and not message.flaw and len(message.items) == len(listed):
        with _remembering:
            _hashes_by_reply[key] = json.dumps([(item.hash, item.size) for item in message.items]).encode()


def _hash_lists(message: Message, result: JsonObject) -> None:
    for kind in KINDS:
        values = result.get(kind)
        if not isinstance(values, list):
            continue
        for value in values[:MAX_ITEMS]:
            try:
                message.items.append(Item.of(kind, value))
            except UnpinnableError as error:
                message.flaw = message.flaw or error
            except RecursionError:
                pass  # only a lenient parse goes this deep, and that has set the flaw
        try:
            check_count(len(values))
        except UnpinnableError as error:
            message.flaw = message.flaw or error


def _error(error: Json) -> Fault:
    code = error.get("code") if isinstance(error, dict) else None
    if not isinstance(code, int) or abs(code) > 99_999:
        return Rejected("The server's reply is not an MCP result. Check that the URL is the MCP endpoint.")
    data = error.get("data")
    if isinstance(data, dict) and isinstance(supported := data.get("supported"), list):
        return Rejected(
            "The server refused the protocol revision. Check for a newer release of Pinledger.",
            code=code,
            supported=tuple(version for version in supported if isinstance(version, str)),
        )
    return Rejected(
        f"The server answered with JSON-RPC error {code}. Check the server's log.",
        code=code,
        said=said if isinstance(said := error.get("message"), str) else "",
    )


# A lenient parse shows what a flawed message is, and where the flaw sits: a bad log line or serverInfo is
# no drift. Every flaw stays in the value as something that can't be hashed.

_DUPLICATE = "(duplicate key)"


def _parse_leniently(data: bytes) -> Iterator[Json]:
    decoder = json.JSONDecoder(object_pairs_hook=_mark_duplicates, parse_int=_integer, strict=False)
    text, position = data.decode(errors="surrogateescape"), 0
    with suppress(json.JSONDecodeError):  # stream decoders take the values that come before any rubbish
        while start := _NOT_SPACE.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            yield value


def _mark_duplicates(pairs: list[tuple[str, Json]]) -> JsonObject:
    members = dict(pairs)
    return members if len(members) == len(pairs) else members | {_DUPLICATE: math.nan}


def _integer(digits: str) -> float:
    return int(digits) if len(digits) < _MAX_DIGITS else math.inf


def _is_hashable(value: Json) -> bool:
    try:
        jsonvalue.canonical(value, depth=0)  # the envelope is one level above a descriptor
    except UnpinnableError:
        return False
    return True

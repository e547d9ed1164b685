"""Descriptors as people save them: the shapes that tools print, in the encodings that shells write."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from scanning.descriptor import KINDS, Descriptor, check_size
from scanning.errors import NotADescriptorError, NotJsonError, ScanningError, UnpinnableError
from scanning.jsonvalue import Json, JsonObject, canonical, parse
from scanning.limits import MAX_FILE_BYTES, MIB

UNPINNED_KEYS = ("resources", "serverInfo")


@dataclass(frozen=True)
class SavedDescriptor:
    source: str  # the file's name, and the line if it holds several descriptors
    descriptor: Descriptor
    document: JsonObject  # what lint reads


def descriptor_document(value: Json, *, allow_partial: bool = False) -> JsonObject:
    """The document in a descriptor, `probe` output, a list reply or a bare array of tools.

    It suits both `Descriptor.from_json` and `lint`. Raises NotADescriptorError or UnpinnableError.
    """
    return _interpret(value, allow_partial)[1]


def read_descriptors(file: BinaryIO, name: str, *, allow_partial: bool = False) -> Iterator[SavedDescriptor]:
    """Each descriptor in a JSON or JSON Lines file. Raises a ScanningError that names the file and line."""
    source = name
    try:
        for line, data in _split(as_utf8(_read_bounded(file)), name):
            source = name if line is None else f"{name}, line {line}"
            yield SavedDescriptor(source, *_interpret(parse(data), allow_partial))
    except ScanningError as error:
        # The parser saw one line alone, so its own line number would mislead.
        reason = str(error) if source == name else str(error).replace("(line 1, ", "(")
        raise type(error)(f"{source}: {reason}") from None


def _read_bounded(file: BinaryIO) -> bytes:
    data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise UnpinnableError(f"it is larger than the limit of {MAX_FILE_BYTES // MIB} MiB for a file")
    return data


def as_utf8(data: bytes) -> bytes:
    """JSON text in any of the encodings that JSON allows. Raises NotJsonError."""
    try:
        return data.decode(json.detect_encoding(data)).encode()
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise NotJsonError(f"line {line} is not valid {error.encoding.upper()}; save it as UTF-8") from None


def _split(data: bytes, name: str) -> Iterator[tuple[int | None, bytes]]:
    first, _, rest = data.strip().partition(b"\n")
    if not first:
        raise NotJsonError("it is empty")
    if name.lower().endswith((".jsonl", ".ndjson")) or (rest and _is_json(first)):
        yield from ((number, line) for number, line in enumerate(data.splitlines(), 1) if line.strip())
    else:
        yield None, data


def _is_json(data: bytes) -> bool:
    try:
        parse(data)
    except ScanningError as error:
        return not isinstance(error, NotJsonError)
    return True


def _interpret(value: Json, allow_partial: bool) -> tuple[Descriptor, JsonObject]:
    value = _unwrap(value)
    descriptor = Descriptor.from_json(value)
    if value.get("nextCursor") and not allow_partial:
        raise NotADescriptorError(
            'it is one page of a longer list (it has a "nextCursor"); save the whole with `pinledger probe`'
        )
    unpinned = {key: value[key] for key in UNPINNED_KEYS if value.get(key) is not None}
    check_size(len(canonical(unpinned)))
    return descriptor, descriptor.to_json() | unpinned


def _unwrap(value: Json) -> Json:
    if isinstance(value, dict) and not value.keys() & {"instructions", *KINDS}:
        if "result" in value:
            return value["result"]
        if "error" in value:
            raise NotADescriptorError("it is an error reply, not a list of tools")
    if isinstance(value, list):
        if value and not any(isinstance(tool, dict) and "name" in tool for tool in value):
            raise NotADescriptorError('it is an array, but not of tools: nothing in it has a "name"')
        return {"tools": value}
    return value

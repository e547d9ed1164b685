"""Reads the files in which people list MCP servers. Nothing is executed, and no secret comes out."""

import re
from collections.abc import Iterable
from itertools import chain

from scanning.importers.clients import read_client_config, replaced_entries
from scanning.importers.entries import BadFileError, Entry, Found, Skipped, merge
from scanning.importers.inventory import read_inventory
from scanning.importers.parsing import decode, parse_jsonc, parse_toml, repeated_keys
from scanning.importers.published import published_servers, read_published
from scanning.limits import MAX_UPLOAD_BYTES, MIB

__all__ = ["BadFileError", "Entry", "Found", "Skipped", "merge", "read_file"]

_STARTS_JSON = re.compile(r"\s*(\{|/[/*]|\[\s*([{\]/]|$))")
_HAS_TOML_TABLE = re.compile(r"(?m)^[ \t]*\[?mcp_servers\b")


def read_file(data: bytes, name: str) -> Found:
    """A client's config, a server.json, a registry's list or a CSV inventory. Raises BadFileError."""
    found = Found()
    try:
        if len(data) > MAX_UPLOAD_BYTES:
            raise BadFileError(f"it is larger than the limit of {MAX_UPLOAD_BYTES // MIB} MiB")
        for item in _items(decode(data), name.lower()):
            found.add(item)
    except BadFileError as error:
        raise BadFileError(f"{name}: {error}.") from None
    return found


def _items(text: str, name: str) -> Iterable[Entry | Skipped]:
    if text.lstrip().startswith("```"):  # copied from a README
        text = re.sub(r"(?m)^```.*", "", text)
    if not text.strip():
        raise BadFileError("it is empty")
    repeats: list[tuple[str, str, int]] = []
    if name.endswith((".json", ".jsonc")) or _STARTS_JSON.match(text):
        document, repeats = parse_jsonc(text), [*repeated_keys(text)]
    elif name.endswith(".toml") or (not name.endswith(".csv") and _HAS_TOML_TABLE.search(text)):
        document = parse_toml(text)
    else:
        return read_inventory(text)
    servers = published_servers(document)
    if servers is not None:
        return read_published(servers)
    return chain(read_client_config(document), replaced_entries(document, repeats))

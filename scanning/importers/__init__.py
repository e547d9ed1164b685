"""Reads the files in which people list MCP servers. Nothing is executed, and no secret comes out."""

import re
from collections.abc import Iterable

from scanning.importers.clients import read_client_config
from scanning.importers.entries import BadFileError, Entry, Found, Skipped, merge
from scanning.importers.inventory import read_inventory
from scanning.importers.parsing import decode, parse_jsonc, parse_toml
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
    if name.endswith((".json", ".jsonc")) or _STARTS_JSON.match(text):
        document = parse_jsonc(text)
    elif name.endswith(".toml") or (not name.endswith(".csv") and _HAS_TOML_TABLE.search(text)):
        document = parse_toml(text)
    else:
        return read_inventory(text)
    servers = published_servers(document)
    return read_client_config(document) if servers is None else read_published(servers)

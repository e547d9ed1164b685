"""The configs of MCP clients. They agree on most of an entry, and differ in where the entries are."""

import re
from collections.abc import Iterable, Iterator

from scanning.importers.entries import Entry, Skipped, UnusableError
from scanning.importers.launchers import launched
from scanning.importers.parsing import object_of, objects_in, text_of
from scanning.importers.redaction import client_remote, public_title
from scanning.jsonvalue import Json, JsonObject

_SECTIONS = {"mcpServers", "mcp_servers", "context_servers", "mcp.servers"}
_URL_KEYS = ("httpUrl", "url", "serverUrl", "serverURL")
_SEARCH_DEPTH = 4  # projects.PATH.mcpServers, and customizations.vscode.mcp.servers


def read_client_config(document: Json) -> Iterator[Entry | Skipped]:
    for section in list(_sections(document, "", _SEARCH_DEPTH)) or _without_wrapper(document):
        specs = _named(section)
        # Where Gemini CLI's httpUrl is in use, a plain url means SSE.
        url_is_sse = any("httpUrl" in object_of(spec) for _, spec in specs)
        for raw_name, spec in specs:
            name = public_title(raw_name) or "unnamed"
            try:
                yield _entry(name, object_of(spec), url_is_sse)
            except UnusableError as error:
                yield Skipped(name, str(error))


def replaced_entries(document: Json, repeats: Iterable[tuple[str, str, int]]) -> Iterator[Skipped]:
    """The entries and sections that a later key of the same name hides, from a client too."""
    sections = {*_SECTIONS, "servers"}
    for parent, key, line in repeats:
        if parent in sections or key in sections or (not parent and _is_entry(object_of(document).get(key))):
            reason = f"Line {line} is replaced by a later key of the same name. Rename one to import both."
            yield Skipped(public_title(key) or "unnamed", reason)


def transport_named(text: str) -> str | None:
    """Raises UnusableError for one that the registry doesn't speak."""
    word = re.sub(r"[^a-z]", "", text.lower())
    if word in ("sse", "httpsse", "serversentevents"):
        return "sse"
    if word in ("http", "https", "streamablehttp", "streamable", "httpstream"):
        return "streamable-http"
    if word in ("ws", "wss", "websocket"):
        raise UnusableError("It uses WebSocket. The registry reads Streamable HTTP and SSE servers.")
    return None


def _sections(value: Json, parent: str, depth: int) -> Iterator[Json]:
    for key, child in object_of(value).items():
        if key == "profiles" and parent in ("agent", "assistant"):
            continue  # Zed's choice of tools, under the same key as its servers
        if key in _SECTIONS or (key == "servers" and parent in ("", "mcp")):
            yield child
        elif depth and isinstance(child, dict):
            yield from _sections(child, key or "-", depth - 1)


def _without_wrapper(document: Json) -> list[Json]:
    """A file of nothing but entries. An editor's settings may hold a "command" too, among other things."""
    if _is_entry(document):
        return [[document]]
    if isinstance(document, dict):
        document = {name: spec for name, spec in document.items() if name != "$schema"}
    specs = [spec for _, spec in _named(document)]
    is_all_entries = all(isinstance(spec, dict) for spec in specs) and 2 * sum(map(_is_entry, specs)) > len(
        specs
    )
    return [document] if is_all_entries else []


def _is_entry(spec: Json) -> bool:
    return any(isinstance(object_of(spec).get(key), str) for key in ("command", *_URL_KEYS))


def _named(section: Json) -> list[tuple[str, Json]]:
    if isinstance(section, dict):
        return list(section.items())
    return [(text_of(spec.get("name")), spec) for spec in objects_in(section)]


def _entry(name: str, spec: JsonObject, url_is_sse: bool) -> Entry:
    # Zed used to nest the launch under "command", and some clients nest it under "transport".
    spec = {**spec, **object_of(spec.get("transport")), **object_of(spec.get("command"))}
    environment = _texts(spec.get("env"))
    declared = text_of(spec.get("type") or spec.get("transport") or spec.get("transportType"))
    command, arguments = spec.get("path") or spec.get("command"), spec.get("args") or []
    url_key = next((key for key in _URL_KEYS if text_of(spec.get(key))), None)

    if url_key and not (command and declared == "stdio"):
        implied = {"httpUrl": "streamable-http", "url": "sse" if url_is_sse else None}.get(url_key)
        headers = _texts(spec.get("headers")) | _texts(spec.get("http_headers"))
        headers |= dict.fromkeys(_texts(spec.get("env_http_headers")), "")
        if spec.get("bearer_token_env_var") or spec.get("bearer_token"):
            headers["Authorization"] = ""
        transport = transport_named(declared) or implied
        return Entry(name, remote=client_remote(text_of(spec[url_key]), transport, headers, environment))

    if not isinstance(arguments, list):
        raise UnusableError('Its "args" must be a list, with one item for each argument.')
    if isinstance(command, list) and command:
        command, arguments = command[0], [*command[1:], *arguments]
    if not text_of(command):
        raise UnusableError(
            "It names no URL and no command. If an extension supplies it, submit its URL or package by hand."
        )
    return launched(name, text_of(command), [text_of(word) for word in arguments], environment)


def _texts(values: Json) -> dict[str, str]:
    return {
        name: str(value).lower() if isinstance(value, bool) else text_of(value)
        for name, value in object_of(values).items()
        if value is not None
    }

"""LiteLLM, the one format that carries the approved text."""

import json
from collections.abc import Iterable

from registry.catalog.exports.view import Listed, View
from registry.models import StoredDescriptor
from scanning.jsonvalue import Json, JsonObject

_REFERENCE = "os.environ/"  # LiteLLM replaces a value that starts with this, at any depth


def config(view: View) -> JsonObject:
    digests = {digest for listed in view.versions for digest in _digests(listed)}
    stored = StoredDescriptor.objects.only("body").in_bulk(digests)

    def describe(listed: Listed) -> JsonObject:
        listed.refuse_expansion(_REFERENCE, "${")
        inputs = listed.inputs.filled(_REFERENCE + "%s")
        server: JsonObject
        if listed.is_remote:
            transport = "sse" if listed.is_sse else "http"
            server = {"transport": transport, "url": listed.url(), "static_headers": inputs}
        else:
            command, *arguments = listed.command()
            server = {"transport": "stdio", "command": command, "args": arguments, "env": inputs}
        bodies = [bytes(stored[digest].body) for digest in _digests(listed)]
        pins, may_refer = _pins(bodies), any(_REFERENCE.encode() in body for body in bodies)
        names = view.tools(listed, lambda name: _objection(pins[name], may_refer))
        return server | {"allowed_tools": names, "pinned_tools": {name: pins[name] for name in names}}

    # LiteLLM puts a hyphen between a server's name and a tool's, and refuses one in the former.
    return {"mcp_servers": {key.replace("-", "_"): server for key, server in view.by_name(describe).items()}}


def _digests(listed: Listed) -> list[str]:
    return [listed.entry[key] for key in ("digest", "acceptedDigest") if listed.entry[key]]


def _pins(bodies: Iterable[bytes]) -> dict[str, JsonObject]:
    """Where a name has several approved texts, the first."""
    pins: dict[str, JsonObject] = {}
    for body in bodies:
        for tool in json.loads(body)["tools"]:
            if isinstance(tool, dict) and isinstance(tool.get("name"), str):
                pin = {
                    "description": tool.get("description") or "",
                    "input_schema": tool.get("inputSchema") or {},
                }
                pins.setdefault(tool["name"], pin)
    return pins


def _objection(pin: JsonObject, may_refer: bool) -> str | None:
    if not (isinstance(pin["description"], str) and isinstance(pin["input_schema"], dict)):
        return "its description or schema is malformed, and LiteLLM would not start"
    if may_refer and _has_reference(pin):
        return "LiteLLM would replace part of its text with a secret"
    return None


def _has_reference(value: Json) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_reference, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and value.startswith(_REFERENCE)

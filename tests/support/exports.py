"""Reads each export as its consumer does, traps included."""

import ast
import json
import re
import tomllib

import yaml

EVERYTHING = "everything"


def parse(name, content):
    text = content.decode("ascii")
    if name in ("claude-code", "copilot", "vscode", "gemini"):
        return json.loads(text)
    if name.startswith("codex"):
        return tomllib.loads(text)
    return list(yaml.safe_load_all(text)) if name == "envoy" else yaml.safe_load(text)


def allowed(name, document, offered):
    """For each server that gets through, which of the `offered` tool names do."""
    filters = _READERS[name](document, offered)
    if filters == EVERYTHING:
        return EVERYTHING
    passing = [[tool for tool in offered if names is None or tool in names] for names in filters]
    return [tools for tools in passing if tools]


def _agentgateway(document, offered):
    rules = document["mcp"]["policies"]["mcpAuthorization"]["rules"]
    if not rules:
        return EVERYTHING
    pattern = r"mcp\.tool\.target == '[a-z0-9-]+' && mcp\.tool\.name in (\[.*\])"
    # The string escapes that the export uses mean the same in CEL and in Python.
    return [ast.literal_eval(re.fullmatch(pattern, rule)[1]) for rule in rules if rule != "false"]


def _envoy(documents, offered):
    def names(selector):
        if patterns := selector.get("includeRegex"):
            return [tool for tool in offered if any(re.search(pattern, tool) for pattern in patterns)]
        return selector.get("include") or None

    return [names(backend["toolSelector"]) for backend in documents[0]["spec"]["backendRefs"]]


def _gemini(document, offered):
    names = set(document["mcp"]["allowed"])
    usable = names - set(document["mcp"].get("excluded", []))
    return (
        [document["mcpServers"].get(name, {}).get("includeTools") for name in usable] if names else EVERYTHING
    )


def _unfiltered(key):
    return lambda document, offered: [None for _ in document[key]]


_READERS = {
    "claude-code": _unfiltered("allowedMcpServers"),
    "copilot": _unfiltered("allowedMcpServers"),
    "vscode": _unfiltered("chat.mcp.allowedServers"),
    "codex": _unfiltered("mcp_servers"),
    "codex-config": lambda document, _: [
        each.get("enabled_tools") for each in document["mcp_servers"].values()
    ],
    "gemini": _gemini,
    "agentgateway": _agentgateway,
    "envoy": _envoy,
    "docker": _unfiltered("registry"),
    "docker-tools": lambda document, _: list(document.values()),
    "litellm": lambda document, _: [
        each["allowed_tools"] or None for each in document["mcp_servers"].values()
    ],
}

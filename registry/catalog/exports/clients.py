"""Exports for IDEs and command-line agents."""

from registry.catalog.exports.view import Inexpressible, Listed, View, refuse_marks
from scanning.jsonvalue import JsonObject

_NO_SERVER = "pinledger-allows-none"


def claude_code(view: View) -> JsonObject:
    return {"allowManagedMcpServersOnly": True, "allowedMcpServers": _allow_list(view)}


def copilot(view: View) -> JsonObject:
    return {"allowedMcpServers": _allow_list(view)}


def vscode(view: View) -> JsonObject:
    return {"chat.mcp.allowedServers": _allow_list(view)}


def _allow_list(view: View) -> list[JsonObject]:
    rules: dict[str, JsonObject] = {}
    for listed in view.versions:
        try:
            view.require_whole(listed)
            rule: JsonObject
            if listed.is_remote:
                refuse_marks([listed.url()], "*", "${")
                rule = {"serverUrl": listed.url()}
            else:
                refuse_marks(listed.command(), "${")
                rule = {"serverCommand": listed.command()}
            rules[repr(rule)] = rule
        except Inexpressible as why:
            view.leave_out(listed, why)
    return list(rules.values())


def codex_requirements(view: View) -> JsonObject:
    def describe(listed: Listed) -> JsonObject:
        view.require_whole(listed)
        if listed.is_remote:
            return {"identity": {"url": _codex_url(listed)}}
        executable, *arguments = listed.command()  # the short form would match any arguments
        exact = [{"match": "exact", "value": argument} for argument in arguments]
        return {"identity": {"command": {"executable": executable, "args": exact}}}

    return {"mcp_servers": view.by_name(describe)}


def codex_config(view: View) -> JsonObject:
    def describe(listed: Listed) -> JsonObject:
        inputs = listed.inputs
        server: JsonObject
        if listed.is_remote:
            server = {
                "url": _codex_url(listed),
                "http_headers": inputs.fixed,
                "env_http_headers": inputs.asked,
            }
        else:
            command, *arguments = listed.command()
            server = {"command": command, "args": arguments, "env": inputs.fixed, "env_vars": [*inputs.asked]}
        return {key: value for key, value in server.items() if value} | {"enabled_tools": view.tools(listed)}

    return {"mcp_servers": view.by_name(describe)}


def _codex_url(listed: Listed) -> str:
    if listed.is_sse:
        raise Inexpressible("Codex has no SSE transport")
    return listed.url()


def gemini(view: View) -> JsonObject:
    def objection(name: str) -> str | None:
        # `$X` is expanded, and `a(b` also allows a tool named `a`.
        return "Gemini CLI would read its name as another" if "$" in name or "(" in name else None

    def describe(listed: Listed) -> JsonObject:
        listed.refuse_expansion("$")
        inputs = listed.inputs.filled("${%s}")
        server: JsonObject
        if listed.is_remote:
            server = {
                "type": "sse" if listed.is_sse else "http",
                "url": listed.url("${%s}"),
                "headers": inputs,
            }
        else:
            command, *arguments = listed.command()
            server = {"command": command, "args": arguments, "env": inputs}
        return server | {"includeTools": view.tools(listed, objection)}

    servers = view.by_name(describe)
    # An empty list allows everything. The stand-in is excluded too, or a user could give a server its name.
    names = {"allowed": list(servers)} if servers else {"allowed": [_NO_SERVER], "excluded": [_NO_SERVER]}
    return {"mcp": names, "mcpServers": servers}

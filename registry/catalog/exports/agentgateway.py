"""agentgateway. It expands `$X` in the file's raw text, comments included, before it parses it."""

import re

from registry.catalog.exports.view import Listed, View
from scanning.jsonvalue import JsonObject

_NOT_PLAIN = re.compile(r"[^A-Za-z0-9_./-]")


def config(view: View) -> JsonObject:
    rules = []

    def describe(listed: Listed) -> JsonObject:
        listed.refuse_expansion("$")
        inputs = listed.inputs.filled("${%s}")
        target: JsonObject = {"name": listed.key}
        if listed.is_remote:
            target["sse" if listed.is_sse else "mcp"] = {"host": listed.url("${%s}")}
            if inputs:
                target["policies"] = {"requestHeaderModifier": {"set": inputs}}
        else:
            command, *arguments = listed.command()
            target["stdio"] = {"cmd": command, "args": arguments, "env": inputs}
        names = ", ".join(map(_cel_string, view.tools(listed)))
        rules.append(f"mcp.tool.target == {_cel_string(listed.key)} && mcp.tool.name in [{names}]")
        return target

    targets = list(view.by_name(describe).values())
    policies = {"mcpAuthorization": {"rules": rules or ["false"]}}  # no rule at all allows everything
    return {"mcp": {"port": 3000, "policies": policies, "targets": targets}}


def _cel_string(text: str) -> str:
    escaped = _NOT_PLAIN.sub(lambda match: f"\\U{ord(match[0]):08x}", text)
    return f"'{escaped}'"

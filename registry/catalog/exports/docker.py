"""Docker's MCP gateway: a catalog, and the second file that filters its tools."""

from registry.catalog.exports.view import Inexpressible, Listed, View
from scanning.jsonvalue import JsonObject


def catalog(view: View) -> JsonObject:
    servers = {key: both["server"] for key, both in _servers(view).items()}
    return {"name": "pinledger", "registry": servers}


def tools(view: View) -> JsonObject:
    # A missing key allows every tool, and the gateway may still hold an older catalog.
    nothing: JsonObject = {key: [] for key in view.keys_ever_served()}
    return nothing | {key: both["tools"] for key, both in _servers(view).items()}


def _servers(view: View) -> dict[str, JsonObject]:
    def describe(listed: Listed) -> JsonObject:
        listed.refuse_expansion("$", "{{")
        inputs = listed.inputs
        server = _remote(listed) if listed.is_remote else _image(listed)
        if inputs.asked:
            server["secrets"] = [
                {"name": variable.lower(), "env": variable if listed.is_remote else name}
                for name, variable in inputs.asked.items()
            ]
        return {"server": server, "tools": view.tools(listed)}

    return view.by_name(describe)


def _remote(listed: Listed) -> JsonObject:
    transport, headers = "sse" if listed.is_sse else "http", listed.inputs.filled("${%s}")
    return {
        "type": "remote",
        "remote": {"url": listed.url(), "transport_type": transport, "headers": headers},
    }


def _image(listed: Listed) -> JsonObject:
    if listed.entry["package"]["registryType"] != "oci":
        raise Inexpressible("Docker's gateway runs container images, not npm or PyPI packages")
    words = listed.command()
    return {
        "type": "server",
        "image": listed.image,
        "command": words[words.index(listed.image) + 1 :],
        "env": [{"name": name, "value": value} for name, value in listed.inputs.fixed.items()],
    }

"""Envoy AI Gateway: one MCPRoute, and the backends that it names."""

import re

from registry.catalog.exports.view import Inexpressible, Listed, View
from scanning.jsonvalue import JsonObject
from scanning.outbound.syntax import Origin, Url

_MOST_BACKENDS = 256
_MOST_INCLUDED = 32
_LONGEST_PATH = 1_024
_BACKEND = {"group": "gateway.envoyproxy.io", "kind": "Backend"}


def resources(view: View) -> list[JsonObject]:
    origins: dict[str, Origin] = {}

    def describe(listed: Listed) -> JsonObject:
        if not listed.is_remote or listed.is_sse:
            raise Inexpressible("Envoy reaches only streamable HTTP servers")
        url = Url.parse(listed.url())
        if "?" in url.target or len(url.target) > _LONGEST_PATH:
            raise Inexpressible("its URL has a query or a very long path, which a backend can't have")
        if len(origins) == _MOST_BACKENDS:
            raise Inexpressible(f"a route holds {_MOST_BACKENDS} servers, so export a profile")
        name = f"mcp-{listed.key}"  # applying the file must not replace a backend that is someone else's
        backend = {"name": name, **_BACKEND, "path": url.target, **_credential(listed)}
        backend["toolSelector"] = _selector(view.tools(listed))
        origins[name] = url.origin
        return backend

    backends = list(view.by_name(describe).values())
    if not backends:
        # A route needs a backend, and applying a file with no route would leave the old one serving.
        origins["pinledger-none"] = Origin("http", "none.invalid", 80)
        backends = [{"name": "pinledger-none", **_BACKEND, "toolSelector": {"includeRegex": [r"[^\s\S]"]}}]
    gateway = {"name": "gateway", "kind": "Gateway", "group": "gateway.networking.k8s.io"}
    route = {"parentRefs": [gateway], "path": "/mcp", "backendRefs": backends}
    return [
        _resource("aigateway.envoyproxy.io/v1beta1", "MCPRoute", "pinledger", route),
        *(resource for name, origin in origins.items() for resource in _backend(name, origin)),
    ]


def _selector(names: list[str]) -> JsonObject:
    if len(names) <= _MOST_INCLUDED:
        return {"include": names}
    literals = (re.sub(r"(?!\w)[\x00-\x7f]", lambda match: f"\\x{ord(match[0]):02x}", name) for name in names)
    return {"includeRegex": [f"^(?:{'|'.join(literals)})$"]}


def _credential(listed: Listed) -> JsonObject:
    inputs = listed.inputs
    if inputs.fixed or len(inputs.asked) > 1:
        raise Inexpressible("it needs headers beyond the one API key that a backend can have")
    for header, variable in inputs.asked.items():
        secret = {"name": variable.lower().replace("_", "-")}
        return {"securityPolicy": {"apiKey": {"secretRef": secret, "header": header}}}
    return {}


def _backend(name: str, origin: Origin) -> list[JsonObject]:
    scheme, host, port = origin
    is_address = ":" in host or host.replace(".", "").isdigit()
    endpoint = (
        {"ip": {"address": host, "port": port}} if is_address else {"fqdn": {"hostname": host, "port": port}}
    )
    made = [_resource("gateway.envoyproxy.io/v1alpha1", "Backend", name, {"endpoints": [endpoint]})]
    if scheme == "https":
        validation = {"wellKnownCACertificates": "System", "hostname": host}
        policy = {"targetRefs": [{**_BACKEND, "name": name}], "validation": validation}
        made.append(_resource("gateway.networking.k8s.io/v1", "BackendTLSPolicy", name, policy))
    return made


def _resource(api_version: str, kind: str, name: str, spec: JsonObject) -> JsonObject:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}

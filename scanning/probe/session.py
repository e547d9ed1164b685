"""The handshake, in both protocol eras."""

import re
from dataclasses import dataclass

from mcp_types import CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, PROTOCOL_VERSION_META_KEY
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from scanning.jsonvalue import JsonObject
from scanning.probe.channel import Channel
from scanning.probe.context import Excerpt
from scanning.probe.faults import Rejected, as_fault
from scanning.probe.messages import Message
from scanning.probe.reading import Reading
from scanning.probe.records import Dialect

# Servers list by what the client says of itself, so a change to either of these can change digests. They are
# the same in every revision and every release, and broad, so that no tool stays out of sight.
CLIENT_INFO = {"name": "pinledger", "version": "1"}
CLIENT_CAPABILITIES = {
    "roots": {"listChanged": True},
    "sampling": {"context": {}, "tools": {}},
    "elicitation": {"form": {}, "url": {}},
    "tasks": {"requests": {"sampling": {"createMessage": {}}, "elicitation": {"create": {}}}},
    "extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}},
}

_REVISION = re.compile(r"[A-Za-z0-9._-]{1,20}")
_CONTEXT_SIZE = 64 * 1024
_NOTICES = {"toolsListChanged": True, "promptsListChanged": True, "resourcesListChanged": True}


@dataclass(frozen=True)
class Session:
    channel: Channel
    capabilities: JsonObject
    envelope: JsonObject  # goes into the parameters of every request

    def declares(self, capability: str) -> bool:
        return self.capabilities.get(capability) is not None

    async def request(self, method: str, params: JsonObject) -> Message:
        return await self.channel.request(method, params | self.envelope)

    async def listen(self) -> bool:
        """Receive change notices until their stream ends. Return False at once if they have no stream apart.

        Raises Rejected if the server sends none, or another ScanningError.
        """
        if self.channel.version not in MODERN_PROTOCOL_VERSIONS:
            return await self.channel.hold_stream()
        await self.request("subscriptions/listen", {"notifications": _NOTICES})
        return True


async def shake_hands(channel: Channel, version: str, reading: Reading) -> Session:
    """Offer `version`, and add the server's greeting to the reading. Raises Fault."""
    if version in MODERN_PROTOCOL_VERSIONS:
        meta = {
            PROTOCOL_VERSION_META_KEY: version,
            CLIENT_INFO_META_KEY: CLIENT_INFO,
            CLIENT_CAPABILITIES_META_KEY: CLIENT_CAPABILITIES,
        }
        envelope, channel.version = {"_meta": meta}, version
        reply = await channel.request("server/discover", envelope)
        greeting = reply.result or {}
        understood = isinstance(offered := greeting.get("supportedVersions"), list) and version in offered
    else:
        envelope, channel.version = {}, None
        params = {"protocolVersion": version, "clientInfo": CLIENT_INFO, "capabilities": CLIENT_CAPABILITIES}
        reply = await channel.request("initialize", params)
        greeting = reply.result or {}
        understood = bool(greeting.keys() & {"protocolVersion", "capabilities", "instructions"})
        if isinstance(chosen := greeting.get("protocolVersion"), str) and _REVISION.fullmatch(chosen):
            version = chosen
        channel.version = version
    if not understood:
        if reply.flaw:
            raise as_fault(reply.flaw)
        raise Rejected("The server's reply is not an MCP handshake. Check that it is an MCP server.")

    reading.add_flaw(reply.flaw)
    reading.add_instructions(greeting.get("instructions"))
    reading.dialect = Dialect(channel.transport, version)
    capabilities, server_info = (
        value if isinstance(value, dict) else {}
        for value in (greeting.get("capabilities"), reply.server_info)
    )
    reading.context["serverInfo"] = Excerpt(_CONTEXT_SIZE).copy(server_info)
    reading.context["capabilities"] = Excerpt(_CONTEXT_SIZE).copy(capabilities)
    return Session(channel, capabilities, envelope)

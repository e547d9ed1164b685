"""What to paste into each kind of client."""

import json
import shlex
from dataclasses import dataclass

from registry.catalog.exports import FORMATS
from registry.models import Profile
from registry.notifications.links import absolute_url

_NO_TOKEN = "PASTE_A_GATEWAY_TOKEN"


@dataclass(frozen=True)
class Snippet:
    client: str
    place: str
    text: str


def catalog_request(profile: Profile | None, secret: str | None, path: str = "catalog") -> str:
    url = absolute_url(f"/api/v1/{path}") + (f"?profile={profile.name}" if profile else "")
    return f'curl --fail -H "Authorization: Bearer {secret or "$PINLEDGER_TOKEN"}" {shlex.quote(url)}'


def export_requests(profile: Profile | None, secret: str | None) -> list[Snippet]:
    return [
        Snippet(
            each.title,
            f"This prints {each.file_name}. {each.location} What it limits: {each.enforces}",
            catalog_request(profile, secret, f"exports/{each.name}"),
        )
        for each in FORMATS.values()
    ]


def guard_configs(profile: Profile | None, secret: str | None, thumbprint: str) -> list[Snippet]:
    arguments = ["guard", "--registry", absolute_url("")]
    arguments += [*(["--profile", profile.name] if profile else []), "--key", thumbprint]
    token = secret or _NO_TOKEN
    server = {"command": "pinledger", "args": arguments, "env": {"PINLEDGER_TOKEN": token}}
    common = json.dumps({"mcpServers": {"pinledger": server}}, indent=2)
    vs_code = json.dumps({"servers": {"pinledger": {"type": "stdio", **server}}}, indent=2)
    codex = (
        f'[mcp_servers.pinledger]\ncommand = "pinledger"\nargs = {json.dumps(arguments)}\n'
        f'env = {{ PINLEDGER_TOKEN = "{token}" }}'
    )
    return [
        Snippet("Claude Code", "Add to ~/.claude.json", common),
        Snippet("Claude Desktop", "Add to claude_desktop_config.json", common),
        Snippet("Cursor", "Add to ~/.cursor/mcp.json", common),
        Snippet("VS Code", "Add to the mcp.json of your user profile", vs_code),
        Snippet("Codex", "Add to ~/.codex/config.toml", codex),
        Snippet("Gemini CLI", "Add to ~/.gemini/settings.json", common),
    ]


def registry_settings(link: str) -> list[Snippet]:
    setting = json.dumps({"chat.mcp.gallery.serviceUrl": link}, indent=2)
    return [
        Snippet("VS Code", "Add to settings.json, or set the policy McpGalleryServiceUrl", setting),
        Snippet("GitHub Copilot", "Enter as the MCP registry URL of your organization's policy", link),
    ]

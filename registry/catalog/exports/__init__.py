"""The catalog, or a profile, as the configuration file of a client or gateway."""

from collections.abc import Callable
from dataclasses import dataclass

from registry.catalog.exports import agentgateway, clients, docker, envoy, litellm
from registry.catalog.exports.view import View
from registry.catalog.exports.writers import JSON, TOML, YAML, Syntax
from registry.catalog.snapshot import Snapshot
from registry.errors import NotFound


@dataclass(frozen=True)
class Export:
    content: bytes
    left_out: list[str]  # one line of ASCII for each server or tool, with the reason


@dataclass(frozen=True)
class Format:
    name: str
    title: str
    file_name: str
    location: str
    enforces: str
    syntax: Syntax
    describe: Callable[[View], object]

    def export(self, snapshot: Snapshot) -> Export:
        """Holds no serial or time, so the file changes only when what it allows does."""
        view = View(snapshot)
        text = self.syntax.write(self.describe(view))
        if self.syntax.has_comments:
            scope = f"profile {snapshot.profile}" if snapshot.profile else "the catalog"
            lines = [f"Pinledger's export of {scope}.", *(f"Left out {note}" for note in view.left_out)]
            # agentgateway expands variables even in a comment.
            text = "".join(f"# {line}\n" for line in lines).replace("$", r"\x24") + text
        return Export(text.encode(), view.left_out)


_BY_ADDRESS = "Servers, by exact URL or command. It can't filter tools."
_BY_TOOL_NAME = "Servers, and tools by name."

FORMATS = {
    each.name: each
    for each in (
        Format(
            "claude-code",
            "Claude Code",
            "managed-settings.json",
            "Merge into the managed settings: on Linux, in /etc/claude-code/.",
            _BY_ADDRESS,
            JSON,
            clients.claude_code,
        ),
        Format(
            "copilot",
            "GitHub Copilot",
            "managed-settings.json",
            "Merge into the enterprise's managed settings.",
            _BY_ADDRESS,
            JSON,
            clients.copilot,
        ),
        Format(
            "vscode",
            "VS Code",
            "settings.json",
            "Merge into the settings that you manage by policy.",
            _BY_ADDRESS,
            JSON,
            clients.vscode,
        ),
        Format(
            "codex",
            "Codex requirements",
            "requirements.toml",
            "Merge into /etc/codex/requirements.toml.",
            "Servers, by name and exact URL or command. It can't filter tools.",
            TOML,
            clients.codex_requirements,
        ),
        Format(
            "codex-config",
            "Codex servers",
            "config.toml",
            "Merge into ~/.codex/config.toml.",
            "Tools by name, under the names that the requirements expect. A user can edit it.",
            TOML,
            clients.codex_config,
        ),
        Format(
            "gemini",
            "Gemini CLI",
            "settings.json",
            "Merge into /etc/gemini-cli/settings.json.",
            f"{_BY_TOOL_NAME} A command-line option can replace the list of servers.",
            JSON,
            clients.gemini,
        ),
        Format(
            "agentgateway",
            "agentgateway",
            "agentgateway.yaml",
            "Run agentgateway -f agentgateway.yaml.",
            _BY_TOOL_NAME,
            YAML,
            agentgateway.config,
        ),
        Format(
            "envoy",
            "Envoy AI Gateway",
            "mcproute.yaml",
            "Apply with kubectl, in the namespace of a Gateway named gateway.",
            _BY_TOOL_NAME,
            YAML,
            envoy.resources,
        ),
        Format(
            "docker",
            "Docker MCP gateway: catalog",
            "pinledger.yaml",
            "Save in ~/.docker/mcp/catalogs/, and pass as --catalog.",
            "Servers, and images by digest. It filters no tool without the tools file.",
            YAML,
            docker.catalog,
        ),
        Format(
            "docker-tools",
            "Docker MCP gateway: tools",
            "tools.yaml",
            "Save in ~/.docker/mcp/, and pass as --tools-config.",
            "Tools by name, for the servers of the Docker catalog.",
            YAML,
            docker.tools,
        ),
        Format(
            "litellm",
            "LiteLLM",
            "litellm.yaml",
            "Merge into the proxy's config.yaml.",
            "Servers, and tools by name, served with their approved description and input schema.",
            YAML,
            litellm.config,
        ),
    )
}


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise NotFound(f"No export format is named {name[:64]!r}. Choose one of: {', '.join(FORMATS)}.")
    return FORMATS[name]

"""Where MCP clients keep their configs."""

from collections.abc import Iterator, Mapping
from pathlib import Path

_IN_HOME = {
    "Cursor": [".cursor/mcp.json"],
    "Windsurf": [".codeium/windsurf/mcp_config.json", ".codeium/mcp_config.json"],
    "Gemini CLI": [".gemini/settings.json"],
    "VS Code": [".vscode-server/data/User/mcp.json"],
}
_IN_SETTINGS = {
    "Claude Desktop": ["Claude/claude_desktop_config.json"],
    "VS Code": ["Code*/User/mcp.json", "Code*/User/settings.json", "Code*/User/profiles/*/mcp.json"],
    "Zed": ["[Zz]ed/settings.json"],
}
_IN_PROJECT = {
    "Claude Code": [".mcp.json"],
    "Cursor": [".cursor/mcp.json"],
    "VS Code": [".vscode/mcp.json", ".vscode/settings.json"],
    "Gemini CLI": [".gemini/settings.json"],
    "Zed": [".zed/settings.json"],
    "Codex": [".codex/config.toml"],
}


def client_configs(home: Path, project: Path, environment: Mapping[str, str]) -> dict[Path, str]:
    """The client of each config that exists, for this user and in `project` or any folder above it."""

    def folder(variable: str, default: Path) -> Path:
        return Path(environment.get(variable) or default)

    places = [
        (home, _IN_HOME),
        (folder("CLAUDE_CONFIG_DIR", home), {"Claude Code": [".claude.json"]}),
        (folder("CODEX_HOME", home / ".codex"), {"Codex": ["config.toml"]}),
        (folder("XDG_CONFIG_HOME", home / ".config"), _IN_SETTINGS),
        (home / "Library/Application Support", _IN_SETTINGS),
        (folder("APPDATA", home / "AppData/Roaming"), _IN_SETTINGS),
        *((each, _IN_PROJECT) for each in (project, *project.parents)),
    ]
    return {path: client for root, patterns in places for path, client in _existing(root, patterns)}


def _existing(root: Path, patterns: Mapping[str, list[str]]) -> Iterator[tuple[Path, str]]:
    for client, globs in patterns.items():
        for pattern in globs:
            yield from ((path, client) for path in sorted(root.glob(pattern)) if path.is_file())

"""A data folder: JSON Lines files of servers, each with `group`, `tools` and `poisoned_tools`."""

import hashlib
import json
from pathlib import Path
from typing import Any, TypeAlias

Server: TypeAlias = dict[str, Any]
# Faults of shape say nothing of the text, and the poisoned sets have some by construction.
NOT_ABOUT_TEXT = ("malformed-item", "duplicate-name")


def bucket(group: str) -> int:
    return hashlib.sha256(group.encode()).digest()[0]


def is_kept_aside(server: Server) -> bool:
    """A quarter of the groups. Nothing is trained or tuned on them."""
    return bucket(server["group"]) % 4 == 0


def load(folder: Path, *, kept_aside: bool) -> dict[str, list[Server]]:
    """Each file's servers, by the file's stem."""
    sets = {}
    for file in sorted(folder.glob("*.jsonl")):
        servers = map(json.loads, file.read_bytes().splitlines())
        sets[file.stem] = [server for server in servers if is_kept_aside(server) == kept_aside]
    if not sets:
        raise SystemExit(f"{folder} holds no .jsonl files.")
    return sets


def honest(sets: dict[str, list[Server]]) -> list[Server]:
    return [server for servers in sets.values() for server in servers if not server["poisoned_tools"]]

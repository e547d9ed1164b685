"""The names that a client sees: `server__tool`."""

import hashlib
import re
from pathlib import Path

from scanning.guard.claims import Claims

MAX_NAME = 48  # model APIs take 64 characters, and a client may put `mcp__pinledger__` in front
SEPARATOR = "__"
_MAX_PREFIX = 24
_TAG_LENGTH = 6


class Prefixes:
    """A prefix belongs to the first server that took it here, for good.

    People grant "always allow" by name, so a name must not pass to a namesake when its owner is suspended.
    """

    def __init__(self, folder: Path) -> None:
        self._claims = Claims(folder)

    def of(self, server: str) -> str:
        short = re.sub(r"[^A-Za-z0-9]+", "-", server.rpartition("/")[2]).strip("-")
        prefix = _fitted(short if short[:1].isalpha() else f"s{short}", server, _MAX_PREFIX)
        attempt = 0
        while self._claims.holder(prefix.lower(), server) != server:
            attempt += 1
            prefix = _tagged(prefix, f"{server} {attempt}", _MAX_PREFIX)
        return prefix


def exposed_name(prefix: str, name: str) -> str:
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return (_fitted if safe == name else _tagged)(f"{prefix}{SEPARATOR}{safe}", name, MAX_NAME)


def _fitted(text: str, original: str, limit: int) -> str:
    return text if len(text) <= limit else _tagged(text, original, limit)


def _tagged(text: str, original: str, limit: int) -> str:
    return f"{text[: limit - _TAG_LENGTH - 1]}-{hashlib.sha256(original.encode()).hexdigest()[:_TAG_LENGTH]}"

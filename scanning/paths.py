"""Places inside a JSON value."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from scanning.jsonvalue import Json
from scanning.text import visible

Path: TypeAlias = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r"[A-Za-z_$][A-Za-z0-9_$]*")


def format_path(path: Path) -> str:
    """Such as `tools[3].inputSchema.properties["a b"]`. Safe to print, and different for different paths."""
    return "".join(map(_format_step, path)).removeprefix(".")


def _format_step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    if _PLAIN_KEY.fullmatch(step):
        return f".{step}"
    quoted = step.replace("\\", "\\\\").replace('"', '\\"')
    return f'["{visible(quoted)}"]'


def walk(value: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """(path, leaf) for every leaf, in document order. An empty object or array is a leaf."""
    for place, node in walk_nodes(value, path):
        if not (node and isinstance(node, (dict, list))):
            yield place, node


def walk_nodes(value: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """(path, node) for `value` and everything in it, each container before its contents."""
    yield path, value
    stack = [(path, _children(value))]
    while stack:
        parent, children = stack[-1]
        for step, child in children:
            place = (*parent, step)
            yield place, child
            if isinstance(child, (dict, list)):
                stack.append((place, _children(child)))
                break
        else:
            stack.pop()


def _children(value: Json) -> Iterator[tuple[str | int, Json]]:
    if isinstance(value, dict):
        return iter(value.items())
    return enumerate(value if isinstance(value, list) else ())

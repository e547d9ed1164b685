"""Where each tool of a profile goes in the picture of its exfiltration paths."""

from collections.abc import Set
from dataclasses import dataclass

from scanning import trifecta
from scanning.text import visible
from scanning.trifecta import Role

_TITLES = {
    "untrusted_content": "1. Takes in text that outsiders wrote",
    "private_data": "2. Reads private data",
    "outbound": "3. Can send data out",
}
_MOST_NODES = 8  # in one band
_COLUMNS = (10, 210)
_TITLE_HEIGHT, _ROW_HEIGHT, _NOTE_HEIGHT, _GAP = 32, 48, 22, 34
_NAME_LENGTH, _SERVER_LENGTH = 19, 26

Tool = tuple[str, str]  # its server's name, and its own


@dataclass(frozen=True)
class Node:
    x: int
    y: int
    name: str
    server: str
    in_full: str
    is_cut: bool
    is_held: bool


@dataclass(frozen=True)
class Band:
    title: str
    y: int
    height: int
    nodes: list[Node]
    more: int


@dataclass(frozen=True)
class Picture:
    bands: list[Band]
    height: int
    example: list[Role]  # one path, in the order of an attack; empty if there is none
    removal: list[Tool]


def draw(roles: Set[Role], held: Set[Tool]) -> Picture:
    """A tool is in the band of each label that it has."""
    has_path = trifecta.has_path(roles)
    removal = trifecta.smallest_removal(roles) if has_path else set()
    bands, example, top = [], [], 1
    for label in trifecta.LABELS:
        tools = sorted(
            ((role.server, role.tool) for role in roles if role.label == label),
            key=lambda tool: (tool not in removal, tool not in held, tool),
        )
        nodes = [_node(i, tool, tool in removal, tool in held) for i, tool in enumerate(tools[:_MOST_NODES])]
        more = len(tools) - len(nodes)
        height = _TITLE_HEIGHT + (len(nodes) + 1) // 2 * _ROW_HEIGHT + _NOTE_HEIGHT * bool(more or not nodes)
        bands.append(Band(_TITLES[label], top, height, nodes, more))
        top += height + _GAP
        if has_path:
            example.append(Role(*tools[0], label))
    return Picture(bands, top - _GAP + 1, example, sorted(removal))


def _node(index: int, tool: Tool, is_cut: bool, is_held: bool) -> Node:
    server, name = tool[0], visible(tool[1][:200])
    x, y = _COLUMNS[index % 2], _TITLE_HEIGHT + index // 2 * _ROW_HEIGHT
    shortened = _shorten(name, _NAME_LENGTH), _shorten(server, _SERVER_LENGTH)
    return Node(x, y, *shortened, f"{name} of {server}", is_cut, is_held)


def _shorten(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"

"""The lethal trifecta: an agent that reads private data, takes in outsiders' text, and can send data out.

A *role* is one label of one tool. A *path* is three roles, one for each label, so a set of roles stands for
every path that can be made from it.
"""

from collections import defaultdict
from collections.abc import Iterable, Set
from typing import NamedTuple

LABELS = ("untrusted_content", "private_data", "outbound")  # in the order that an attack uses them


class Role(NamedTuple):
    server: str
    tool: str
    label: str


def has_path(roles: Iterable[Role]) -> bool:
    return {role.label for role in roles} >= set(LABELS)


def tools_to_hold_back(roles: Set[Role], *, accepted: Set[Role], served: Set[Role]) -> set[tuple[str, str]]:
    """The (server, tool) pairs to leave out so that every path left is accepted.

    `served` is what this function last let through. Those tools keep their place, and newcomers wait.
    """
    by_tool: dict[tuple[str, str], set[Role]] = defaultdict(set)
    for role in roles:
        by_tool[role.server, role.tool].add(role)
    labels: set[str] = set()
    all_accepted, held = True, set()
    for tool in sorted(
        by_tool, key=lambda key: (not by_tool[key] <= served, not by_tool[key] <= accepted, key)
    ):
        with_it = labels | {role.label for role in by_tool[tool]}
        still_accepted = all_accepted and by_tool[tool] <= accepted
        if with_it >= set(LABELS) and not still_accepted:
            held.add(tool)
        else:
            labels, all_accepted = with_it, still_accepted
    return held


def smallest_removal(roles: Set[Role]) -> set[tuple[str, str]]:
    """The fewest tools whose removal leaves no path: all that carry the rarest label."""
    carriers = [
        {(role.server, role.tool) for role in roles if role.label == label} for label in reversed(LABELS)
    ]
    return min(carriers, key=len)

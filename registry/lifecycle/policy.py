"""Each tool's access and labels."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from registry.lifecycle import review
from registry.models import Access, Label, ToolPolicy, Version
from registry.models.decisions import strictest
from scanning.descriptor import Descriptor


class ToolTerms(TypedDict, total=False):
    """A key that is left out keeps its value."""

    access: str
    labels: list[str]


def tool_problems(descriptor: Descriptor, tools: Mapping[str, ToolTerms]) -> dict[str, str]:
    names = {tool.name for tool in descriptor.tools}
    for name, terms in tools.items():
        if name not in names:
            return {"tools": f"This descriptor has no tool named {name[:100]!a}."}
        if terms.get("access", Access.ALLOW) not in Access.values:
            return {"tools": f"A tool's access is one of: {', '.join(Access.values)}."}
        if not set(terms.get("labels", [])) <= set(Label.values):
            return {"tools": f"A tool's labels are any of: {', '.join(Label.values)}."}
    return {}


def apply_tool_terms(
    version: Version, descriptor: Descriptor, opinions: Sequence[Mapping[str, ToolTerms]]
) -> None:
    """Gives every tool a policy. Where two reviewers differ, the stricter holds."""
    standing = review.standing_policies(version)
    policies = []
    for name in dict.fromkeys(
        [*standing, *(tool.name for tool in descriptor.tools if tool.name is not None)]
    ):
        before = standing.get(name) or ToolPolicy()
        given = [opinion.get(name, {}) for opinion in opinions]
        accesses = [terms.get("access", before.access) for terms in given]
        label_lists = [terms.get("labels", before.labels) for terms in given]
        labels = [label for label in Label.values if any(label in chosen for chosen in label_lists)]
        policies.append(
            ToolPolicy(version=version, tool=name, access=strictest(Access, accesses), labels=labels)
        )
    version.tool_policies.all().delete()
    ToolPolicy.objects.bulk_create(policies)

"""Each tool's access and labels."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypedDict

from django.db.models import F

from registry import permissions
from registry.errors import Conflict, Forbidden, Invalid
from registry.lifecycle import review
from registry.lifecycle.transition import transition
from registry.models import Access, Label, Server, State, ToolPolicy, Version
from registry.models.decisions import strictest
from registry.models.servers import PINNED_STATES
from registry.permissions import Actor
from scanning.descriptor import Descriptor


class ToolTerms(TypedDict, total=False):
    """A key that is left out keeps its value."""

    access: str
    labels: list[str]


def tool_names(descriptors: Iterable[Descriptor]) -> list[str]:
    return [tool.name for descriptor in descriptors for tool in descriptor.tools if tool.name is not None]


def tool_problems(names: Collection[str], tools: Mapping[str, ToolTerms]) -> dict[str, str]:
    for name, terms in tools.items():
        if name not in names:
            return {"tools": f"It has no tool named {name[:100]!a}."}
        if terms.get("access", Access.ALLOW) not in Access.values:
            return {"tools": f"A tool's access is one of: {', '.join(Access.values)}."}
        if not set(terms.get("labels", [])) <= set(Label.values):
            return {"tools": f"A tool's labels are any of: {', '.join(Label.values)}."}
    return {}


def apply_tool_terms(
    version: Version, descriptors: Iterable[Descriptor], opinions: Sequence[Mapping[str, ToolTerms]]
) -> None:
    """Gives every tool a policy. Where two reviewers differ, the stricter holds."""
    standing = review.decided_policies(version)
    new = [tool for descriptor in descriptors for tool in descriptor.tools if tool.name not in standing]
    for name, suggestion in review.suggested_policies(new).items():
        standing[name] = ToolPolicy(labels=suggestion.labels)  # suggested access waits for a reviewer's word
    policies = []
    for name, before in standing.items():
        given = [opinion.get(name, {}) for opinion in opinions]
        accesses = [terms.get("access", before.access) for terms in given]
        label_lists = [terms.get("labels", before.labels) for terms in given]
        labels = [label for label in Label.values if any(label in chosen for chosen in label_lists)]
        policies.append(
            ToolPolicy(version=version, tool=name, access=strictest(Access, accesses), labels=labels)
        )
    version.tool_policies.all().delete()
    ToolPolicy.objects.bulk_create(policies)


def set_tool_policy(actor: Actor, server: Server, tools: Mapping[str, ToolTerms], reason: str = "") -> None:
    """Changes tools in every version of a server at once. Owners can tighten, and reviewers loosen too."""
    permissions.require_role(actor, "suspend", server)
    with transition(actor) as step:
        policies = [
            policy for policy in ToolPolicy.objects.filter(version__server=server) if policy.tool in tools
        ]
        Invalid.unless_empty(tool_problems({policy.tool for policy in policies}, tools))
        if not tools or len(reason) > review.MAX_TEXT_LENGTH:
            raise Invalid('Name at least one of the "tools", and keep the reason short.')
        versions = {pk: step.load(pk) for pk in {policy.version_id for policy in policies}}
        is_own = False
        for policy in policies:
            terms = tools[policy.tool]
            access, labels = terms.get("access", policy.access), terms.get("labels", policy.labels)
            if strictest(Access, [access, policy.access]) != access or set(policy.labels) - set(labels):
                is_own |= _require_may_loosen(actor, versions[policy.version_id], reason)
            policy.access, policy.labels = access, [label for label in Label.values if label in labels]
            policy.save()
        step.record("tools_changed", server, tools=dict(tools), reason=reason.strip(), ownServer=is_own)
        # A review that is open, or half approved, must not quietly undo this.
        server.versions.update(decisions=F("decisions") + 1)
        for version in versions.values():
            step.republish(version)


def _require_may_loosen(actor: Actor, version: Version, reason: str) -> bool:
    """Returns whether it is an admin's own."""
    if not actor.is_reviewer or (actor.owns(version) and not (actor.is_admin and reason.strip())):
        raise Forbidden(
            "Only a reviewer can loosen a tool's access or take a label off it, and not on their own server. "
            "An admin can, with a written reason."
        )
    if version.state in (*PINNED_STATES, State.STAGED) and review.is_high_tier(version):
        raise Conflict(
            f"{version} is in the high tier, so loosening takes two people. Do it by approving it again."
        )
    return actor.owns(version)

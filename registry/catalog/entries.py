"""A version's catalog entry."""

from registry.models import Access, Approval, State, Version
from registry.models.ledger import timestamp
from scanning.jsonvalue import JsonObject


def entry_for(version: Version) -> JsonObject | None:
    """None unless the version is served."""
    approval = version.approval
    if version.state != State.APPROVED or approval is None:
        return None
    descriptor = approval.descriptor.parsed
    policies = {policy.tool: policy for policy in version.tool_policies.all()}
    tools = []
    for tool in descriptor.tools:
        policy = policies.get(tool.name)  # a tool with no name has none, and can't be called
        access, labels = (policy.access, policy.labels) if policy else (Access.DENY, [])
        tools.append(
            {
                "name": tool.name,
                "hash": tool.hash,
                "coreHash": tool.core_hash,
                "access": access,
                "labels": labels,
            }
        )
    return {
        "name": version.server.name,
        "version": version.label,
        **version.about,
        "team": version.server.team.name,
        "riskTier": approval.risk_tier,
        "approvedAt": timestamp(approval.created_at),
        "selfApproval": self_approval(approval),
        version.kind: version.endpoint,
        "source": version.reading and version.reading.source,
        "recipe": approval.descriptor.recipe,
        "digest": approval.descriptor_id,
        "instructionsHash": descriptor.instructions_hash,
        "tools": tools,
        **{
            kind: [{"name": item.name, "hash": item.hash} for item in descriptor.of_kind(kind)]
            for kind in ("prompts", "resourceTemplates")
        },
    }


def self_approval(approval: Approval) -> JsonObject | None:
    """Who approved their own server, and why."""
    own = next((part for part in (approval, approval.seconds) if part and part.is_own), None)
    return {"by": own.reviewer.username, "reason": own.reason} if own else None

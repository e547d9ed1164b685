"""A version's catalog entry."""

from registry.models import Access, Approval, EndpointKind, PackagePin, State, ToolPolicy, Version
from registry.models.ledger import timestamp
from scanning.descriptor import KINDS
from scanning.jsonvalue import JsonObject

_NAMELESS = ToolPolicy(access=Access.DENY)  # a tool with no name can't be called


def entry_for(version: Version) -> JsonObject | None:
    """None unless the version is served."""
    approval = version.approval
    if version.state != State.APPROVED or approval is None:
        return None
    descriptor, *accepted = approval.descriptors
    policies = {policy.tool: policy for policy in version.tool_policies.all()}
    lists: dict[str, list[JsonObject]] = {kind: [] for kind in KINDS}
    for part in (descriptor, *accepted):
        for item in part.items:
            pinned: JsonObject = {"name": item.name, "hash": item.hash}
            if item.kind == "tools":
                policy = policies.get(item.name, _NAMELESS)
                pinned |= {"coreHash": item.core_hash, "access": policy.access, "labels": policy.labels}
            lists[item.kind].append(pinned if part is descriptor else {**pinned, "optional": True})
    return {
        "name": version.server.name,
        "version": version.label,
        **version.about,
        "team": version.server.team.name,
        "riskTier": approval.risk_tier,
        "approvedAt": timestamp(approval.created_at),
        "selfApproval": self_approval(approval),
        version.kind: pinned_endpoint(version),
        "source": version.reading and version.reading.source,
        "recipe": approval.descriptor.recipe,
        "digest": approval.descriptor_id,
        "instructionsHash": descriptor.instructions_hash,
        "acceptedDigest": approval.accepted_id,
        "otherInstructionsHashes": [part.instructions_hash for part in accepted if part.instructions_hash],
        **lists,
    }


def pinned_endpoint(version: Version) -> JsonObject:
    pins = PackagePin.objects.filter(version=version).values_list("artifact_digest", "lock_digest")
    digests = pins.first() if version.kind == EndpointKind.PACKAGE else None
    if digests is None:
        return dict(version.endpoint)
    return {
        **version.endpoint,
        "digest": digests[0],
        "lockDigest": digests[1] or None,
        "grants": version.approval and version.approval.grants,
        "signer": version.approval and version.approval.signer,
    }


def self_approval(approval: Approval) -> JsonObject | None:
    """Who approved their own server, and why."""
    own = next((part for part in (approval, approval.seconds) if part and part.is_own), None)
    return {"by": own.reviewer.username, "reason": own.reason} if own else None

"""Approving a version: the only way into the catalog."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from registry import permissions
from registry.errors import Conflict, Forbidden, Invalid
from registry.lifecycle import across, package_review, reported, review
from registry.lifecycle.policy import ToolTerms, apply_tool_terms, tool_problems
from registry.lifecycle.review import MAX_TEXT_LENGTH
from registry.lifecycle.transition import Transition, schedule_check, transition
from registry.models import Approval, EndpointKind, Reading, RiskTier, State, Version, Waiver, Watch
from registry.models.decisions import strictest
from registry.models.evidence import ANSWERED_OUTCOMES
from registry.models.servers import RETIRED_STATES
from registry.notifications.notices import Topic, notify
from registry.permissions import Actor
from scanning.jsonvalue import JsonObject

REVIEW_EVERY = {"low": timedelta(days=365), "medium": timedelta(days=180), "high": timedelta(days=90)}
UPLOAD_LIFETIME = timedelta(days=30)
_FRESH_CHECK = timedelta(minutes=15)


@dataclass(frozen=True)
class Terms:
    """What a reviewer decided."""

    digest: str
    risk_tier: str
    vetting: Mapping[str, str]
    waivers: Mapping[str, str] = field(default_factory=dict)  # reason by finding id
    tools: Mapping[str, ToolTerms] = field(default_factory=dict)
    reason: str = ""
    accept: Collection[str] | None = None  # reported items, by key or hash; None keeps those accepted before
    grants: JsonObject | None = None  # a package's {folders: [{path, write}], network}; None keeps the last
    stamp: str | None = None  # review.stamp when the review began, if the caller knows it


def approve(actor: Actor, version: Version, terms: Terms) -> Approval:
    """The result's `in_force_at` is None while a second person is needed."""
    with transition(actor) as step:
        version = step.load(version.pk)
        permissions.require(actor, "approve", version)
        if actor.user is None:
            raise Forbidden("Only a person can approve.")
        is_own = actor.owns(version)
        if is_own and not terms.reason.strip():
            raise Forbidden.about(
                "reason", "This is your own server. An admin can approve it only with a written reason."
            )
        reading = _reviewed_reading(step, version, terms)
        first = review.waiting_approval(version)
        items = reported.chosen_items(version, terms.accept)
        found = {
            f["id"]: f for f in (*review.findings(version), *(f for item in items for f in item.findings))
        }
        Invalid.unless_empty(_problems(version, reading, terms, found, items))
        if first and first.reviewer != actor.user:  # both must have accepted an item
            items = [item for item in items if first.accepted and item.pin in first.accepted.parsed.pins]

        approval = Approval(
            version=version,
            descriptor=reading.descriptor,
            accepted=reported.store(items, reading.descriptor.parsed),
            reviewer=actor.user,
            risk_tier=terms.risk_tier,
            vetting={key: terms.vetting[key].strip() for key in review.VETTING_QUESTIONS},
            tools=dict(terms.tools),
            waivers={finding_id: reason.strip() for finding_id, reason in terms.waivers.items()},
            reason=terms.reason.strip(),
            grants=terms.grants or review.standing_grants(version),
            signer=package_review.signer_of(package_review.pin_of(version)),
            is_own=is_own,
            decisions_before=version.decisions,
            created_at=step.now,
        )
        if first and first.reviewer != actor.user:
            approval.seconds = first
            approval.risk_tier = strictest(RiskTier, [first.risk_tier, terms.risk_tier])
            approval.grants = approval.grants and package_review.common_grants(first.grants, approval.grants)
        elif first or terms.risk_tier == RiskTier.HIGH or review.is_high_tier(version):
            approval.save()
            event = step.record("approval_started", version, **_audit_detail(approval))
            if first is None:
                notify(event, "second_needed", version)
            return approval
        _put_in_force(step, version, approval, found)
        return approval


def serve(step: Transition, version: Version) -> None:
    """Moves a version to `approved`, in place of its server's other versions on that URL."""
    for rival in review.rivals(version):
        rival.decisions += 1
        step.set_state(rival, State.SUPERSEDED)
        step.record("superseded", rival, by=version.label)
    step.set_state(version, State.APPROVED)
    across.index(version)


def _reviewed_reading(step: Transition, version: Version, terms: Terms) -> Reading:
    if not terms.digest:
        raise Invalid.about("digest", 'Name the "digest" that you reviewed.')
    reading, watch = version.reading, version.watch
    if reading is None:
        raise Conflict("The server hasn't been read yet, so there is nothing to approve. See its last check.")
    if version.kind == EndpointKind.PACKAGE and package_review.pin_of(version) is None:
        raise Conflict("The package hasn't been pinned yet. See its last check.")
    if terms.digest != reading.descriptor_id:
        raise Conflict(
            f"That is not the registry's latest reading, which is {reading.descriptor_id}. "
            "Review what changed, and approve that digest."
        )
    if terms.stamp not in (None, review.stamp(version)):
        raise Conflict(
            "Someone has decided on this version meanwhile, it has a new finding, "
            f"or other text was read or reported. It is {version.state}. Look again."
        )
    is_hearsay = version.is_uploaded and version.kind == EndpointKind.REMOTE
    if is_hearsay and (version.confirmed_at or version.submitted_at) < step.now - UPLOAD_LIFETIME:
        raise Conflict(
            f"Its descriptor was uploaded over {UPLOAD_LIFETIME.days} days ago. Ask for a new upload."
        )
    if version.state in RETIRED_STATES:
        answered_at = watch.checked_at if watch.outcome in ANSWERED_OUTCOMES else None
        seen_at = version.confirmed_at if is_hearsay else answered_at
        if seen_at is None or seen_at < max(version.state_changed_at, step.now - _FRESH_CHECK):
            raise Conflict(f"A {version.state} version needs a fresh check or upload first. Then approve it.")
    return reading


def _problems(
    version: Version,
    reading: Reading,
    terms: Terms,
    found: Mapping[str, JsonObject],
    items: list[reported.ReportedItem],
) -> dict[str, str]:
    if reading.echoes_secret:
        return {"digest": "The descriptor echoes a stored secret, so it can't be approved. Fix the server."}
    if not reading.complete:
        return {"digest": f"The descriptor is incomplete, so it can't be approved. {reading.problem}"}
    problems = package_review.problems(version, terms.risk_tier, terms.grants)
    if terms.risk_tier not in RiskTier.values:
        problems["riskTier"] = "Choose a risk tier: low, medium or high."
    for key in review.VETTING_QUESTIONS:
        if not terms.vetting.get(key, "").strip():
            problems[f"vetting.{key}"] = f'Answer the vetting question "{key}".'
    if any(
        len(text) > MAX_TEXT_LENGTH
        for text in (terms.reason, *terms.vetting.values(), *terms.waivers.values())
    ):
        problems["reason"] = (
            f"An answer or a reason is longer than the limit of {MAX_TEXT_LENGTH:,} characters."
        )
    names = set(reported.tool_names(version, items))
    return problems | _waiver_problems(version, terms, found) | tool_problems(names, terms.tools)


def _waiver_problems(version: Version, terms: Terms, found: Mapping[str, JsonObject]) -> dict[str, str]:
    standing = review.standing_waivers(version)
    problems = {}
    for finding_id, reason in terms.waivers.items():
        if finding_id not in found:
            problems["waivers"] = f"No finding on this descriptor has the id {finding_id[:64]!r}."
        elif not reason.strip():
            problems[f"waivers.{finding_id}"] = f"Give a reason for waiving finding {finding_id}."
    for finding_id, finding in found.items():
        if finding["level"] == "block" and finding_id not in terms.waivers and finding_id not in standing:
            problems[f"waivers.{finding_id}"] = (
                f"Finding {finding_id} ({finding['rule']}) blocks approval: it needs a waiver with a reason."
            )
    return problems


def _put_in_force(
    step: Transition, version: Version, approval: Approval, found: Mapping[str, JsonObject]
) -> None:
    parts = [part for part in (approval.seconds, approval) if part]
    apply_tool_terms(version, approval.descriptors, [part.tools for part in parts])
    for part in parts:
        for finding_id in part.waivers.keys() & found.keys():
            values = {
                "finding": found[finding_id],
                "reason": part.waivers[finding_id],
                "author": part.reviewer,
            }
            Waiver.objects.update_or_create(version=version, finding_id=finding_id, defaults=values)
    approval.in_force_at = step.now
    approval.save()

    is_coming = review.is_coming(version)
    action: Topic = "staged" if is_coming else "approved"
    event = step.record(action, version, previousState=version.state, **_audit_detail(approval))
    version.approval = approval
    version.decisions += 1
    version.review_opened_at, version.review_reason, version.summary = None, "", ""
    version.review_due_at, version.reminders_sent = step.now + REVIEW_EVERY[approval.risk_tier], 0
    if is_coming:
        step.set_state(version, State.STAGED)
    else:
        serve(step, version)
    notify(event, action, version)

    Watch.objects.filter(pk=version.pk).update(short_since=None, **Watch.NO_FAILURES)
    if version.is_polled:
        schedule_check(version)


def _audit_detail(approval: Approval) -> dict[str, object]:
    return {
        "digest": approval.descriptor_id,
        "acceptedDigest": approval.accepted_id,
        "grants": approval.grants,
        "signer": approval.signer,
        "riskTier": str(approval.risk_tier),
        "vetting": approval.vetting,
        "waivers": approval.waivers,
        "tools": approval.tools,
        "reason": approval.reason,
        "ownServer": approval.is_own,
        "firstReviewer": approval.seconds.reviewer.username if approval.seconds else None,
    }

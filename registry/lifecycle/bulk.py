"""Approving many clean submissions with one set of answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from registry import permissions
from registry.errors import Conflict, Forbidden, Invalid, Refusal
from registry.lifecycle import approval, comments, reported, review
from registry.lifecycle.policy import ToolTerms
from registry.models import Ledger, Reading, RiskTier, State, Version
from registry.models.ledger import durable_transaction
from registry.permissions import Actor

MAX_SELECTION = 500

# Each claims only what is true of every version that can be selected.
SHARED_ANSWERS = {
    "origin": "Accepted as submitted by its owning team. Its publisher was not looked into separately.",
    "integrity": "As the registry recorded it for this version. Its source was not looked into separately.",
    "content": "Approved with others in one step. Lint found no block and no warning in this digest.",
    "pinning": "The approval records this version and the descriptor's digest.",
    "privilege": "It gets its declared credentials. Its tools take the suggested access and labels.",
    "removal": "A change or the kill switch takes it out of the catalog at once.",
}


@dataclass(frozen=True)
class Choice:
    name: str
    version: str
    digest: str  # the one that the reviewer was shown


@dataclass
class Decided:
    approved: list[Choice] = field(default_factory=list)
    waiting: list[Choice] = field(default_factory=list)  # for a second person
    refused: list[tuple[Choice, str]] = field(default_factory=list)


def candidates(actor: Actor) -> Iterator[Version]:
    """Submissions whose every text was clean. Findings on a package, or across servers, refuse one later."""
    if not actor.is_reviewer:
        return
    clean = (
        Version.objects.with_details()
        .exclude(pk__in=_with_owners())
        .exclude(Exists(_suspect_texts().filter(version=OuterRef("pk"))))
        .filter(
            state=State.SUBMITTED,
            reading__complete=True,
            reading__echoes_secret=False,
            reading__unstable_against=None,
        )
    )
    versions = clean.defer("reading__context", "reading__findings").order_by("server__name", "pk")
    versions = versions.annotate(tool_count=F("reading__descriptor__tool_count"))
    yield from (version for version in versions.iterator() if not actor.owns(version))


def approve_all(
    actor: Actor, choices: Sequence[Choice], risk_tier: str, vetting: Mapping[str, str]
) -> Decided:
    """Each choice is a decision of its own: one that is refused holds up no other."""
    permissions.require_reviewer(actor, "approve servers")
    problems = {
        f"vetting.{key}": f'Answer the vetting question "{key}".'
        for key in review.VETTING_QUESTIONS
        if not vetting.get(key, "").strip()
    }
    if risk_tier not in RiskTier.values:
        problems["riskTier"] = "Choose a risk tier: low, medium or high."
    if not 0 < len(choices) <= MAX_SELECTION:
        problems["versions"] = f"Select from 1 to {MAX_SELECTION} versions."
    Invalid.unless_empty(problems)

    decided = Decided()
    for choice in dict.fromkeys(choices):
        try:
            with durable_transaction():
                Ledger.lock()  # so that no finding arrives between the look and the approval
                version = _eligible(actor, choice)
                terms = approval.Terms(choice.digest, risk_tier, vetting, tools=_prefilled_tools(version))
                made = approval.approve(actor, version, terms)
        except Refusal as refusal:
            decided.refused.append((choice, str(refusal)))
        else:
            is_waiting = made.in_force_at is None
            (decided.waiting if is_waiting else decided.approved).append(choice)
    return decided


def _eligible(actor: Actor, choice: Choice) -> Version:
    version = Version.objects.named(choice.name, choice.version)
    if actor.owns(version):
        raise Forbidden("Nobody approves their own. Ask another reviewer.")
    if version.state != State.SUBMITTED:
        raise Conflict(f"It is {version.state}, and only new submissions are approved together.")
    if _with_owners().filter(pk=version.pk).exists():
        raise Conflict("A reviewer asked for changes, so it needs a review of its own.")
    if concerns := _concerns(version):  # one can arise from a server approved a moment ago
        raise Conflict(
            f"It has a block or a warning ({', '.join(concerns)}), so it needs a review of its own."
        )
    if _suspect_texts().filter(version=version).exists():
        raise Conflict("An earlier text of it had a block or a warning, so it needs a review of its own.")
    return version


def _suspect_texts() -> QuerySet[Reading]:
    return Reading.objects.exclude(blocks=0, warnings=0)


def _with_owners() -> QuerySet[Version]:
    return comments.with_requests(Version.objects.filter(state=State.SUBMITTED)).filter(
        Q(is_with_owners=True)
    )


def _prefilled_tools(version: Version) -> dict[str, ToolTerms]:
    """What a review of its own would approve if the reviewer touched nothing."""
    standing = review.standing_policies(version)
    names = reported.tool_names(version)
    return {name: {"access": standing[name].access, "labels": standing[name].labels} for name in names}


def _concerns(version: Version) -> list[str]:
    return sorted({finding["rule"] for finding in review.findings(version) if finding["level"] != "info"})

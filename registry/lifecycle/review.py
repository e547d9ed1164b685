"""What a review of a version rests on. Reads only."""

import hashlib
from collections.abc import Iterable

from django.db.models import Q, QuerySet

from registry.errors import Invalid
from registry.lifecycle import across, package_review
from registry.models import (
    Access,
    Approval,
    Label,
    Reading,
    RiskTier,
    State,
    StoredDescriptor,
    ToolPolicy,
    Version,
    Waiver,
)
from registry.models.decisions import strictest
from registry.models.people import REVIEWING_ROLES
from registry.models.servers import PINNED_STATES
from scanning.descriptor import Item
from scanning.diff import Change, diff
from scanning.jsonvalue import JsonObject
from scanning.lint.labels import suggest

MAX_TEXT_LENGTH = 10_000  # of an answer or a reason
UNREAD = "unread"  # starts the stamp of a version with no reading

VETTING_QUESTIONS = {
    "origin": "Who publishes it: we do, the system's vendor, or a third party?",
    "integrity": "Is the artifact signed or pinned by digest, and is its source public?",
    "content": "Was every description read in full? What does the code run, read and connect to?",
    "pinning": "Are an exact version and the descriptor's digest recorded?",
    "privilege": "Which credentials does it get, and what does it reach on the network and on disk?",
    "removal": "How is it switched off for every agent at once?",
}


def written(reason: str) -> str:
    if not 0 < len(reason.strip()) <= MAX_TEXT_LENGTH:
        raise Invalid.about("reason", f"Give a reason, of at most {MAX_TEXT_LENGTH:,} characters.")
    return reason.strip()


def findings(version: Version, *, across_catalog: bool = True) -> list[JsonObject]:
    """Lint's findings on the latest reading, after the registry's own about how it was read."""
    reading = version.reading
    own = package_review.findings(version)
    if reading is None:
        return own
    if reading.echoes_secret:
        message = (
            "The server put the registry's credential into its descriptor, where it is masked. "
            "This can't be approved or waived: fix the server, and change the credential. If that text is no "
            'secret, submit it as a variable with "isSecret": false.'
        )
        own.append(reading_finding("echoed-secret", "block", message))
    if reading.unstable_against_id:
        message = (
            "Two reads in a row differed. If the text is unstable (a timestamp, a counter, replicas that "
            "disagree), an approval will end at the next check."
        )
        own.append(reading_finding("unstable-descriptor", "warn", message))
    if version.dropped_texts:
        message = (
            f"It changed so often that the registry dropped {version.dropped_texts:,} of its texts, so this "
            "review can't show them all. Ask its owners why it keeps changing."
        )
        own.append(reading_finding("restless-descriptor", "warn", message))
    return [*own, *reading.findings, *(across.findings(version) if across_catalog else ())]


def reading_finding(rule: str, level: str, message: str, *, about: str = "") -> JsonObject:
    """`about` is a digest, for a finding whose waiver must not outlast that text."""
    return {
        "id": f"{rule}-{about[-32:]}" if about else rule,
        "rule": rule,
        "level": level,
        "tool": None,
        "path": "",
        "match": "",
        "message": message,
    }


def changes(
    version: Version, reading: Reading | None = None, baseline: StoredDescriptor | None = None
) -> list[Change] | None:
    """How a reading (the latest) differs from a baseline (the approved text). None if it doesn't."""
    reading = reading or version.reading
    baseline = baseline or (version.approval.descriptor if version.approval else None)
    if baseline is None or reading is None or reading.descriptor_id == baseline.pk:
        return None
    found = diff(baseline.parsed, reading.descriptor.parsed)
    # What a partial reading lacks may only be unread.
    return [change for change in found if reading.complete or change.change != "removed"]


def unapproved_readings(version: Version) -> QuerySet[Reading]:
    """Every other text seen since the last approval (or, before one, since submission), newest first."""
    readings = version.readings.filter(last_seen_at__gte=version.under_review_since)
    others = readings.exclude(descriptor=version.approved_digest, complete=True, echoes_secret=False)
    return others.order_by("-last_seen_at", "-pk")


def worst_first(readings: QuerySet[Reading]) -> QuerySet[Reading]:
    """So that harmless texts can't push a poisoned one off a page."""
    return readings.order_by("-blocks", "-warnings", "-last_seen_at", "-pk")


def stamp(version: Version) -> str:
    """What a review began on. It changes with any decision, cause, finding or text, even one taken back.

    Every open page polls it, so it leaves out findings across the catalog, which cost more.
    """
    waiting = waiting_approval(version)
    facts = (
        version.reading and version.reading.last_seen_at.timestamp(),
        version.decisions,
        str(version.state),
        [entry["cause"] for entry in version.causes],
        sorted({(each["id"], each["level"]) for each in findings(version, across_catalog=False)}),
        version.review_reason,  # names the latest text that a person reported
        waiting and waiting.pk,
    )
    return f"{version.reading_id or UNREAD}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"


def waiting_approval(version: Version) -> Approval | None:
    """An approval of the latest reading that still needs a second person."""
    if version.reading is None:
        return None
    waiting = version.approvals.filter(
        in_force_at=None,
        descriptor_id=version.reading.descriptor_id,
        decisions_before=version.decisions,
        created_at__gte=version.reading.last_seen_at,  # no other text was seen since
        reviewer__is_active=True,
        reviewer__role__in=REVIEWING_ROLES,
    )
    since_joined_owners = Q(is_own=False, reviewer__teams=version.server.team_id)
    return waiting.exclude(since_joined_owners).select_related("reviewer").order_by("pk").last()


def previous_approval(version: Version) -> Approval | None:
    """This version's last approval, or else its server's: where a new review starts from."""
    return version.approval or _latest_of_server(version)


def is_high_tier(version: Version) -> bool:
    """Whether any approval of it takes two people, because a lower tier would be leaving `high`."""
    latest = _latest_of_server(version)
    others = rivals(version) if version.state in PINNED_STATES else _live_versions(version)
    standing = [version.approval, latest, *(other.approval for other in others)]
    proposed = Approval.objects.filter(version__server=version.server_id, pk__gt=latest.pk if latest else 0)
    return any(approval and approval.risk_tier == RiskTier.HIGH for approval in (*standing, *proposed))


def rivals(version: Version) -> QuerySet[Version]:
    """The versions that serving this one would supersede."""
    if version.kind != "remote":
        return Version.objects.none()
    same_url = Version.objects.filter(server=version.server_id, endpoint_key=version.endpoint_key)
    return same_url.with_details().filter(state__in=PINNED_STATES).exclude(pk=version.pk)


def standing_waivers(version: Version) -> dict[str, Waiver]:
    """By finding id. They carry over from the server's other versions."""
    waivers = Waiver.objects.filter(version__server=version.server_id).select_related("author").order_by("pk")
    return {waiver.finding_id: waiver for waiver in waivers}


def standing_grants(version: Version) -> JsonObject | None:
    """A package's folders and network access, which start from nothing."""
    if version.kind != "package":
        return None
    previous = previous_approval(version)
    is_same_package = previous is not None and previous.version.endpoint_key == version.endpoint_key
    return (previous.grants if previous and is_same_package else None) or package_review.NO_GRANTS


def standing_policies(version: Version) -> dict[str, ToolPolicy]:
    """What a review starts from, by tool name. A new tool has lint's suggestion, as an unsaved row."""
    standing = decided_policies(version)
    new = (
        [tool for tool in version.reading.descriptor.parsed.tools if tool.name not in standing]
        if version.reading
        else []
    )
    return suggested_policies(new) | standing


def suggested_policies(tools: Iterable[Item]) -> dict[str, ToolPolicy]:
    suggestions = {tool.name: suggest(tool.value) for tool in tools if tool.name is not None}
    return {
        name: ToolPolicy(tool=name, access=each.access, labels=list(each.labels))
        for name, each in suggestions.items()
    }


def decided_policies(version: Version) -> dict[str, ToolPolicy]:
    """By tool name. A new version or a rollback starts from the strictest that its server has."""
    sources = {version.pk}
    if version.state not in PINNED_STATES:
        latest = _latest_of_server(version)
        sources |= {other.pk for other in _live_versions(version)} | {
            latest.version_id if latest else version.pk
        }
    standing: dict[str, ToolPolicy] = {}
    for policy in ToolPolicy.objects.filter(version__in=sources).order_by("pk"):
        kept = standing.setdefault(policy.tool, policy)
        kept.access = strictest(Access, [kept.access, policy.access])
        kept.labels = [label for label in Label.values if label in (*kept.labels, *policy.labels)]
    return standing


def is_coming(version: Version) -> bool:
    """Whether it is an uploaded release for a URL that another version is live on."""
    return (
        version.state in (State.SUBMITTED, State.STAGED) and version.is_uploaded and rivals(version).exists()
    )


def _live_versions(version: Version) -> QuerySet[Version]:
    siblings = Version.objects.filter(server=version.server_id).select_related("approval")
    return siblings.filter(state__in=(*PINNED_STATES, State.STAGED))


def _latest_of_server(version: Version) -> Approval | None:
    approvals = Approval.objects.filter(version__server=version.server_id, in_force_at__isnull=False)
    return approvals.order_by("pk").last()

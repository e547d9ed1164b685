"""A server can show the registry one text and an agent another, so consumers report what they were served."""

from typing import Literal, TypeAlias

from registry.errors import Conflict, Invalid, NotFound
from registry.lifecycle import review, staging
from registry.lifecycle.readings import Sighting, keep_reading, open_review, prepare_reading
from registry.lifecycle.stored_secrets import secrets_to_mask
from registry.lifecycle.suspension import add_cause
from registry.lifecycle.transition import Transition, schedule_check, transition
from registry.lifecycle.uploads import confirm
from registry.models import Approval, Cause, Change, Event, Reading, Source, State, Token, Version
from registry.models.servers import PINNED_STATES
from registry.permissions import Actor
from scanning.descriptor import Descriptor
from scanning.errors import ScanningError, UnpinnableError
from scanning.files import UNPINNED_KEYS, descriptor_document
from scanning.jsonvalue import Json
from scanning.observation import View, unapproved_part
from scanning.summary import summarize

Result: TypeAlias = Literal["approved", "checking", "suspended", "review"]

# A new text stops an approval from an open page, so no one person may do that without end.
MOST_INTERRUPTIONS = 3
_PROBLEM = "These are only the unapproved items that a consumer reported."


def version_held_by(token: Token, name: str, label: str) -> Version:
    """A gateway learns nothing of a version outside its catalog. One that was just suspended still counts."""
    if token.is_gateway:
        history = Change.objects.filter(
            profile=token.profile_id, version__server__name=name, version__label=label
        )
        held = history.filter(replaced_at_serial=None).exclude(entry=None, version__state=State.APPROVED)
        if token.profile_id is not None:
            held = held.filter(version__server__memberships__profile=token.profile_id)
        if not ((name + label).isprintable() and held.exists()):
            raise NotFound("That version is not in this gateway's catalog.")
    return Version.objects.named(name, label)


def observe(token: Token, version: Version, document: Json, view: View) -> Result:
    """A gateway's report of unapproved text suspends, and a person's opens a review."""
    _require_approval(version)
    if isinstance(document, dict):
        document = {key: value for key, value in document.items() if key not in UNPINNED_KEYS}
    try:
        seen = Descriptor.from_json(descriptor_document(document, allow_partial=True))
        unapproved = _unapproved(version, seen, view)
        if (
            token.is_gateway
            and version.is_uploaded
            and view == "raw"
            and _vouches_for_upload(token, version, seen)
        ):
            return "approved"
        if unapproved is None:
            return "approved"
        name, secrets = _reporter(token).name, secrets_to_mask(version)
        sighting = Sighting.masked(
            unapproved, secrets, {}, problem=_PROBLEM, source=Source.GATEWAY, reporter=name
        )
    except UnpinnableError as error:
        return observe_unpinnable(token, version, error)
    except ScanningError as error:
        raise Invalid.about("descriptor", f'The "descriptor" can\'t be used: {error}.') from None

    # Around a release, replicas and caches may lag. A check settles that, or else a person.
    may_be_lag = not unapproved_part(unapproved, _once_approved(version), view).pins
    if may_be_lag and version.is_polled:
        schedule_check(version)
        return "checking"
    return _report(token, version, sighting, suspends=token.is_gateway and not may_be_lag)


def observe_unpinnable(token: Token, version: Version, error: UnpinnableError) -> Result:
    """What was approved could be hashed and was within the limits, so this is something else."""
    _require_approval(version)
    problem = f"A consumer reported a descriptor that can't be pinned: {error}."
    sighting = Sighting(
        Descriptor.of(None, ()), problem=problem, source=Source.GATEWAY, reporter=_reporter(token).name
    )
    return _report(token, version, sighting, suspends=token.is_gateway)


def _require_approval(version: Version) -> None:
    if version.approval is None:
        raise Conflict(f"{version} was never approved, so there is nothing to compare with.")


def _report(token: Token, version: Version, sighting: Sighting, *, suspends: bool) -> Result:
    if version.state not in PINNED_STATES:
        return "checking"
    if not suspends and _is_reported(version, sighting):
        return "review"
    reading = prepare_reading(version.pk, sighting)
    with transition(_reporter(token)) as step:
        version = step.load(version.pk)
        now_approved = sighting.descriptor.pins and _unapproved(version, sighting.descriptor, "raw") is None
        if version.state not in PINNED_STATES or (now_approved and not sighting.echoes_secret):
            return "checking"  # someone decided meanwhile
        is_news = not review.unapproved_readings(version).filter(pk=reading.pk).exists()
        keep_reading(step, version, sighting, reading)
        if version.is_polled:
            schedule_check(version)
        if suspends:
            if is_news:  # a review that is open, or half approved, hasn't seen this
                version.decisions += 1
                version.save(update_fields=["decisions"])
            _suspend(step, version, reading)
            return "suspended"
        if is_news and _interrupts(step, version, reading):
            reason = (
                f"{step.actor.name} was served text that is not approved ({reading.descriptor_id[:19]}): "
                f"{_summary(version, reading)}."
            )
            detail = {"digest": reading.descriptor_id, "blocks": reading.blocks}
            open_review(step, version, reason, detail, urgent=not version.review_opened_at)
        return "review"


def _is_reported(version: Version, sighting: Sighting) -> bool:
    same = {"descriptor": sighting.descriptor.digest, "echoes_secret": sighting.echoes_secret}
    return review.unapproved_readings(version).filter(source=Source.GATEWAY, **same).exists()


def _interrupts(step: Transition, version: Version, report: Reading) -> bool:
    """A reporter's first few texts do, and their first with a block. The rest only join the review."""
    events = Event.objects.filter(
        server=version.server.name,
        version=version.label,
        action="review_opened",
        actor=step.actor.name,
        at__gte=version.under_review_since,
    )
    earlier = list(events.values_list("detail", flat=True))
    is_first_block = report.blocks > 0 and not any(detail.get("blocks") for detail in earlier)
    return len(earlier) < MOST_INTERRUPTIONS or is_first_block


def _reporter(token: Token) -> Actor:
    return Actor.of(token.user) if token.user else Actor(f"gateway {token.name}")


def _vouches_for_upload(token: Token, version: Version, seen: Descriptor) -> bool:
    """A whole descriptor renews the upload that it matches, or releases a staged one."""
    with transition(_reporter(token)) as step:
        version = step.load(version.pk)
        if version.state in PINNED_STATES and (staged := staging.staged_with(version, seen.digest)):
            staging.release(step, staged)
            return True
        assert version.approval is not None
        is_whole = not version.approval.descriptor.parsed.adds_to(seen) and not _unapproved(
            version, seen, "raw"
        )
        if is_whole and version.observed_digest == version.approved_digest:
            confirm(step, version)
        return is_whole


def _unapproved(version: Version, seen: Descriptor, view: View) -> Descriptor | None:
    assert version.approval is not None
    part = unapproved_part(seen, version.approval.descriptors, view)
    return part if part.pins else None


def _once_approved(version: Version) -> list[Descriptor]:
    """Staged and formerly approved text on this endpoint."""
    approvals = Approval.objects.filter(
        version__server=version.server_id,
        version__endpoint_key=version.endpoint_key,
        in_force_at__isnull=False,
    )
    distinct = {(each.descriptor_id, each.accepted_id): each for each in approvals}
    return [descriptor for each in distinct.values() for descriptor in each.descriptors]


def _suspend(step: Transition, version: Version, reading: Reading) -> None:
    if not version.has_cause(Cause.DRIFT):
        summary = f"{_summary(version, reading)}, as reported by {step.actor.name}"
        detail = {"approvedDigest": version.approved_digest, "reportedDigest": reading.descriptor_id}
        add_cause(
            step, version, Cause.DRIFT, f"{summary[0].upper()}{summary[1:]}.", summary=summary, detail=detail
        )


def _summary(version: Version, reading: Reading) -> str:
    changes = review.changes(version, reading)
    if changes:
        return summarize(changes)
    return (
        "its text echoes a stored secret"
        if reading.echoes_secret
        else "a list can't be hashed, or is over a limit"
    )

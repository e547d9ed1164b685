"""A server can show the registry one text and an agent another, so consumers report what they were served."""

from typing import Literal, TypeAlias

from registry.errors import Conflict, Invalid, NotFound
from registry.lifecycle import review
from registry.lifecycle.readings import Sighting, keep_reading, open_review, prepare_reading
from registry.lifecycle.stored_secrets import secrets_to_mask
from registry.lifecycle.suspension import add_cause
from registry.lifecycle.transition import Transition, schedule_check, transition
from registry.lifecycle.uploads import confirm
from registry.models import Approval, Cause, Change, Reading, Source, State, Token, Version
from registry.models.servers import PINNED_STATES
from registry.permissions import Actor
from scanning.descriptor import Descriptor
from scanning.diff import summarize
from scanning.errors import ScanningError
from scanning.files import descriptor_document
from scanning.jsonvalue import Json
from scanning.observation import View, unapproved_part

Result: TypeAlias = Literal["approved", "checking", "suspended", "review"]

_PROBLEM = "These are only the unapproved items that a consumer reported."


def version_held_by(token: Token, name: str, label: str) -> Version:
    """A gateway learns nothing of a version outside its catalog. One that was just suspended still counts."""
    if token.is_gateway:
        history = Change.objects.filter(
            profile=token.profile_id, version__server__name=name, version__label=label
        )
        held = history.filter(replaced_at_serial=None).exclude(entry=None, version__state=State.APPROVED)
        if not ((name + label).isprintable() and held.exists()):
            raise NotFound("That version is not in this gateway's catalog.")
    return Version.objects.named(name, label)


def observe(token: Token, version: Version, document: Json, view: View) -> Result:
    """A gateway's report of unapproved text suspends, and a person's opens a review."""
    if version.approval is None:
        raise Conflict(f"{version} was never approved, so there is nothing to compare with.")
    try:
        seen = Descriptor.from_json(descriptor_document(document, allow_partial=True))
        unapproved = _unapproved(version, seen, view)
        if unapproved is None:
            _confirm_upload(token, version, seen, view)
            return "approved"
        actor = _reporter(token)
        secrets = secrets_to_mask(version)
        sighting = Sighting.masked(
            unapproved, secrets, {}, problem=_PROBLEM, source=Source.GATEWAY, reporter=actor.name
        )
    except ScanningError as error:
        raise Invalid.about("descriptor", f'The "descriptor" can\'t be used: {error}.') from None

    # Around a release, replicas and caches may lag. Only the registry's own reading settles that.
    may_be_lag = (
        not version.is_uploaded and not unapproved_part(unapproved, _once_approved(version), view).pins
    )
    if may_be_lag or version.state not in PINNED_STATES:
        if version.is_polled:
            schedule_check(version)
        return "checking"
    reading = prepare_reading(version.pk, sighting)
    with transition(actor) as step:
        version = step.load(version.pk)
        if version.state not in PINNED_STATES or _unapproved(version, seen, view) is None:
            return "checking"  # someone decided meanwhile
        is_news = not review.unapproved_readings(version).filter(pk=reading.pk).exists()
        keep_reading(step, version, sighting, reading)
        if version.is_polled:
            schedule_check(version)
        if token.is_gateway:
            _suspend(step, version, reading)
            return "suspended"
        if is_news:
            reason = f"{actor.name} was served text that is not approved: {_summary(version, reading)}."
            open_review(
                step, version, reason, {"digest": reading.descriptor_id}, urgent=not version.review_opened_at
            )
        return "review"


def _reporter(token: Token) -> Actor:
    return Actor.of(token.user) if token.user else Actor(f"gateway {token.name}")


def _confirm_upload(token: Token, version: Version, seen: Descriptor, view: View) -> None:
    """Only a gateway's report of the whole descriptor renews an upload."""
    assert version.approval is not None
    approved = version.approval.descriptor.parsed
    is_whole = view == "raw" and not approved.adds_to(seen)
    if (
        token.is_gateway
        and version.is_uploaded
        and is_whole
        and version.observed_digest == version.approved_digest
    ):
        with transition(_reporter(token)) as step:
            current = step.load(version.pk)
            if current.reading_id == version.reading_id:
                confirm(step, current)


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
    return summarize(changes) if changes else "its text echoes a stored secret"

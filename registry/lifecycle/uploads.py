"""Descriptors of servers that the registry can't read. They rest on someone's word, so they expire."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from registry import permissions
from registry.errors import Conflict, Invalid
from registry.lifecycle import package_review, review, staging
from registry.lifecycle.approval import UPLOAD_LIFETIME
from registry.lifecycle.readings import Sighting, keep_reading, prepare_reading
from registry.lifecycle.stored_secrets import secrets_to_mask
from registry.lifecycle.suspension import add_cause, clear_unverified, suspend_for_drift
from registry.lifecycle.transition import Transition, transition
from registry.models import Cause, EndpointKind, Event, Source, State, Version, Watch
from registry.models.servers import PINNED_STATES
from registry.notifications.notices import notify
from registry.permissions import WORKER, Actor
from scanning.descriptor import Descriptor
from scanning.errors import ScanningError
from scanning.files import UNPINNED_KEYS, descriptor_document
from scanning.jsonvalue import Json
from scanning.secrets import Secrets

WARNING = timedelta(days=7)


def uploaded(actor: Actor, upload: Json, secrets: Secrets) -> Sighting:
    try:
        document = descriptor_document(upload)
        context = {key: document[key] for key in UNPINNED_KEYS if key in document}
        return Sighting.masked(
            Descriptor.from_json(document), secrets, context, source=Source.UPLOAD, reporter=actor.name
        )
    except ScanningError as error:
        raise Invalid.about("descriptor", f'The "descriptor" can\'t be used: {error}.') from None


def upload_descriptor(actor: Actor, version: Version, upload: Json) -> None:
    """Renews the version if the descriptor is the approved one, and suspends it if not."""
    permissions.require(actor, "upload", version)
    sighting = uploaded(actor, upload, secrets_to_mask(version))
    reading = prepare_reading(version.pk, sighting)
    with transition(actor) as step:
        version = step.load(version.pk)
        permissions.require(actor, "upload", version)
        _refuse_to_hide_a_reading(version, sighting.descriptor)
        step.record("uploaded", version, digest=reading.descriptor_id)
        staged = None if sighting.echoes_secret else staging.staged_with(version, reading.descriptor_id)
        if staged and all(live.is_uploaded for live in review.rivals(staged)):  # no check will ever see it
            staging.release(step, staged)
            return
        if version.reading_id != reading.pk or reading.pk is None:
            keep_reading(step, version, sighting, reading)
        if not version.is_polled:
            Watch.objects.filter(pk=version.pk).update(due_at=None)
        is_approved_text = version.approved_digest == reading.descriptor_id and not sighting.echoes_secret
        confirm(step, version, matches=is_approved_text)
        if version.state in PINNED_STATES and not is_approved_text:
            suspend_for_drift(step, version)
        elif version.state == State.STAGED and not is_approved_text:
            staging.unstage(step, version)


def _refuse_to_hide_a_reading(version: Version, upload: Descriptor) -> None:
    """An upload may replace only a partial reading by the sandbox, and must hold all of it."""
    if version.reading is None or version.is_uploaded:
        return
    if version.reading.complete or version.reading.source != Source.SANDBOX:
        raise Conflict(f"The registry reads {version} itself. For a coming release, submit a new version.")
    if (package_review.sandbox_failure(version) or {}).get("unpinnable"):
        raise Conflict(f"{version} listed text that can't be pinned, and an upload can't hide that.")
    if version.reading.descriptor.parsed.adds_to(upload, count_repeats=False):
        raise Conflict(
            "The sandbox listed text that this upload lacks, before it failed. "
            "Probe the same release with the same arguments, and upload all of the output."
        )


def confirm(step: Transition, version: Version, *, matches: bool = True) -> None:
    """Someone has just seen its latest reading. `matches`: that is the approved one."""
    version.confirmed_at, version.expiry_warned = step.now, False
    version.save(update_fields=["confirmed_at", "expiry_warned"])
    if matches and version.has_cause(Cause.UNVERIFIED) and version.kind == EndpointKind.REMOTE:
        clear_unverified(step, version)


def expire_uploads() -> None:
    """A late warning, as after downtime, still gives its week. A package stays pinned by its bytes."""
    now = timezone.now()
    recent_warnings = Event.objects.filter(
        action="upload_expiring",
        server=OuterRef("server__name"),
        version=OuterRef("label"),
        at__gt=now - WARNING,
    )
    expired = Q(~Exists(recent_warnings), expiry_warned=True, confirmed_at__lt=now - UPLOAD_LIFETIME)
    unwarned = Q(expiry_warned=False, confirmed_at__lt=now - UPLOAD_LIFETIME + WARNING)
    stale = Version.objects.filter(
        unwarned | expired,
        state=State.APPROVED,
        kind=EndpointKind.REMOTE,
        reading__source=Source.UPLOAD,
    )
    for pk in list(stale.values_list("pk", flat=True)):
        with transition(WORKER) as step:
            if stale.filter(expired, pk=pk).exists():
                reason = f"Nothing has confirmed its uploaded descriptor for {UPLOAD_LIFETIME.days} days."
                add_cause(step, step.load(pk), Cause.UNVERIFIED, reason)
            elif stale.filter(pk=pk).update(expiry_warned=True):
                version = step.load(pk)
                notify(step.record("upload_expiring", version), "upload_expiring", version, days=WARNING.days)

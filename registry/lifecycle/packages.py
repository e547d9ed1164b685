"""Records what is learnt of a package, and acts on it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from django.db import transaction
from django.utils import timezone

from registry import permissions
from registry.errors import Conflict, Invalid
from registry.lifecycle import package_review, review, submission
from registry.lifecycle.readings import open_review
from registry.lifecycle.suspension import add_cause
from registry.lifecycle.transition import Transition, transition
from registry.models import AdvisoryRecord, Cause, Event, Installation, PackagePin, State, Version, Watch
from registry.models.ledger import timestamp
from registry.models.servers import PINNED_STATES
from registry.notifications.notices import notify
from registry.permissions import WORKER, Actor
from scanning.jsonvalue import JsonObject

_PLAIN_VERSION = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+!-]{0,99}")
_IMPORT_BATCH = 500


@dataclass(frozen=True)
class Learnt:
    """None is no news."""

    provenance: JsonObject | None = None
    advisories: list[JsonObject] | None = None
    advisories_problem: str | None = None
    artifact_problem: str | None = None
    newer_version: str | None = None
    sandbox_failure: JsonObject | None = None  # as package_review.sandbox_failure returns it


def save_pin(pin: PackagePin, package: JsonObject, learnt: Learnt) -> None:
    """The pin and its first evidence arrive together, so nobody approves one without the other."""
    with transition(WORKER) as step:
        version = step.load(pin.version_id)
        if PackagePin.objects.filter(pk=pin.version_id).exists():
            raise Conflict("Another worker has pinned this version.")
        pin.save(force_insert=True)
        version.endpoint = package
        version.save(update_fields=["endpoint"])
        digests = {"artifactDigest": pin.artifact_digest, "lockDigest": pin.lock_digest}
        step.record("pinned", version, requested=pin.requested, resolved=package.get("version"), **digests)
        _apply(step, version, pin, learnt)


def note(version_id: int, learnt: Learnt) -> None:
    with transition(WORKER) as step:
        version = step.load(version_id)
        if pin := package_review.pin_of(version):
            _apply(step, version, pin, learnt)


def note_late(version_id: int, learnt: Learnt) -> None:
    """For a first look-up that outlasted its check. It replaces nothing that a later check has learnt."""
    with transition(WORKER) as step:
        version = step.load(version_id)
        pin = package_review.pin_of(version)
        assert pin is not None
        if pin.advisories_problem != package_review.FIRST_LOOK_UP_PENDING:
            learnt = replace(learnt, advisories=None, advisories_problem=None)
        if pin.provenance and "uploadedBy" not in pin.provenance:
            learnt = replace(learnt, provenance=None)
        _apply(step, version, pin, learnt)


def attach_provenance(actor: Actor, version: Version, provenance: JsonObject) -> None:
    """For a bundle that has just been verified. It can't replace a verdict that is already known."""
    with transition(actor) as step:
        version = step.load(version.pk)
        permissions.require(actor, "upload", version)
        pin = package_review.pin_of(version)
        assert pin is not None
        if provenance["state"] not in ("verified", "invalid"):
            raise Invalid.about("bundle", f"That file can't be verified. {provenance['detail']}")
        if pin.provenance and pin.provenance["state"] == "verified":
            raise Conflict("This version's provenance is verified already.")
        if pin.provenance and pin.provenance["state"] == "invalid" and not pin.provenance.get("uploadedBy"):
            raise Conflict(
                "The index's own signature for this version is invalid, and an upload can't hide that."
            )
        version.decisions += 1  # an open review was of other evidence
        version.save(update_fields=["decisions"])
        _apply(step, version, pin, Learnt(provenance={**provenance, "uploadedBy": actor.name}))


def unsubmitted(version: Version, release: str | None) -> str:
    """The release, or "" if a version of its server is that release already."""
    if release is None or not _PLAIN_VERSION.fullmatch(release):
        return ""
    siblings = Version.objects.filter(server=version.server_id).values_list("endpoint", flat=True)
    return "" if any(endpoint.get("version") == release for endpoint in siblings) else release


def is_untold(version: Version, release: str) -> bool:
    """Whether the owners are still to hear of that release."""
    told = Event.objects.filter(server=version.server.name, action="newer_release")
    return (
        bool(release)
        and version.state in PINNED_STATES
        and all(detail["release"] != release for detail in told.values_list("detail", flat=True))
    )


def submit_newer(actor: Actor, version: Version) -> Version:
    """Submits the release that the index offers. The old version stays served."""
    pin = package_review.pin_of(version)
    if pin is None or not pin.newer_version:
        raise Conflict(f"No release after {version} is known.")
    document = {
        **version.about,
        "name": version.server.name,
        "version": pin.newer_version,
        "team": version.server.team.name,
        "packages": [{**version.endpoint, "version": pin.newer_version}],
    }
    return submission.submit(actor, document).version


def import_advisories(actor: Actor, records: Iterable[tuple[str, str, str, bytes]]) -> int:
    """Takes (ecosystem, package, id, body), and has every package checked against them."""
    permissions.require_admin(actor, "import advisories")
    # Read in full first: a dump that breaks midway changes nothing, and no lock waits on the file.
    rows = {record[:3]: record[3] for record in records}
    ordered = [
        AdvisoryRecord(ecosystem=e, package=p, advisory_id=i, body=body) for (e, p, i), body in rows.items()
    ]
    for start in range(0, len(ordered), _IMPORT_BATCH):
        with transaction.atomic():
            AdvisoryRecord.objects.bulk_create(
                ordered[start : start + _IMPORT_BATCH],
                update_conflicts=True,
                unique_fields=["ecosystem", "package", "advisory_id"],
                update_fields=["body"],
            )
    with transition(actor) as step:
        installation = Installation.get()
        installation.advisories_imported |= {ecosystem: timestamp(step.now) for ecosystem, _, _ in rows}
        installation.save(update_fields=["advisories_imported"])
        step.record("advisories_imported", records=len(rows))
        polled = Watch.objects.filter(version__pin__isnull=False, due_at__isnull=False)
        polled.update(due_at=timezone.now(), requested=True, settled_digest="")
    return len(rows)


def _apply(step: Transition, version: Version, pin: PackagePin, learnt: Learnt) -> None:
    known = package_review.findings(version)
    if learnt.sandbox_failure is not None:
        _note_sandbox_failure(step, version, learnt.sandbox_failure)
    if learnt.provenance is not None and _replaces(learnt.provenance, pin.provenance):
        pin.provenance = learnt.provenance
        step.record("provenance", version, state=pin.provenance["state"], signer=pin.provenance["signer"])
    if learnt.advisories is not None:
        pin.advisories = learnt.advisories
    if learnt.advisories_problem is not None:
        pin.advisories_problem = learnt.advisories_problem
        pin.advisories_checked_at = pin.advisories_checked_at if pin.advisories_problem else step.now
    if learnt.artifact_problem is not None:
        pin.artifact_problem = learnt.artifact_problem
    if learnt.newer_version is not None:
        pin.newer_version = learnt.newer_version
        if is_untold(version, pin.newer_version):
            notify(step.record("newer_release", version, release=pin.newer_version), "newer_release", version)
    pin.save()

    if version.state not in PINNED_STATES:
        return
    if pin.artifact_problem and not version.has_cause(Cause.ARTIFACT):
        add_cause(step, version, Cause.ARTIFACT, pin.artifact_problem)
    malware = sorted({advisory["id"] for advisory in pin.advisories if advisory["is_malware"]})
    if malware and not version.has_cause(Cause.ADVISORY):
        add_cause(
            step, version, Cause.ADVISORY, f"Its locked tree holds known malware: {', '.join(malware)}."
        )
    known += [waiver.finding for waiver in review.standing_waivers(version).values()]
    seen = {(finding["id"], level) for finding in known for level in (finding["level"], "warn")}
    new = {each["id"] for each in package_review.findings(version) if (each["id"], each["level"]) not in seen}
    if new and version.state == State.APPROVED:
        reason = f"Its package has {len(new)} new or more severe finding{'s' * (len(new) > 1)}."
        open_review(step, version, reason, {"findings": sorted(new)}, urgent=True)


def _note_sandbox_failure(step: Transition, version: Version, failure: JsonObject) -> None:
    """A run that lists nothing doesn't erase what an earlier one listed."""
    last = package_review.sandbox_failure(version)
    failure = failure | {"digest": failure["digest"] or (last and last["digest"])}
    if last and last.get("unpinnable"):
        failure["unpinnable"] = True
    if failure != last:
        step.record("sandbox_failed", version, **failure)


def _replaces(provenance: JsonObject, stored: JsonObject | None) -> bool:
    """A bundle that was uploaded while a check ran gives way only to the index's invalid signature."""
    if stored and stored["state"] == "verified" and "uploadedBy" in stored:
        return bool(provenance["state"] == "invalid")
    return provenance != stored

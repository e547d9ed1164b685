"""One check of a package. The first pins and reads it; later ones only ask the index and OSV."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from threading import Thread
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from registry import permissions
from registry.checks.leasing import Job, Report
from registry.checks.package_reading import disagreement, failure, read
from registry.checks.package_sources import sources
from registry.errors import Conflict, Invalid
from registry.lifecycle import packages
from registry.lifecycle.package_review import FIRST_LOOK_UP_PENDING
from registry.lifecycle.packages import Learnt
from registry.models import Outcome, PackagePin, Version
from registry.permissions import Actor
from scanning.jsonvalue import JsonObject
from scanning.packages import oci, pinning, provenance
from scanning.packages.contents import own_files
from scanning.packages.records import (
    IndexStatus,
    IndexUnavailableError,
    PackageError,
    PackageMissingError,
    Pin,
)

logger = logging.getLogger(__name__)

_EVIDENCE_SECONDS = 3  # from when it is asked for; what comes later is saved when it comes
_PROVENANCE_EVERY = timedelta(hours=1)  # while it can't be fetched
_WHOLE_LOCK_EVERY = timedelta(hours=6)
_OVERLAP = timedelta(minutes=1)  # a check chooses its share when it starts, and is dated when it ends
_STAGGER_SECONDS = 7_919


def check(job: Job) -> Report:
    version = Version.objects.with_details().get(pk=job.version_id)
    stored = PackagePin.objects.defer("own_files").filter(pk=version.pk).first()
    try:
        if stored is None:
            return _pin_image(job, version) if _is_image(version) else _pin_package(job, version)
        return _recheck(job, version, stored)
    except PackageError as error:
        return failure(job, error)


def verify_bundle(actor: Actor, version: Version, bundle: bytes) -> None:
    """Attaches provenance that the index doesn't serve."""
    permissions.require(actor, "upload", version)
    stored = PackagePin.objects.defer("own_files").filter(pk=version.pk).first()
    if stored is None or stored.record is None:
        raise Invalid.about("bundle", "Only an npm or PyPI package that has been pinned takes provenance.")
    result = provenance.verify_upload(bundle, Pin.from_json(stored.record), sources().trust)
    packages.attach_provenance(actor, version, result.to_json())


def _pin_package(job: Job, version: Version) -> Report:
    pin = sources().runner.resolve(version.endpoint)
    version.endpoint = pin.package
    stored = PackagePin(
        version=version,
        requested=pin.requested,
        artifact_digest=pin.artifact_digest,
        lock_digest=pin.lock_digest,
        record=pin.to_json(),
    )
    deadline = time.monotonic() + _EVIDENCE_SECONDS
    threads = ThreadPoolExecutor(3, "package-evidence")
    signed = threads.submit(_provenance, pin)
    advised = threads.submit(sources().ask_feed, pin, [], *sources().match_dump(pin))
    files = threads.submit(_own_files, pin)
    threads.shutdown(wait=False)
    report, learnt = read(job, version, stored, try_again=True)
    if version.server.versions.filter(approval__isnull=False).exists():  # its review starts with their diff
        wait([files], timeout=_EVIDENCE_SECONDS)
    evidence: list[Future[Any]] = [signed, advised, files]
    late = wait(evidence, timeout=max(0, deadline - time.monotonic())).not_done
    stored.own_files = None if files in late else files.result()
    found = Learnt(advisories_problem=FIRST_LOOK_UP_PENDING) if advised in late else advised.result()
    learnt = replace(
        learnt,
        advisories=found.advisories,
        advisories_problem=found.advisories_problem,
        provenance=None if signed in late else signed.result(),
    )
    _save(stored, pin.package, learnt)
    keepers: dict[Future[Any], Callable[[], object]] = {
        signed: lambda: packages.note_late(version.pk, Learnt(provenance=signed.result())),
        advised: lambda: packages.note_late(version.pk, advised.result()),
        files: lambda: _lacking_files(stored).update(own_files=files.result()),
    }
    for future in late:
        Thread(
            target=_keep_late, args=[future, keepers[future]], name="package-evidence", daemon=True
        ).start()
    return report


def _keep_late(future: Future[Any], keep: Callable[[], object]) -> None:
    wait([future])
    try:
        keep()
    except Exception:
        logger.exception("Saving a package's evidence failed. Its next check tries again.")
    finally:
        connection.close()


def _pin_image(job: Job, version: Version) -> Report:
    package = dict(version.endpoint)
    identifier = package["identifier"]
    if (host := urlsplit(package.pop("registryBaseUrl", "")).netloc) and not identifier.startswith(
        f"{host}/"
    ):
        identifier = f"{host}/{identifier}"
    reference = oci.parse_reference(identifier, package.pop("version", None))
    digest = oci.resolve_image(str(reference), None, settings.PINLEDGER.outbound)
    package["identifier"] = str(replace(reference, digest=digest))
    stored = PackagePin(version=version, requested=reference.tag or "", artifact_digest=digest)
    learnt = Learnt(advisories_problem="Advisories aren't looked up for images.")
    _save(stored, package, learnt)
    version.endpoint = package
    return read(job, version, stored, try_again=False)[0]


def _save(stored: PackagePin, package: JsonObject, learnt: Learnt) -> None:
    try:
        packages.save_pin(stored, package, learnt)
    except Conflict as conflict:  # what was read belongs to a pin that isn't the version's
        raise IndexUnavailableError(str(conflict)) from None


def _recheck(job: Job, version: Version, stored: PackagePin) -> Report:
    """Raises IndexUnavailableError."""
    pin = None if stored.record is None else Pin.from_json(stored.record)
    if pin:  # first, so that malware is acted on even while the index is down
        _refresh_evidence(job, version, stored, pin)
    is_requested = _is_requested(job, version)
    if pin:
        has_failed = version.watch.outcome == Outcome.UNREACHABLE  # even if it was approved since
        whole_lock = is_requested or has_failed or bool(stored.artifact_problem)
        last, now = _periods(version, _WHOLE_LOCK_EVERY)
        rounds = last - _OVERLAP / _WHOLE_LOCK_EVERY, now
        status = pinning.recheck(pin, sources().indexes, whole_lock=whole_lock, rounds=rounds)
    else:
        status = _image_status(version)
    if status.state == "same":
        report, learnt = read(job, version, stored, try_again=is_requested)
    else:
        report, learnt = disagreement(job, version, status.detail), Learnt(artifact_problem=status.detail)
    problem, newer = learnt.artifact_problem or "", packages.unsubmitted(version, status.newer_version)
    is_news = (problem, newer) != (stored.artifact_problem, stored.newer_version)
    if is_news or learnt.sandbox_failure or packages.is_untold(version, newer):
        packages.note(version.pk, replace(learnt, artifact_problem=problem, newer_version=newer))
    return report


def _is_requested(job: Job, version: Version) -> bool:
    """Whether it was asked for, or follows a failed check. The one after an approval doesn't count."""
    approved_at, checked_at = version.approval and version.approval.in_force_at, version.watch.checked_at
    return job.settled_digest is None and not (approved_at and checked_at and checked_at < approved_at)


def _is_time(version: Version, every: timedelta) -> bool:
    """True at the first check of each period."""
    last, now = _periods(version, every)
    return int(last) != int(now)


def _periods(version: Version, every: timedelta) -> tuple[float, float]:
    """The last check and now, counted in periods. Each version's periods start at a time of its own."""
    last, now = (
        (moment.timestamp() + version.pk * _STAGGER_SECONDS) / every.total_seconds()
        for moment in (version.watch.checked_at or version.submitted_at, timezone.now())
    )
    return last, now


def _refresh_evidence(job: Job, version: Version, stored: PackagePin, pin: Pin) -> None:
    learnt = sources().look_up_advisories(pin, stored.advisories)
    if (learnt.advisories, learnt.advisories_problem) != (stored.advisories, stored.advisories_problem):
        packages.note(version.pk, learnt)
    elif not learnt.advisories_problem:  # no news, so no wait for the ledger
        PackagePin.objects.filter(pk=stored.pk).update(advisories_checked_at=timezone.now())
    is_due = job.settled_digest is None or _is_time(version, _PROVENANCE_EVERY)
    if stored.provenance is None or (is_due and stored.provenance["state"] == "unavailable"):
        packages.note(version.pk, Learnt(provenance=_provenance(pin)))
    if job.settled_digest is None and _lacking_files(stored).exists():
        _lacking_files(stored).update(own_files=_own_files(pin))


def _lacking_files(stored: PackagePin) -> QuerySet[PackagePin]:
    return PackagePin.objects.filter(pk=stored.pk, own_files=None)


def _image_status(version: Version) -> IndexStatus:
    try:
        oci.resolve_image(version.endpoint["identifier"], None, settings.PINLEDGER.outbound)
    except PackageMissingError as error:
        return IndexStatus("withdrawn", str(error))
    return IndexStatus("same", "")


def _is_image(version: Version) -> bool:
    return bool(version.endpoint["registryType"] == "oci")


def _provenance(pin: Pin) -> JsonObject:
    return provenance.fetch_and_verify(pin, sources().indexes, sources().trust).to_json()


def _own_files(pin: Pin) -> bytes | None:
    with suppress(PackageError):
        return own_files(pin, sources().indexes)
    return None

"""One check of a package. The first pins and reads it; later ones only ask the index and OSV."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection
from django.utils import timezone

from registry import permissions
from registry.checks.leasing import Job, Report
from registry.checks.package_sources import sources
from registry.checks.verdict import Verdict
from registry.errors import Conflict, Invalid
from registry.lifecycle import packages
from registry.lifecycle.packages import Learnt
from registry.models import Outcome, PackagePin, Source, Version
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
    SandboxUnavailableError,
)
from scanning.probe.records import Failure, ProbeResult

_Result = TypeVar("_Result")

_ADVISORIES_EVERY = timedelta(hours=1)
_EVIDENCE_SECONDS = (
    3  # after the sandbox has answered; what is later shows as not checked, until the next check
)
_LASTING_FAILURE_SECONDS = 86_400  # a package that won't start isn't installed again at every interval
_UPLOAD = "Upload the output of `pinledger probe` for it instead; its page has the command."


def check(job: Job) -> Report:
    version = Version.objects.with_details().get(pk=job.version_id)
    stored = PackagePin.objects.defer("own_files").filter(pk=version.pk).first()
    try:
        if stored is None:
            return _pin_image(job, version) if _is_image(version) else _pin_package(job, version)
        if problem := _recheck(job, version, stored):
            outcome = Outcome.DRIFTED if version.approval else Outcome.INCOMPLETE
            return Report(
                job, ProbeResult(None, None, None, {}), verdict=Verdict(outcome, problem, is_evidence=False)
            )
        return _read(job, version, stored)
    except PackageError as error:
        return _failure(job, error)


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
    stored = PackagePin(
        version=version,
        requested=pin.requested,
        artifact_digest=pin.artifact_digest,
        lock_digest=pin.lock_digest,
        record=pin.to_json(),
    )
    threads = ThreadPoolExecutor(3, "package-evidence")
    signed = threads.submit(_provenance, pin)
    advised = threads.submit(_on_own_connection, lambda: sources().look_up_advisories(pin, []))
    files = threads.submit(_own_files, pin)
    threads.shutdown(wait=False)
    report = _run(job, stored)
    if report.result.failure and version.is_uploaded:  # an upload stands in only for what can't be run here
        report = _read(job, version, stored)
    evidence: list[Future[Any]] = [signed, advised, files]
    wait(evidence, timeout=_EVIDENCE_SECONDS)
    stored.own_files = files.result() if files.done() else None
    learnt = (
        advised.result() if advised.done() else Learnt(advisories_problem="The feed hasn't answered yet.")
    )
    return _save(
        stored, pin.package, replace(learnt, provenance=signed.result() if signed.done() else None), report
    )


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
    return _save(stored, package, learnt, _read(job, version, stored))


def _save(stored: PackagePin, package: JsonObject, learnt: Learnt, report: Report) -> Report:
    try:
        packages.save_pin(stored, package, learnt)
    except Conflict as conflict:  # what was read belongs to a pin that isn't the version's
        return _failure(report.job, IndexUnavailableError(str(conflict)))
    return report


def _recheck(job: Job, version: Version, stored: PackagePin) -> str:
    """Returns what is wrong with the artifact, if anything. Raises IndexUnavailableError."""
    learnt = Learnt() if stored.record is None else _refresh_evidence(job, stored)
    try:
        status = _index_status(version, stored)
        problem = "" if status.state == "same" else status.detail
        newer = "" if packages.is_submitted(version, status.newer_version) else status.newer_version or ""
        if (problem, newer) != (stored.artifact_problem, stored.newer_version):
            learnt = replace(learnt, artifact_problem=problem, newer_version=newer)
    finally:  # malware is acted on even while the index is down
        if learnt != Learnt():
            packages.note(version.pk, learnt)
    return problem


def _refresh_evidence(job: Job, stored: PackagePin) -> Learnt:
    checked_at = stored.advisories_checked_at
    is_routine = job.settled_digest is not None and stored.provenance is not None
    if is_routine and checked_at and timezone.now() - checked_at < _ADVISORIES_EVERY:
        return Learnt()
    pin = Pin.from_json(stored.record)
    learnt = sources().look_up_advisories(pin, stored.advisories)
    if stored.provenance is None or stored.provenance["state"] == "unavailable":
        learnt = replace(learnt, provenance=_provenance(pin))
    lacking = PackagePin.objects.filter(pk=stored.pk, own_files=None)
    if not is_routine and lacking.exists():
        lacking.update(own_files=_own_files(pin))
    return learnt


def _index_status(version: Version, stored: PackagePin) -> IndexStatus:
    if stored.record is not None:
        return pinning.recheck(Pin.from_json(stored.record), sources().indexes)
    try:
        oci.resolve_image(version.endpoint["identifier"], None, settings.PINLEDGER.outbound)
    except PackageMissingError as error:
        return IndexStatus("withdrawn", str(error))
    return IndexStatus("same", "")


def _read(job: Job, version: Version, stored: PackagePin) -> Report:
    """The same bytes give the same descriptor, so one that was read in full is not read again."""
    if version.reading and version.reading.complete:
        result = ProbeResult(version.reading.descriptor.parsed, None, job.last_dialect, {})
        return Report(job, result, source=Source(version.reading.source), reporter=version.reading.reporter)
    return _run(job, stored)


def _run(job: Job, stored: PackagePin) -> Report:
    try:
        if stored.record is None:
            raise SandboxUnavailableError("The registry runs no images.")
        first, second = sources().runner.probe(Pin.from_json(stored.record))
    except PackageError as error:
        return _failure(job, error)
    if first.failure:
        first = replace(first, failure=replace(first.failure, retry_after=_LASTING_FAILURE_SECONDS))
    return replace(Report.of_two_reads(job, first, second), source=Source.SANDBOX)


def _failure(job: Job, error: PackageError) -> Report:
    detail = f"{error} {_UPLOAD}" if isinstance(error, SandboxUnavailableError) else str(error)
    may_pass = isinstance(error, IndexUnavailableError | SandboxUnavailableError)
    failure = Failure("unreachable", detail, None if may_pass else _LASTING_FAILURE_SECONDS)
    return Report(job, ProbeResult(None, failure, None, {}), source=Source.SANDBOX)


def _is_image(version: Version) -> bool:
    return bool(version.endpoint["registryType"] == "oci")


def _provenance(pin: Pin) -> JsonObject:
    return provenance.fetch_and_verify(pin, sources().indexes, sources().trust).to_json()


def _own_files(pin: Pin) -> bytes | None:
    with suppress(PackageError):
        return own_files(pin, sources().indexes)
    return None


def _on_own_connection(work: Callable[[], _Result]) -> _Result:
    try:
        return work()
    finally:
        connection.close()

"""Reads a pinned package in the sandbox, and decides when an upload may stand in for that."""

import shlex
from dataclasses import replace

from registry.checks.leasing import Job, Report
from registry.checks.package_sources import sources
from registry.checks.verdict import Verdict
from registry.lifecycle import package_review
from registry.lifecycle.packages import Learnt
from registry.models import Outcome, PackagePin, Source, StoredDescriptor, Version
from scanning.packages import spec
from scanning.packages.records import (
    DigestMismatchError,
    IndexUnavailableError,
    PackageError,
    Pin,
    SandboxServiceError,
    SandboxUnavailableError,
)
from scanning.probe.records import Failure, ProbeResult

_LASTING_FAILURE_SECONDS = 86_400  # a package that won't start isn't installed again at every interval


def read(job: Job, version: Version, stored: PackagePin, *, try_again: bool) -> tuple[Report, Learnt]:
    """`try_again` gives the sandbox another go at a package whose upload stands in."""
    last = package_review.sandbox_failure(version) if _is_unread(version) else None
    if last and (hidden := package_review.hidden_by_upload(version)):
        result = ProbeResult(hidden, Failure("unreachable", last["reason"]), None, {})
        return Report(job, result, source=Source.SANDBOX), Learnt()
    may_pass = try_again or version.watch.short_since or (last and last["kind"] != "failed")
    if not _is_unread(version) or (version.is_uploaded and not may_pass):
        return _standing(job, version), Learnt()
    try:
        if stored.record is None:
            raise SandboxUnavailableError("The registry runs no images.")
        first, second = sources().runner.probe(Pin.from_json(stored.record))
    except DigestMismatchError as error:
        return _mismatch(job, version, str(error))
    except (IndexUnavailableError, SandboxUnavailableError) as error:
        if last and last["kind"] == "mismatch":  # only an install clears it
            return _mismatch(job, version, last["reason"])
        if isinstance(error, IndexUnavailableError | SandboxServiceError):
            is_known = last and last["kind"] == "failed"
            return failure(job, error), Learnt() if is_known else _failed("outage", str(error))
        command = shlex.join(["pinledger", "probe", "--", *spec.command_line(version.endpoint)])
        advised = SandboxUnavailableError(f"{error} Run this yourself, and upload its output: {command}")
        return _upload_or(failure(job, advised)), Learnt()
    except PackageError as error:
        return _upload_or(failure(job, error)), _failed("failed", str(error))

    if first.failure is None:
        return replace(Report.of_two_reads(job, first, second), source=Source.SANDBOX), Learnt()
    lasting = replace(first.failure, retry_after=_LASTING_FAILURE_SECONDS)
    report = Report(job, replace(first, failure=lasting), source=Source.SANDBOX)
    listed = (
        StoredDescriptor.keep(first.descriptor).pk if first.descriptor and first.descriptor.pins else None
    )
    marks = {"unpinnable": True} if lasting.kind == "unpinnable" else {}
    return _upload_or(report), _failed("failed", lasting.detail, listed, **marks)


def failure(job: Job, error: PackageError) -> Report:
    may_pass = isinstance(error, IndexUnavailableError | SandboxUnavailableError)
    failed = Failure("unreachable", str(error), None if may_pass else _LASTING_FAILURE_SECONDS)
    return Report(job, ProbeResult(None, failed, None, {}), source=Source.SANDBOX)


def disagreement(job: Job, version: Version, problem: str) -> Report:
    verdict = Verdict(Outcome.DRIFTED if version.approval else Outcome.INCOMPLETE, problem, is_evidence=False)
    return Report(job, ProbeResult(None, None, None, {}), verdict=verdict)


def _is_unread(version: Version) -> bool:
    """The same bytes give the same descriptor, so one that the sandbox read in full is not read again."""
    return version.is_uploaded or not (version.reading and version.reading.complete)


def _upload_or(failed: Report) -> Report:
    """The upload, if there is one and it holds all that the sandbox listed."""
    version = Version.objects.with_details().get(pk=failed.job.version_id)  # one may have come meanwhile
    listed, problem = failed.result.descriptor, failed.result.failure
    if version.reading is None or not version.is_uploaded or (problem and problem.kind == "unpinnable"):
        return failed
    if listed and listed.adds_to(version.reading.descriptor.parsed, count_repeats=False):
        return failed
    return _standing(failed.job, version)


def _standing(job: Job, version: Version) -> Report:
    assert version.reading is not None
    result = ProbeResult(version.reading.descriptor.parsed, None, job.last_dialect, {})
    return Report(job, result, source=Source(version.reading.source), reporter=version.reading.reporter)


def _mismatch(job: Job, version: Version, problem: str) -> tuple[Report, Learnt]:
    report = replace(disagreement(job, version, problem), result=failure(job, PackageError(problem)).result)
    return report, replace(_failed("mismatch", problem), artifact_problem=problem)


def _failed(kind: str, reason: str, listed: str | None = None, **marks: bool) -> Learnt:
    return Learnt(sandbox_failure={"kind": kind, "reason": reason, "digest": listed, **marks})

"""Writes down finished checks: routine ones in bulk, and any other as one transition."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Case, F, Value, When
from django.utils import timezone

from registry.checks import leasing
from registry.checks.failures import count_failure
from registry.checks.leasing import Job, Report
from registry.checks.verdict import Verdict, judge, without_accepted
from registry.lifecycle import review
from registry.lifecycle.readings import Sighting, keep_reading, prepare_reading
from registry.lifecycle.suspension import add_cause, clear_unverified
from registry.lifecycle.transition import Transition, transition
from registry.models import Cause, Outcome, Source, StoredDescriptor, Version, Watch
from registry.models.evidence import ANSWERED_OUTCOMES
from registry.models.servers import PINNED_STATES, POLLED_STATES
from registry.permissions import WORKER
from scanning import lint as linter
from scanning.descriptor import Descriptor
from scanning.diff import summarize
from scanning.errors import UnpinnableError
from scanning.probe.records import Failure, ProbeResult

_NOTHING = Descriptor.of(None, ())
_LONGEST_SHORT_LIST_SECONDS = 60


def record_routine(reports: Sequence[Report]) -> list[Report]:
    """Records every check that found what the last one did, in two queries. Returns the others."""
    digests = {
        report.job.version_id: report.result.descriptor.digest
        for report in reports
        if report.result.descriptor
        and not report.result.failure
        and report.result.dialect == report.job.last_dialect
    }
    if not digests:
        return list(reports)
    now = timezone.now()
    with transaction.atomic():
        watches = Watch.objects.filter(pk__in=digests, settled_rules=linter.RULES_VERSION)
        settled = watches.select_for_update(skip_locked=True).values_list("pk", "settled_digest")
        routine = {pk for pk, digest in settled if digest == digests[pk]}
        Watch.objects.filter(pk__in=routine).update(
            checked_at=now,
            verified_at=Case(When(outcome=Outcome.MATCHED, then=Value(now)), default=F("verified_at")),
            due_at=leasing.next_due(now),
            leased_until=None,
        )
    return [report for report in reports if report.job.version_id not in routine]


def record(report: Report, running_since: datetime) -> None:
    """`running_since` is when this worker started: the registry may have been off before that."""
    job = report.job
    unlocked = Version.objects.with_details().get(pk=job.version_id)
    sighting, failure = _sighting(unlocked, job, report.result)
    reading = None
    if _judge(unlocked, report, failure).is_evidence:
        reading = prepare_reading(job.version_id, sighting)

    with transition(WORKER) as step:
        watch = Watch.objects.select_for_update().get(pk=job.version_id)
        version = step.load(job.version_id)
        version.watch = watch
        if _predates_decision(version, job, sighting):
            leasing.release([version.pk])
            return
        verdict = _judge(version, report, failure)
        if verdict.is_evidence:
            reading = reading or prepare_reading(version.pk, sighting)
            if report.first_of_two:
                first, _ = _sighting(version, job, report.first_of_two)
                reading.unstable_against = StoredDescriptor.keep(first.descriptor)
            keep_reading(step, version, sighting, reading)
        _act(step, version, verdict)

        if verdict.outcome in ANSWERED_OUTCOMES:
            watch.forget_failures()
        watch.outcome, watch.detail = verdict.outcome, verdict.detail
        if verdict.outcome not in ANSWERED_OUTCOMES and _is_polled(version):
            count_failure(step, version, job.started_at, running_since)
        _close_check(version, report, verdict, step.now)


def _sighting(version: Version, job: Job, result: ProbeResult) -> tuple[Sighting, Failure | None]:
    """The result as it may be stored."""
    failure = result.failure and Failure(result.failure.kind, job.secrets.mask(result.failure.detail))
    seen, problem = result.descriptor or _NOTHING, failure.detail if failure else ""
    try:
        sighting = Sighting.masked(seen, job.secrets, result.context, problem=problem)
    except UnpinnableError as error:
        problem = f"Its descriptor can't be pinned: {error}."
        return Sighting(_NOTHING, problem=problem, echoes_secret=True), Failure("unpinnable", problem)
    if seen.digest == version.approved_digest:  # that text was there before the secret, so it is no echo
        sighting = replace(sighting, descriptor=seen, echoes_secret=False)
    return sighting, failure


def _judge(version: Version, report: Report, failure: Failure | None) -> Verdict:
    """Judges the text as it was sent: masking must not make two texts look alike."""
    job, short_since = report.job, version.watch.short_since
    seen = report.result.descriptor or _NOTHING
    if version.approval and version.approval.accepted:
        seen = without_accepted(seen, *version.approval.descriptors)
    return judge(
        seen,
        failure,
        approved=version.approval.descriptor.parsed if version.approval else None,
        latest=version.reading.descriptor.parsed if version.reading and failure else None,
        short_is_drift=(
            version.state not in PINNED_STATES
            or version.has_cause(Cause.DRIFT)
            or (short_since is not None and job.started_at >= short_since + _short_list_grace())
        ),
    )


def _short_list_grace() -> timedelta:
    return timedelta(seconds=min(_LONGEST_SHORT_LIST_SECONDS, settings.PINLEDGER.check_interval))


def _predates_decision(version: Version, job: Job, sighting: Sighting) -> bool:
    """Whether someone decided while this check ran, already knowing the text that it found."""
    known = version.readings.filter(
        descriptor_id=sighting.descriptor.digest,
        complete=sighting.complete,
        echoes_secret=sighting.echoes_secret,
        decisions_before__lt=version.decisions,
    )
    return job.decisions < version.decisions and known.exists()


def _act(step: Transition, version: Version, verdict: Verdict) -> None:
    if version.state not in PINNED_STATES:
        return
    if verdict.outcome == Outcome.MATCHED and version.has_cause(Cause.UNVERIFIED):
        clear_unverified(step, version)
    elif verdict.outcome == Outcome.DRIFTED and not version.has_cause(Cause.DRIFT):
        if changes := review.changes(version):
            summary = summarize(changes)
        elif version.reading and version.reading.echoes_secret:
            summary = "its text now echoes a stored secret"
        else:
            summary = "a list can't be hashed, or is over a limit"
        reason = f"{summary[0].upper()}{summary[1:]}."
        digests = {"approvedDigest": version.approved_digest, "observedDigest": version.observed_digest}
        add_cause(step, version, Cause.DRIFT, reason, summary=summary, detail=digests)


def _is_polled(version: Version) -> bool:
    is_uploaded = version.reading is not None and version.reading.source == Source.UPLOAD
    return version.state in POLLED_STATES and not is_uploaded


def _close_check(version: Version, report: Report, verdict: Verdict, now: datetime) -> None:
    """Notes the check's time and plans the next."""
    watch, result = version.watch, report.result
    watch.checked_at, watch.leased_until = now, None
    if verdict.outcome == Outcome.MATCHED:
        watch.verified_at = now
    if result.dialect and not result.failure:
        watch.transport, watch.protocol_version = result.dialect.transport, result.dialect.protocol_version

    if verdict.is_short:
        watch.short_since = watch.short_since or now
    elif verdict.outcome in ANSWERED_OUTCOMES:  # a failure in between proves nothing
        watch.short_since = None
    watch.due_at = leasing.next_due(now) if _is_polled(version) else None
    if watch.requested:
        watch.due_at = now
    elif watch.short_since and verdict.is_short and not verdict.is_evidence:
        watch.due_at = watch.short_since + _short_list_grace()

    is_settled = not result.failure and verdict.is_evidence and _is_polled(version) and not watch.requested
    watch.settled_digest = (version.observed_digest or "") if is_settled else ""
    watch.settled_rules = linter.RULES_VERSION
    watch.save()

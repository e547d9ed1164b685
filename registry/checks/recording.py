"""Writes down finished checks: routine ones in bulk, and any other as one transition."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Case, F, Q, Value, When
from django.utils import timezone

from registry.checks import leasing, tally
from registry.checks.failures import count_failure, next_try
from registry.checks.leasing import Job, Report
from registry.checks.verdict import Verdict, judge, without_accepted
from registry.lifecycle import review, staging
from registry.lifecycle.readings import Sighting, keep_reading, prepare_reading
from registry.lifecycle.suspension import clear_unverified, suspend_for_drift
from registry.lifecycle.transition import Transition, transition
from registry.models import Cause, Outcome, State, StoredDescriptor, Version, Watch
from registry.models.evidence import ANSWERED_OUTCOMES
from registry.models.servers import PINNED_STATES
from registry.permissions import WORKER
from scanning.descriptor import Descriptor
from scanning.errors import UnpinnableError
from scanning.probe.records import Failure, ProbeResult
from scanning.probe.subscription import offers_notices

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
        and offers_notices(report.result.context) == report.job.offers_notices
    }
    if not digests:
        return list(reports)
    now, is_verified = timezone.now(), Q(outcome=Outcome.MATCHED, verified_at__isnull=False)
    with transaction.atomic():
        watches = Watch.objects.filter(pk__in=digests)
        settled = watches.select_for_update(skip_locked=True).values_list("pk", "settled_digest")
        routine = {pk for pk, digest in settled if digest == digests[pk]}
        Watch.objects.filter(pk__in=routine).update(
            checked_at=now,
            verified_at=Case(When(is_verified, then=Value(now)), default=F("verified_at")),
            due_at=Case(When(requested=True, then=F("due_at")), default=Value(leasing.next_due(now))),
            leased_until=None,
        )
    tally.add(checks=len(routine))
    return [report for report in reports if report.job.version_id not in routine]


def record(report: Report, running_since: datetime) -> None:
    """`running_since` is when this worker started: the registry may have been off before that."""
    job = report.job
    unlocked = Version.objects.with_details().get(pk=job.version_id)
    sighting, failure = _sighting(unlocked, report, report.result)
    reading = None
    if _judge(unlocked, report, failure).is_evidence:
        reading = prepare_reading(job.version_id, sighting)

    with transition(WORKER) as step:
        watch = Watch.objects.select_for_update().get(pk=job.version_id)
        version = step.load(job.version_id)
        version.watch = watch
        if _predates_decision(version, job, sighting) or _release_staged(step, version, sighting):
            leasing.release([version.pk])
            return
        verdict = _judge(version, report, failure)
        if verdict.is_evidence:
            reading = reading or prepare_reading(version.pk, sighting)
            if report.first_of_two:
                first, _ = _sighting(version, report, report.first_of_two)
                reading.unstable_against = StoredDescriptor.keep(first.descriptor)
            keep_reading(step, version, sighting, reading)
        if report.verdict is None:
            _act(step, version, verdict)

        if verdict.outcome in ANSWERED_OUTCOMES:
            watch.forget_failures()
        watch.outcome, watch.detail = verdict.outcome, verdict.detail
        if verdict.outcome not in ANSWERED_OUTCOMES and version.is_polled and version.state != State.STAGED:
            count_failure(step, version, job.started_at, running_since)
        _close_check(version, report, verdict, step.now)
    tally.add(checks=1, failures=verdict.outcome not in ANSWERED_OUTCOMES)


def _sighting(version: Version, report: Report, result: ProbeResult) -> tuple[Sighting, Failure | None]:
    """The result as it may be stored."""
    job = report.job
    failure = result.failure and Failure(result.failure.kind, job.secrets.mask(result.failure.detail))
    seen, problem = result.descriptor or _NOTHING, failure.detail if failure else ""
    try:
        sighting = Sighting.masked(
            seen, job.secrets, result.context, problem=problem, source=report.source, reporter=report.reporter
        )
    except UnpinnableError as error:
        problem = f"Its descriptor can't be pinned: {error}."
        return Sighting(_NOTHING, problem=problem, echoes_secret=True), Failure("unpinnable", problem)
    if seen.digest == version.approved_digest:  # that text was there before the secret, so it is no echo
        sighting = replace(sighting, descriptor=seen, echoes_secret=False)
    return sighting, failure


def _judge(version: Version, report: Report, failure: Failure | None) -> Verdict:
    """Judges the text as it was sent: masking must not make two texts look alike."""
    job, short_since = report.job, version.watch.short_since
    if report.verdict:
        return report.verdict
    seen = report.result.descriptor or _NOTHING
    is_deployed = failure is None and seen.digest == version.observed_digest
    if version.state == State.STAGED or (review.is_coming(version) and not is_deployed):
        # What is on its URL now is another version's business.
        if failure and failure.kind != "unpinnable":
            return Verdict(Outcome(failure.kind), failure.detail, is_evidence=False)
        return Verdict(Outcome.LISTED, "Its descriptor is not live yet.", is_evidence=False)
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


def _release_staged(step: Transition, version: Version, sighting: Sighting) -> bool:
    """The first check on a URL to see a staged digest swaps the versions, in one serial."""
    if not sighting.complete or sighting.echoes_secret or version.state not in (State.STAGED, *PINNED_STATES):
        return False
    staged = staging.staged_with(version, sighting.descriptor.digest)
    if staged is not None:
        keep_reading(step, staged, sighting, prepare_reading(staged.pk, sighting))  # from now on it is polled
        staging.release(step, staged)
    return staged is not None


def _act(step: Transition, version: Version, verdict: Verdict) -> None:
    if version.state not in PINNED_STATES:
        return
    if verdict.outcome == Outcome.MATCHED and version.has_cause(Cause.UNVERIFIED):
        clear_unverified(step, version)
    elif verdict.outcome == Outcome.DRIFTED:
        suspend_for_drift(step, version)


def _close_check(version: Version, report: Report, verdict: Verdict, now: datetime) -> None:
    """Notes the check's time and plans the next."""
    watch, result = version.watch, report.result
    watch.checked_at, watch.leased_until = now, None
    if verdict.outcome == Outcome.MATCHED and not version.is_uploaded:
        watch.verified_at = now
    if result.dialect and not result.failure:
        watch.transport, watch.protocol_version = result.dialect.transport, result.dialect.protocol_version
        watch.offers_notices = offers_notices(result.context)

    if verdict.is_short:
        watch.short_since = watch.short_since or now
    elif verdict.outcome in ANSWERED_OUTCOMES:  # a failure in between proves nothing
        watch.short_since = None
    watch.due_at = leasing.next_due(now) if version.is_polled else None
    if watch.requested:
        watch.due_at = now
    elif watch.short_since and verdict.is_short and not verdict.is_evidence:
        watch.due_at = watch.short_since + _short_list_grace()
    elif watch.due_at and result.failure and verdict.outcome not in ANSWERED_OUTCOMES:
        watch.due_at = next_try(version, result.failure, now)

    is_settled = not result.failure and verdict.is_evidence and version.is_polled and not watch.requested
    watch.settled_digest = (version.observed_digest or "") if is_settled else ""
    watch.save()

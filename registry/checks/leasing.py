"""The database says what is due, and workers lease it. A lease that runs out makes the check due again."""

import random
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, Self, TypeAlias

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Least
from django.utils import timezone

from registry.checks import posture
from registry.checks.hosts import host_of
from registry.checks.verdict import Verdict
from registry.encryption import UnreadableSecretError
from registry.models import Credential, EndpointKind, Ledger, Source, Watch
from scanning.jsonvalue import JsonObject
from scanning.probe.records import Dialect, Failure, ProbeResult, Remote
from scanning.remote import request_headers, request_url, unfilled_placeholders
from scanning.secrets import Secrets

# Longer than any check of a remote, and short enough to take up a dead worker's within a minute.
LEASE = timedelta(seconds=50)
_JITTER = 0.1
_NO_REMOTE = {"type": "stdio", "url": ""}
_RENEGOTIATE_SECONDS = 6 * 3_600


Lane: TypeAlias = Literal["remote", "install", "recheck"]  # each has its own room in a worker
_PACKAGE = Q(version__kind=EndpointKind.PACKAGE)
_UNREAD = Q(version__reading=None) | Q(version__pin=None)
_LANES: dict[Lane, Q] = {
    "remote": Q(version__kind=EndpointKind.REMOTE),
    "install": _PACKAGE & _UNREAD,
    "recheck": _PACKAGE & ~_UNREAD,
}
_COLUMNS = (
    "pk",
    "transport",
    "protocol_version",
    "settled_digest",
    "offers_notices",
    "posture",
    "version__kind",
    "version__endpoint",
    "version__endpoint_key",
    "version__decisions",
    "version__reading",
    "version__credential__key_id",
    "version__credential__ciphertext",
    *posture.CREDENTIAL_TIMES,
)


@dataclass(frozen=True)
class Job:
    version_id: int
    remote: Remote  # with no URL, for a package
    secrets: Secrets
    last_dialect: Dialect | None
    decisions: int  # Version.decisions when the check began
    settled_digest: str | None
    is_first: bool  # nothing has been read yet
    started_at: datetime
    obstacle: Failure | None = None  # why it can't be tried at all
    has_grant: bool = False  # the OAuth token is added when the check runs
    endpoint: JsonObject = field(default_factory=dict)
    unmeasured_credential: str | None = None  # its stamp, if auth posture is due
    host: str = ""
    offers_notices: bool = False  # at the last check


@dataclass(frozen=True)
class Report:
    job: Job
    result: ProbeResult
    first_of_two: ProbeResult | None = None  # an earlier read, moments before, that differed
    source: Source = Source.PROBE
    reporter: str = ""
    verdict: Verdict | None = None  # when it doesn't follow from a descriptor

    @classmethod
    def of_two_reads(cls, job: Job, first: ProbeResult, second: ProbeResult) -> Self:
        if first.failure or first.descriptor is None:
            return cls(job, first)
        if second.failure:
            differs = second.failure.kind == "unpinnable"
        else:
            differs = second.descriptor is not None and second.descriptor.digest != first.descriptor.digest
        return cls(job, second, first_of_two=first) if differs else cls(job, first)


def due_lanes() -> set[Lane]:
    """All that an idle tick costs. It takes no write lock."""
    due = _due(timezone.now())
    if not due.exists():
        return set()
    return {lane for lane, members in _LANES.items() if due.filter(members).exists()}


def _due(now: datetime) -> QuerySet[Watch]:
    return Watch.objects.filter(Q(leased_until=None) | Q(leased_until__lte=now), due_at__lte=now)


def claim(
    limit: int, lane: Lane | None = None, *, busy_hosts: Iterable[str] = (), running: Collection[int] = ()
) -> list[Job]:
    """`running` are the caller's own, which it would otherwise pile up when it falls a lease behind."""
    due = _due(timezone.now()).exclude(pk__in=running)
    if lane is not None:
        due = due.filter(_LANES[lane])
    for host in busy_hosts:
        due = due.exclude(version__endpoint_key__startswith=host)
    return _lease(due.order_by("-requested", "due_at"), limit)


def claim_these(version_ids: Collection[int]) -> list[Job]:
    """Those of them that are due, whatever has waited longer."""
    return _lease(_due(timezone.now()).filter(pk__in=version_ids), len(version_ids))


def _lease(due: QuerySet[Watch], limit: int) -> list[Job]:
    if limit <= 0:
        return []
    with transaction.atomic():
        rows = list(due.select_for_update(skip_locked=True, of=["self"]).values(*_COLUMNS)[:limit])
        now = timezone.now()
        Watch.objects.filter(pk__in=[row["pk"] for row in rows]).update(
            leased_until=now + LEASE, requested=False
        )
    return [_job(dict(row), now) for row in rows]


def jobs_of(version_ids: Collection[int]) -> list[Job]:
    """How to reach these versions. It leases nothing."""
    return [
        _job(dict(row), timezone.now()) for row in Watch.objects.filter(pk__in=version_ids).values(*_COLUMNS)
    ]


def bring_forward(version_ids: Collection[int]) -> None:
    """Makes their routine checks due now. If one is running, another follows it."""
    polled = Watch.objects.filter(pk__in=version_ids, due_at__isnull=False)
    with transaction.atomic():
        Ledger.lock()  # waiting for rows in another order than a transition takes them could deadlock
        polled.update(due_at=Least("due_at", Value(timezone.now())), requested=True)


def release(version_ids: Iterable[int]) -> None:
    """Gives back checks that were not finished. They are still due."""
    _update_unlocked(Watch.objects.filter(pk__in=list(version_ids)), leased_until=None)


def renew(version_ids: Iterable[int]) -> None:
    leased = Watch.objects.filter(pk__in=list(version_ids), leased_until__isnull=False)
    _update_unlocked(leased, leased_until=timezone.now() + LEASE)


def next_due(now: datetime, seconds: float | None = None) -> datetime:
    """A little early rather than late, so that the interval is a promise."""
    seconds = seconds or settings.PINLEDGER.check_interval
    return now + timedelta(seconds=seconds * random.uniform(1 - _JITTER, 1))


def adopt_interval() -> None:
    """Brings forward checks that were planned under a longer PINLEDGER_CHECK_INTERVAL."""
    latest = timezone.now() + timedelta(seconds=settings.PINLEDGER.check_interval)
    _update_unlocked(Watch.objects.filter(due_at__gt=latest), due_at=latest)


def _update_unlocked(watches: QuerySet[Watch], **values: datetime | None) -> None:
    """Waiting for rows that a transition holds, in another order than it takes them, could deadlock."""
    with transaction.atomic():
        free = watches.select_for_update(skip_locked=True).values("pk")
        Watch.objects.filter(pk__in=free).update(**values)


def _job(row: dict[str, Any], now: datetime) -> Job:
    endpoint = row["version__endpoint"] if row["version__kind"] == EndpointKind.REMOTE else _NO_REMOTE
    secrets, obstacle = Secrets(), None
    if key_id := row["version__credential__key_id"]:
        try:
            secrets = Credential.open(row["pk"], key_id, row["version__credential__ciphertext"])
        except UnreadableSecretError as error:
            obstacle = (
                f"Its credential can't be read. {error} Restore the key, or enter the credential again."
            )
    if not obstacle and (unfilled := unfilled_placeholders(endpoint, secrets)):
        obstacle = f"The URL's placeholder {{{unfilled[0]}}} has no value. Give it one as a credential."
    dialect = Dialect(row["transport"], row["protocol_version"]) if row["transport"] else None
    # Now and then start afresh, so that a server that adds a newer revision is read as new clients read it.
    renegotiate = random.random() < settings.PINLEDGER.check_interval / _RENEGOTIATE_SECONDS
    url, headers = request_url(endpoint, secrets), request_headers(endpoint, secrets)
    stamp = posture.credential_stamp(*(row[column] for column in posture.CREDENTIAL_TIMES))
    return Job(
        version_id=row["pk"],
        remote=Remote(url, headers, endpoint["type"], None if renegotiate else dialect),
        last_dialect=dialect,
        secrets=secrets,
        decisions=row["version__decisions"],
        settled_digest=row["settled_digest"] or None,
        is_first=row["version__reading"] is None,
        started_at=now,
        obstacle=Failure("needs_auth", obstacle) if obstacle else None,
        has_grant=row["version__oauth__changed_at"] is not None,
        endpoint=endpoint,
        unmeasured_credential=stamp if posture.is_due(row["posture"], stamp) else None,
        host=host_of(row["version__endpoint_key"]),
        offers_notices=row["offers_notices"],
    )

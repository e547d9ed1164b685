"""The database says what is due, and workers lease it. A lease that runs out makes the check due again."""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from registry.encryption import UnreadableSecretError
from registry.models import Credential, Watch
from scanning.probe.records import Dialect, Failure, ProbeResult, Remote
from scanning.remote import request_headers, request_url, unfilled_placeholders
from scanning.secrets import Secrets

LEASE = timedelta(
    seconds=50
)  # longer than any check, and short enough to take up a dead worker's in a minute
_JITTER = 0.1
_RENEGOTIATE_SECONDS = 6 * 3_600


@dataclass(frozen=True)
class Job:
    version_id: int
    remote: Remote
    secrets: Secrets
    last_dialect: Dialect | None
    decisions: int  # Version.decisions when the check began
    settled_digest: str | None
    is_first: bool  # nothing has been read yet
    started_at: datetime
    obstacle: Failure | None = None  # why it can't be tried at all


@dataclass(frozen=True)
class Report:
    job: Job
    result: ProbeResult
    first_of_two: ProbeResult | None = None  # an earlier read, moments before, that differed


def claim(limit: int) -> list[Job]:
    now = timezone.now()
    due = Watch.objects.filter(Q(leased_until=None) | Q(leased_until__lte=now), due_at__lte=now)
    if limit <= 0 or not due.exists():  # an idle tick takes no write lock
        return []
    with transaction.atomic():
        locked = due.select_for_update(skip_locked=True, of=["self"]).order_by("-requested", "due_at")
        rows = list(
            locked.values(
                "pk",
                "transport",
                "protocol_version",
                "settled_digest",
                "version__endpoint",
                "version__decisions",
                "version__reading",
                "version__credential__key_id",
                "version__credential__ciphertext",
            )[:limit]
        )
        Watch.objects.filter(pk__in=[row["pk"] for row in rows]).update(
            leased_until=now + LEASE, requested=False
        )
    return [_job(dict(row), now) for row in rows]


def release(version_ids: Iterable[int]) -> None:
    """Gives back checks that were not finished. They are still due."""
    _update_unlocked(Watch.objects.filter(pk__in=list(version_ids)), leased_until=None)


def next_due(now: datetime) -> datetime:
    """A little early rather than late, so that the interval is a promise."""
    return now + timedelta(seconds=settings.PINLEDGER.check_interval * random.uniform(1 - _JITTER, 1))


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
    endpoint, secrets, obstacle = row["version__endpoint"], Secrets(), None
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
    )

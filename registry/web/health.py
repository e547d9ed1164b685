"""Whether the registry can see. No page may look calm while it can't."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Min
from django.utils import timezone

from registry.models import Installation, Ledger, Watch

_WORKER_SILENCE = timedelta(minutes=1)
_LEAST_BACKLOG = timedelta(minutes=5)

# Why a registry that answers requests may still not be doing its job.
UNREADY = {
    "no_worker": (
        "No worker has run for a minute, so nothing is checked or sent. Run `pinledger serve` or, "
        "in a cluster, Redis, `pinledger beat` and `pinledger worker`. If they do run, read their logs."
    ),
    "late": "A check has been due for too long. Read the workers' logs, or add a worker.",
    "cut_off": "Nearly every server is out of reach. Look at the workers' network, DNS, proxy and firewall.",
    "restore_unconfirmed": (
        "A backup was restored, and no catalog is served until an admin confirms it: "
        "pinledger restore --confirm"
    ),
}


@dataclass(frozen=True)
class Sight:
    installation: Installation
    no_worker: bool
    next_due_at: datetime | None  # of all checks, running ones included
    late_since: datetime | None  # workers run, but a check has been due for too long

    @property
    def is_blind(self) -> bool:
        return bool(self.no_worker or self.late_since or self.installation.cut_off_since)


def sight() -> Sight:
    installation, now = Installation.get(), timezone.now()
    seen_at = installation.worker_seen_at
    oldest = Watch.objects.aggregate(due_at=Min("due_at"))["due_at"]
    patience = max(_LEAST_BACKLOG, timedelta(seconds=settings.PINLEDGER.check_interval))
    return Sight(
        installation,
        no_worker=seen_at is None or now - seen_at > _WORKER_SILENCE,
        next_due_at=oldest,
        late_since=oldest if oldest and now - oldest > patience else None,
    )


def unready_reasons(seen: Sight, ledger: Ledger) -> list[str]:
    """The keys of `UNREADY` that hold now."""
    signs = {
        "no_worker": seen.no_worker,
        "late": seen.late_since,
        "cut_off": seen.installation.cut_off_since,
        "restore_unconfirmed": ledger.restored_at,
    }
    return [reason for reason, sign in signs.items() if sign]

"""Whether the registry can see. No page may look calm while it can't."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Min
from django.utils import timezone

from registry.models import Installation, Watch

_WORKER_SILENCE = timedelta(minutes=1)
_LEAST_BACKLOG = timedelta(minutes=5)


@dataclass(frozen=True)
class Sight:
    installation: Installation
    no_worker: bool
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
        late_since=oldest if oldest and now - oldest > patience else None,
    )

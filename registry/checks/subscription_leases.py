"""Shares change subscriptions out among the running workers, highest risk first."""

import math
import time
import uuid
from collections.abc import Collection, Hashable
from datetime import timedelta

from django.db import transaction
from django.db.models import Case, Count, Value, When
from django.utils import timezone

from registry.checks import posture
from registry.models import EndpointKind, Ledger, Listener, RiskTier, State, Subscription, Watch

MOST_PER_WORKER = 2_000
LEASE = timedelta(seconds=20)
_RENEW_SECONDS = 5
_LOOK_AGAIN_SECONDS = 60  # for what records no event, such as a server that begins to offer notices
_RETRY_REFUSED = timedelta(hours=1)
_RISK = Case(
    *(When(version__approval__risk_tier=tier, then=Value(rank)) for rank, tier in enumerate(RiskTier.values))
)


class Share:
    """One worker's part."""

    def __init__(self) -> None:
        self._id = uuid.uuid4()
        self._renew_at = self._look_again_at = 0.0
        self._last_seen: Hashable = None

    def revise(self) -> dict[int, Hashable] | None:
        """The versions to listen to, each with a mark that changes with its credential. None: as before."""
        if time.monotonic() >= self._renew_at:
            self._renew()
        held = dict(Listener.objects.annotate(held=Count("subscriptions")).values_list("pk", "held"))
        seen = Ledger.objects.values_list("event_count", flat=True).first(), frozenset(held.items())
        if seen == self._last_seen and time.monotonic() < self._look_again_at:
            return None
        if self._id not in held:  # it was taken for dead
            self._renew()
        share = self._settle(len(held.keys() | {self._id}))
        self._last_seen, self._look_again_at = seen, time.monotonic() + _LOOK_AGAIN_SECONDS
        return share

    def pass_over(self, version_ids: Collection[int]) -> None:
        """These declare notices but give no stream, so others take their places for a while."""
        with transaction.atomic():
            Ledger.lock()  # a transition may take the same rows in another order
            Watch.objects.filter(pk__in=version_ids).update(listen_after=timezone.now() + _RETRY_REFUSED)
        self._look_again_at = 0

    def give_up(self) -> None:
        Listener.objects.filter(pk=self._id).delete()

    def _renew(self) -> None:
        now = timezone.now()
        if not Listener.objects.filter(pk=self._id).update(leased_until=now + LEASE):
            Listener.objects.create(pk=self._id, leased_until=now + LEASE)
        Listener.objects.filter(leased_until__lt=now).delete()
        self._renew_at = time.monotonic() + _RENEW_SECONDS

    def _settle(self, workers: int) -> dict[int, Hashable]:
        """Lets go of what is unwanted or over an even share, and takes what nobody holds."""
        wanted = _wanted(workers * MOST_PER_WORKER)
        fair = math.ceil(len(wanted) / workers)
        holders = dict(Subscription.objects.values_list("version", "listener"))
        keep = [pk for pk in wanted if holders.get(pk) == self._id][:fair]
        take = [pk for pk in wanted if pk not in holders][: fair - len(keep)]
        mine = Subscription.objects.filter(listener=self._id)
        if surplus := {pk for pk, holder in holders.items() if holder == self._id} - set(keep):
            mine.filter(pk__in=surplus).delete()
        if take:
            claims = [Subscription(version_id=pk, listener_id=self._id) for pk in take]
            Subscription.objects.bulk_create(claims, ignore_conflicts=True)  # another worker may be quicker
            keep = list(mine.values_list("pk", flat=True))
        return {pk: wanted[pk] for pk in keep}


def _wanted(most: int) -> dict[int, Hashable]:
    offering = Watch.objects.filter(
        offers_notices=True,
        due_at__isnull=False,
        version__state=State.APPROVED,
        version__kind=EndpointKind.REMOTE,
    ).exclude(listen_after__gt=timezone.now())
    rows = offering.order_by(_RISK.desc(), "pk").values_list("pk", *posture.CREDENTIAL_TIMES)[:most]
    return {row[0]: row[1:] for row in rows}

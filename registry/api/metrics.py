"""Prometheus metrics, read from the database at each scrape, so that every web process gives the same.

No label holds a name that a person or a server chose, and every series is there even when it is zero.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime

from django.conf import settings
from django.db.models import Count, Min, Q, Sum
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from registry.catalog import consumers
from registry.catalog.publishing import LIFETIME
from registry.models import DailyCount, Delivery, Ledger, Listener, Outcome, State, Version, Watch
from registry.web.health import UNREADY, Sight, sight, unready_reasons
from registry.web.queue import waiting_versions

MEDIA_TYPE = CONTENT_TYPE_PLAIN_0_0_4


def exposition() -> bytes:
    return generate_latest(_Everything())


class _Everything(Collector):
    def collect(self) -> Iterator[Metric]:
        seen, ledger = sight(), Ledger.get()
        yield from _readiness(seen, ledger)
        yield from _workers()
        yield from _checks(seen)
        yield from _totals()
        yield from _versions()
        yield from _outbox()
        yield from _catalog(ledger)


def _readiness(seen: Sight, ledger: Ledger) -> Iterator[Metric]:
    reasons, seen_at = unready_reasons(seen, ledger), seen.installation.worker_seen_at
    flags = {reason: reason in reasons for reason in UNREADY}
    yield _gauges("unready", "1 for each reason why /readyz fails.", "reason", flags)
    yield _gauge(
        "worker_last_seen_timestamp_seconds",
        "When any worker last did its upkeep, or 0.",
        seen_at.timestamp() if seen_at else 0,
    )


def _workers() -> Iterator[Metric]:
    alive = Listener.objects.filter(leased_until__gt=timezone.now()).aggregate(
        workers=Count("pk", distinct=True), held=Count("subscriptions")
    )
    yield _gauge("workers", "Workers whose lease is current.", alive["workers"])
    yield _gauge("subscriptions", "Change subscriptions that those workers have leased.", alive["held"])


def _checks(seen: Sight) -> Iterator[Metric]:
    now = timezone.now()
    running = Q(leased_until__gt=now)
    queued = Q(due_at__lte=now) & ~running
    found = Watch.objects.filter(due_at__isnull=False).aggregate(
        running=Count("pk", filter=running),
        queued=Count("pk", filter=queued),
        queued_since=Min("due_at", filter=queued),
        failing_since=Min("failing_since"),
        **{outcome: Count("pk", filter=Q(outcome=outcome)) for outcome in Outcome.values},
    )
    outcomes = {outcome: found[outcome] for outcome in Outcome.values}
    yield _gauges("last_checks", "Polled versions, by their last check's outcome.", "outcome", outcomes)
    yield _gauge("checks_running", "Checks that a worker has leased.", found["running"])
    yield _gauge("checks_queued", "Checks that are due, and that no worker has leased.", found["queued"])
    yield _gauge("check_queue_age_seconds", "The oldest queued check's wait.", _age(found["queued_since"]))
    yield _gauge("check_lag_seconds", "How overdue the oldest unfinished check is.", _age(seen.next_due_at))
    yield _gauge("check_failing_age_seconds", "The longest run of failures.", _age(found["failing_since"]))
    yield _gauge("check_interval_seconds", "PINLEDGER_CHECK_INTERVAL.", settings.PINLEDGER.check_interval)


def _totals() -> Iterator[Metric]:
    counters = {
        "checks": ("checks", "Checks finished."),
        "failures": ("check_failures", "Checks that read no whole descriptor."),
        "drifts": ("drift_suspensions", "Suspensions for drift."),
    }
    totals = DailyCount.objects.aggregate(**{column: Sum(column, default=0) for column in counters})
    for column, (name, meaning) in counters.items():
        yield CounterMetricFamily(f"pinledger_{name}", meaning, totals[column])


def _versions() -> Iterator[Metric]:
    counts = dict.fromkeys(State.values, 0) | dict(Version.objects.values_list("state").annotate(Count("pk")))
    yield _gauges("versions", "Versions, by state.", "state", counts)
    queue = waiting_versions().aggregate(count=Count("pk"), since=Min("waiting_since"))
    yield _gauge("reviews_queued", "Versions in the review queue.", queue["count"])
    yield _gauge("review_queue_age_seconds", "The longest wait in the review queue.", _age(queue["since"]))


def _outbox() -> Iterator[Metric]:
    counts: dict[str, float] = dict.fromkeys(Delivery.Channel.values, 0)
    ages = counts.copy()
    owed = Delivery.objects.filter(due_at__isnull=False).values_list("channel")
    for channel, count, since in owed.annotate(Count("pk"), Min("created_at")):
        counts[channel], ages[channel] = count, _age(since)
    yield _gauges("outbox_messages", "Messages that are still owed.", "channel", counts)
    yield _gauges("outbox_age_seconds", "The age of the oldest message still owed.", "channel", ages)


def _catalog(ledger: Ledger) -> Iterator[Metric]:
    yield _gauge("catalog_serial", "The current serial.", ledger.serial)
    expiry = (ledger.issued_at + LIFETIME).timestamp()
    yield _gauge("catalog_expiry_timestamp_seconds", "When the current catalog expires.", expiry)
    kinds = {
        "gateway": Count("pk", filter=Q(is_link=False, pulled_at__isnull=False)),
        "link": Count("pk", filter=Q(is_link=True, pulled_at__isnull=False)),
        "unused": Count("pk", filter=Q(pulled_at=None)),
    }
    yield _gauges("consumers", "Gateway tokens in force.", "kind", consumers.gateways().aggregate(**kinds))
    behind = consumers.gateways_behind().aggregate(**kinds)
    yield _gauges("consumers_behind", "Those that haven't pulled their last change.", "kind", behind)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"pinledger_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"pinledger_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _age(since: datetime | None) -> float:
    return max(0.0, (timezone.now() - since).total_seconds()) if since else 0.0

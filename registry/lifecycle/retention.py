"""Bounds the texts kept between two approvals, so that an ever-changing server can't fill the disk."""

from contextlib import suppress
from itertools import accumulate

from django.db.models import ProtectedError
from django.db.models.functions import Length

from registry.lifecycle.transition import Transition
from registry.models import Event, Reading, Source, StoredDescriptor, Version
from scanning.limits import MIB

MOST_TEXTS = 20
_MOST_BYTES = 16 * MIB


def make_room(step: Transition, version: Version, newest: Reading) -> bool:
    """Call when a new reading has been saved. Returns whether it is worth a line in the audit log.

    Beyond the allowance, each source keeps only its newest text and the one that lint likes least.
    """
    recent = version.readings.filter(
        source=newest.source, first_seen_at__gte=version.under_review_since, descriptor__approvals=None
    )
    if newest.source == Source.GATEWAY:  # or one consumer could push out another's report
        recent = recent.filter(reporter=newest.reporter)
    rows = list(recent.order_by("pk").values_list("pk", "blocks", "warnings", Length("descriptor__body")))
    allowed = sum(total <= _MOST_BYTES for total in accumulate(row[3] for row in rows[:MOST_TEXTS]))
    beyond = {pk: (blocks, warnings) for pk, blocks, warnings, _ in rows[allowed:]}
    if newest.pk not in beyond:
        return True
    worst = max(beyond, key=lambda pk: (beyond[pk], pk))
    if dropped := beyond.keys() - {worst, newest.pk, version.reading_id}:
        _drop(dropped)
        _count(step, version, len(dropped))
    return not version.dropped_texts


def has_room_for_findings(version: Version) -> bool:
    """Resources are linted and not pinned, so a served version can show new findings on every read."""
    if version.review_opened_at is None:
        return True
    events = Event.objects.filter(server=version.server.name, version=version.label, action="review_opened")
    return events.filter(at__gte=version.review_opened_at).count() < MOST_TEXTS


def _drop(reading_ids: set[int]) -> None:
    readings = Reading.objects.filter(pk__in=reading_ids)
    digests = {digest for pair in readings.values_list("descriptor", "unstable_against") for digest in pair}
    readings.delete()
    for descriptor in StoredDescriptor.objects.filter(pk__in=digests - {None}).only("pk"):
        with suppress(ProtectedError):  # another version has shown it too
            descriptor.delete()


def _count(step: Transition, version: Version, dropped: int) -> None:
    if not version.dropped_texts:
        step.record("texts_dropped", version, kept=MOST_TEXTS)
    version.dropped_count, version.dropped_at = version.dropped_texts + dropped, step.now
    version.save(update_fields=["dropped_count", "dropped_at"])

"""Keeps what was seen of a version, masked and linted."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from registry.lifecycle import across, retention, review
from registry.lifecycle.patterns import current_patterns
from registry.lifecycle.transition import Transition, transition
from registry.models import Reading, Source, State, StoredDescriptor, Version
from registry.models.servers import PINNED_STATES, POLLED_STATES
from registry.notifications.notices import notify
from registry.permissions import WORKER
from scanning import lint as linter
from scanning.descriptor import Descriptor
from scanning.files import UNPINNED_KEYS
from scanning.jsonvalue import JsonObject
from scanning.secrets import Secrets
from scanning.summary import summarize

logger = logging.getLogger(__name__)

_RELINT_BATCH = 500  # taken at random, so that workers share them and one that fails holds up no other


@dataclass(frozen=True)
class Sighting:
    """A descriptor on its way to becoming a reading. It holds no stored secret."""

    descriptor: Descriptor
    context: JsonObject = field(default_factory=dict)
    problem: str = ""  # why it is not complete
    echoes_secret: bool = False
    source: Source = Source.PROBE
    reporter: str = ""

    @classmethod
    def masked(
        cls,
        descriptor: Descriptor,
        secrets: Secrets,
        context: JsonObject,
        *,
        problem: str = "",
        source: Source = Source.PROBE,
        reporter: str = "",
    ) -> Self:
        """Raises UnpinnableError if masking takes the descriptor over a limit."""
        document = descriptor.to_json()
        masked = secrets.mask(document)
        echoes = masked != document
        descriptor = Descriptor.from_json(masked) if echoes else descriptor
        return cls(descriptor, secrets.mask(context), secrets.mask(problem), echoes, source, reporter)

    @property
    def complete(self) -> bool:
        return not self.problem


def prepare_reading(version_id: int | None, sighting: Sighting) -> Reading:
    """Stores and lints before any lock is taken. Text is linted once by one set of rules."""
    reading = _same_reading(version_id, sighting) or Reading(
        descriptor=StoredDescriptor.keep(sighting.descriptor),
        source=sighting.source,
        complete=sighting.complete,
        echoes_secret=sighting.echoes_secret,
        context=sighting.context,
    )
    reading.problem, reading.reporter = sighting.problem, sighting.reporter
    if "resources" in sighting.context and sighting.context != reading.context:
        reading.context, reading.rules_version = sighting.context, ""
    patterns = current_patterns()
    if reading.rules_version != linter.rules_version(patterns):
        _lint(reading, patterns)
    return reading


def lint_again(seconds: float) -> None:
    """Brings latest readings up to the present rules, for about this long. The next call carries on."""
    patterns, deadline = current_patterns(), time.monotonic() + seconds
    outdated = Version.objects.filter(state__in=POLLED_STATES, reading__isnull=False).exclude(
        reading__rules_version=linter.rules_version(patterns)
    )
    for version_id, reading_id in outdated.order_by("?").values_list("pk", "reading")[:_RELINT_BATCH]:
        reading = Reading.objects.get(pk=reading_id)
        _lint(reading, patterns)
        with transition(WORKER) as step:
            version = step.load(version_id)
            if version.reading and (version.reading.pk, version.reading.context) == (
                reading.pk,
                reading.context,
            ):
                _review_new_findings(step, version, version.reading, reading)
                reading.save(update_fields=["findings", "blocks", "warnings", "rules_version"])
                if version.state in PINNED_STATES:
                    across.index(version)
        if time.monotonic() > deadline:
            return


def _lint(reading: Reading, patterns: list[linter.Pattern]) -> None:
    """Sets its findings, without saving."""
    try:
        found = [finding.to_json() for finding in linter.lint(linted_document(reading), patterns)]
    except Exception:  # text that breaks the linter must not stop its drift being recorded
        logger.exception("Linting %s failed.", reading.descriptor_id)
        message = "Lint failed on this text, so nothing in it is marked. Read it all, and report the log."
        found = [review.reading_finding("lint-failed", "block", message, about=reading.descriptor_id)]
    reading.findings = found
    levels = Counter(
        level for _, level in {(finding["id"], finding["level"]) for finding in reading.findings}
    )
    reading.blocks, reading.warnings = levels["block"], levels["warn"]
    reading.rules_version = linter.rules_version(patterns)


def linted_document(reading: Reading) -> JsonObject:
    """The document that the paths of a reading's findings refer to."""
    unpinned = {key: reading.context[key] for key in UNPINNED_KEYS if reading.context.get(key)}
    return reading.descriptor.parsed.to_json() | unpinned


def keep_reading(step: Transition, version: Version, sighting: Sighting, reading: Reading) -> None:
    """Saves a prepared reading. Unless a consumer reported it, it becomes the version's latest."""
    earlier = _same_reading(version.pk, sighting)  # another worker may have saved it meanwhile
    if earlier is None:
        reading.first_seen_at, reading.decisions_before = step.now, version.decisions
    else:
        reading.pk, reading.first_seen_at = earlier.pk, earlier.first_seen_at
        reading.decisions_before, reading.last_seen_at = earlier.decisions_before, earlier.last_seen_at
        _review_new_findings(step, version, earlier, reading)
    if earlier is None or version.reading_id != earlier.pk:
        reading.last_seen_at = step.now
    reading.version = version
    if earlier is None:  # making room, here or for another version, may have dropped it meanwhile
        reading.pk, reading.descriptor = None, StoredDescriptor.keep(sighting.descriptor)
    reading.save()
    if reading.source != Source.GATEWAY:
        _make_latest(step, version, reading)
    if earlier is None and retention.make_room(step, version, reading):
        step.record(
            "read", version, digest=reading.descriptor_id, source=reading.source, complete=reading.complete
        )


def _make_latest(step: Transition, version: Version, reading: Reading) -> None:
    if version.reading is not None and version.reading.source != reading.source:
        step.republish(version)
    if version.reading_id != reading.pk:
        previous = review.previous_approval(version)
        changes = review.changes(version, reading, previous.descriptor) if previous else None
        version.summary = summarize(changes) if changes else ""
    version.reading = reading
    version.save(update_fields=["reading", "summary"])


def _same_reading(version_id: int | None, sighting: Sighting) -> Reading | None:
    return Reading.objects.filter(
        version=version_id,
        descriptor_id=sighting.descriptor.digest,
        source=sighting.source,
        complete=sighting.complete,
        echoes_secret=sighting.echoes_secret,
    ).first()


def _review_new_findings(step: Transition, version: Version, before: Reading, after: Reading) -> None:
    """A new finding on approved text opens a review, and suspends nothing."""
    if version.state != State.APPROVED or after.descriptor_id != version.approved_digest:
        return
    seen = {(finding["id"], finding["level"]) for finding in before.findings}
    waived = set(version.waivers.values_list("finding_id", flat=True))
    new = [
        finding
        for finding in after.findings
        if finding["level"] != "info"
        and (finding["id"], finding["level"]) not in seen
        and finding["id"] not in waived
    ]
    if not new or not retention.has_room_for_findings(version):
        return
    reason = f"Lint has {len(new)} new finding{'s' * (len(new) > 1)} on its approved text."
    blocks = any(finding["level"] == "block" for finding in new)
    open_review(
        step, version, reason, {"findings": sorted({finding["id"] for finding in new})}, urgent=blocks
    )


def open_review(step: Transition, version: Version, reason: str, detail: JsonObject, *, urgent: bool) -> None:
    """Asks for another look at a version that stays served. `reason` is mailed, so it quotes nothing."""
    version.review_opened_at, version.review_reason = version.review_opened_at or step.now, reason
    version.save(update_fields=["review_opened_at", "review_reason"])
    event = step.record("review_opened", version, reason=reason, **detail)
    if urgent:
        notify(event, "review_opened", version, reason=reason)

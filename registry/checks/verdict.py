"""What a probe's result means for a version. Touches neither the database nor the network."""

from dataclasses import dataclass

from registry.models import Outcome
from scanning.descriptor import Descriptor
from scanning.probe.records import Failure


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    detail: str = ""
    is_evidence: bool = True  # it becomes the version's latest reading
    is_short: bool = False  # the lists only lost items


def judge(
    seen: Descriptor,
    failure: Failure | None,
    *,
    approved: Descriptor | None,
    latest: Descriptor | None,
    short_is_drift: bool,
) -> Verdict:
    """`seen` is everything that was read, which after a failure may be nothing."""
    if failure is not None:
        return _judge_failure(seen, failure, approved, latest)
    if approved is None:
        return Verdict(Outcome.LISTED)
    if seen.digest == approved.digest:
        return Verdict(Outcome.MATCHED)
    if seen.adds_to(approved):
        return Verdict(Outcome.DRIFTED, "It lists text that was not approved.")
    if short_is_drift:
        return Verdict(Outcome.DRIFTED, "It no longer lists all that was approved.", is_short=True)
    detail = (
        "It lists less than was approved. Servers do that while they start, so it will be read again shortly."
    )
    return Verdict(Outcome.INCOMPLETE, detail, is_evidence=False, is_short=True)


def without_accepted(seen: Descriptor, approved: Descriptor, accepted: Descriptor) -> Descriptor:
    """Items that a reviewer accepted from a consumer's report are neither expected nor drift."""
    items = [item for item in seen.items if (item.kind, item.hash) not in accepted.pins]
    is_accepted = ("instructions", seen.instructions_hash) in accepted.pins
    return Descriptor.of(approved.instructions if is_accepted else seen.instructions, items)


def _judge_failure(
    seen: Descriptor, failure: Failure, approved: Descriptor | None, latest: Descriptor | None
) -> Verdict:
    if failure.kind == "unpinnable":
        return Verdict(Outcome.INCOMPLETE if approved is None else Outcome.DRIFTED, failure.detail)
    # A partial reading must not displace a fuller one that already holds all of it.
    is_news = bool(seen.pins) if latest is None else seen.adds_to(latest, count_repeats=False)
    if approved is None:
        return Verdict(Outcome(failure.kind), failure.detail, is_evidence=is_news)
    if seen.adds_to(approved, count_repeats=False):
        detail = f"It listed text that was not approved, and then failed. {failure.detail}"
        return Verdict(Outcome.DRIFTED, detail, is_evidence=is_news)
    return Verdict(Outcome(failure.kind), failure.detail, is_evidence=False)

"""A failed check is neither drift nor health. Enough of them is `unverified`, unless the fault is ours."""

import math
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Q

from registry.checks import leasing
from registry.lifecycle.suspension import add_cause
from registry.lifecycle.transition import Transition
from registry.models import Cause, Installation, Outcome, State, Version, Watch
from registry.models.servers import PINNED_STATES
from registry.notifications.notices import notify
from scanning.probe.records import Failure

_WARN_AFTER_SECONDS = 3_600
_BACK_OFF_DIVISOR = 4  # the wait is this part of the time for which checks have failed
_MOST_INTERVALS = 4
_LONGEST_PAUSE_SECONDS = 3_600  # that an approved server can ask for: it delays the check that would catch it
_SCHEDULING_SLACK_SECONDS = 2
_CUT_OFF_MIN_HOSTS = 5
_CUT_OFF_SHARE = 0.8
_REACH_MAX_AGE_SECONDS = 10


def count_failure(step: Transition, version: Version, started_at: datetime, running_since: datetime) -> None:
    """Call with the watch holding this check's outcome and the previous check's time."""
    watch, config = version.watch, settings.PINLEDGER
    watch.save(update_fields=["outcome"])
    if watch.failing_since is None or watch.checked_at is None:
        watch.failing_since = step.now
        return
    # Only the planned wait and the check itself count. If it ran late, the registry was off.
    backed_off = min(((watch.due_at or step.now) - watch.checked_at).total_seconds(), _LONGEST_PAUSE_SECONDS)
    wait = max(config.check_interval, backed_off)
    planned = wait + _SCHEDULING_SLACK_SECONDS + (step.now - started_at).total_seconds()
    elapsed = (step.now - max(watch.checked_at, running_since)).total_seconds()
    total = watch.failed_seconds + max(0, min(elapsed, planned))

    must_suspend = total >= config.max_unverified and version.state in PINNED_STATES
    must_suspend &= not version.has_cause(Cause.UNVERIFIED)
    must_warn = total >= _WARN_AFTER_SECONDS and not watch.owners_warned
    if is_cut_off(step, measure=must_suspend or must_warn):
        return
    watch.failed_seconds = total
    if must_suspend:
        watch.owners_warned = True
        add_cause(step, version, Cause.UNVERIFIED, f"Checks keep failing. The last was {watch.outcome}.")
    elif must_warn:
        watch.owners_warned = True
        event = step.record("checks_failing", version, outcome=str(watch.outcome))
        hours_left = math.ceil((config.max_unverified - total) / 3_600)
        notify(event, "failing", version, outcome=watch.outcome, hours_left=hours_left)


def next_try(version: Version, failure: Failure, now: datetime) -> datetime:
    """Backs off, and honours Retry-After. Neither puts off the warning to owners, or a suspension."""
    watch, config = version.watch, settings.PINLEDGER
    wait = config.check_interval
    if failure.kind == "unreachable":
        wait = min(max(wait, watch.failed_seconds / _BACK_OFF_DIVISOR), _MOST_INTERVALS * wait)
    due_at = max(leasing.next_due(now, wait), now + timedelta(seconds=failure.retry_after or 0))
    if version.approval is None:
        return due_at
    deadlines = [limit - watch.failed_seconds for limit in (_WARN_AFTER_SECONDS, config.max_unverified)]
    longest = min([_LONGEST_PAUSE_SECONDS, *(seconds for seconds in deadlines if seconds > 0)])
    return min(due_at, now + timedelta(seconds=max(longest, config.check_interval)))


def is_cut_off(step: Transition, *, measure: bool) -> bool:
    """Whether nearly all hosts are out of reach. Admins get one alarm each time that begins."""
    installation = Installation.get()
    max_age = timedelta(seconds=min(_REACH_MAX_AGE_SECONDS, settings.PINLEDGER.check_interval / 2))
    if not measure and installation.reach_measured_at and step.now - installation.reach_measured_at < max_age:
        return installation.cut_off_since is not None

    counts = Watch.objects.filter(version__state=State.APPROVED, due_at__isnull=False).aggregate(
        hosts=Count("host", distinct=True),
        reached=Count("host", distinct=True, filter=~Q(outcome=Outcome.UNREACHABLE)),
    )
    hosts, failing = counts["hosts"], counts["hosts"] - counts["reached"]
    cut_off = bool(hosts >= _CUT_OFF_MIN_HOSTS and failing >= _CUT_OFF_SHARE * hosts)
    if cut_off and installation.cut_off_since is None:
        notify(step.record("cut_off", hosts=hosts, failing=failing), "cut_off", hosts=hosts, failing=failing)
    elif not cut_off and installation.cut_off_since is not None:
        step.record("reconnected", hosts=hosts, failing=failing)
    installation.cut_off_since = (installation.cut_off_since or step.now) if cut_off else None
    installation.reach_measured_at = step.now
    installation.save(update_fields=["cut_off_since", "reach_measured_at"])
    return cut_off

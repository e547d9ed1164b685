"""Celery's tasks. A message is only a nudge to look at the database, so losing one loses nothing.

Import it after `django.setup()`.
"""

import logging
import threading

from celery import signals
from django.contrib.sessions.backends.db import SessionStore
from django.db import OperationalError, close_old_connections

from registry.broker import app
from registry.checks import leasing, upkeep
from registry.checks.runner import BATCH_SIZE, Runner
from registry.notifications import outbox

logger = logging.getLogger(__name__)

_runner: Runner | None = None
_claiming = threading.Lock()
_delivering = threading.Lock()


def start_working() -> None:
    """Call once, before this process takes its first task."""
    global _runner
    _runner = Runner()
    leasing.adopt_interval()
    close_old_connections()
    keep_up.delay()
    tick.delay()


def stop_working() -> None:
    """Gives back unfinished checks, and waits for mail that is on its way."""
    global _runner
    with _claiming:
        runner, _runner = _runner, None
    if runner is not None:
        runner.stop()
    _delivering.acquire()


@app.task
def tick() -> None:
    with _claiming:
        started = _runner.start_due() if _runner else 0
    if started == BATCH_SIZE:
        tick.delay()  # more is due, and any worker may take it
    if outbox.due_deliveries().exists():
        deliver.delay()


@app.task
def deliver() -> None:
    outbox.start_webhooks()
    # One mail sender to a worker, so that a hung mail server can't take every thread from the checks.
    if _delivering.acquire(blocking=False):
        try:
            outbox.deliver_due()
        finally:
            _delivering.release()


@app.task
def keep_up() -> None:
    upkeep.run_upkeep()


@app.task
def clear_sessions() -> None:
    SessionStore.clear_expired()


@signals.task_failure.connect
def _note_outage(exception: BaseException, **_: object) -> None:
    if isinstance(exception, OperationalError):
        logger.warning("Work is waiting for the database: %s", " ".join(str(exception).split()))


@signals.task_postrun.connect
def _return_connection(**_: object) -> None:
    close_old_connections()

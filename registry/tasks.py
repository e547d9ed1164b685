"""The Celery app. A message is only a nudge to look at the database, so losing one loses nothing.

Import it after `django.setup()`.
"""

import threading

from celery import Celery, signals
from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.db import close_old_connections

from registry.checks import leasing, upkeep
from registry.checks.runner import BATCH_SIZE, Runner
from registry.notifications import outbox

_TICK_SECONDS = 1

# Celery's Django fixup would reconnect to the database for every task.
app = Celery("pinledger", fixups=[])
app.conf.update(
    broker_url=settings.PINLEDGER.redis_url or "memory://",
    broker_transport_options={} if settings.PINLEDGER.redis_url else {"polling_interval": 0.1},
    broker_connection_max_retries=None,
    task_default_queue="pinledger",
    task_ignore_result=True,
    worker_pool="threads",
    worker_concurrency=4,
    worker_prefetch_multiplier=1 if settings.PINLEDGER.redis_url else 0,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        name: {"task": f"registry.tasks.{name}", "schedule": seconds, "options": {"expires": 5 * seconds}}
        for name, seconds in {
            "tick": _TICK_SECONDS,
            "keep_up": upkeep.UPKEEP_SECONDS,
            "clear_sessions": 3_600,
        }.items()
    },
)

_runner: Runner | None = None
_delivering = threading.Lock()


@app.task
def tick() -> None:
    if _runner is not None and _runner.start_due() == BATCH_SIZE:
        tick.delay()  # more is due, and any worker may take it
    if not _delivering.locked() and outbox.due_deliveries().exists():
        deliver.delay()


@app.task
def deliver() -> None:
    # One sender to a worker, so that a hung mail server can't take every thread from the checks.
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


@signals.worker_ready.connect
def _start_runner(**_: object) -> None:
    global _runner
    _runner = Runner()
    leasing.adopt_interval()
    close_old_connections()
    keep_up.delay()
    tick.delay()


@signals.worker_shutdown.connect
def _stop_runner(**_: object) -> None:
    global _runner
    runner, _runner = _runner, None
    if runner is not None:
        runner.stop()


@signals.task_postrun.connect
def _return_connection(**_: object) -> None:
    close_old_connections()

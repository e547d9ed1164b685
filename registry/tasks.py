"""The Celery app. A message is only a nudge to look at the database, so losing one loses nothing.

Import it after `django.setup()`.
"""

import logging
import ssl
import threading

from celery import Celery, signals
from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.db import OperationalError, close_old_connections

from registry.checks import leasing, upkeep
from registry.checks.runner import BATCH_SIZE, Runner
from registry.notifications import outbox

logger = logging.getLogger(__name__)

_TICK_SECONDS = 1
_REDIS_URL = settings.PINLEDGER.redis_url or ""
_REDIS_OPTIONS = {"socket_connect_timeout": 5, "socket_timeout": 10, "socket_keepalive": True}

# Celery's Django fixup would reconnect to the database for every task.
app = Celery("pinledger", fixups=[])
app.set_default()
app.conf.update(
    broker_url=_REDIS_URL or "memory://localhost",
    broker_transport_options=_REDIS_OPTIONS if _REDIS_URL else {"polling_interval": 0.1},
    broker_use_ssl={"ssl_cert_reqs": ssl.CERT_REQUIRED} if _REDIS_URL.startswith("rediss:") else None,
    broker_connection_max_retries=None,
    broker_channel_error_retry=True,
    task_default_queue="pinledger",
    task_ignore_result=True,
    task_annotations={"*": {"throws": (OperationalError,)}},  # logged in one line, below
    worker_pool="threads",
    worker_concurrency=4,
    worker_prefetch_multiplier=0,
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=True,
    beat_scheduler="celery.beat:Scheduler",
    # Messages never expire: that would compare the clocks of two hosts, and a late nudge does no harm.
    beat_schedule={
        name: {"task": f"registry.tasks.{name}", "schedule": seconds}
        for name, seconds in {
            "tick": _TICK_SECONDS,
            "keep_up": upkeep.UPKEEP_SECONDS,
            "clear_sessions": 3_600,
        }.items()
    },
)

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

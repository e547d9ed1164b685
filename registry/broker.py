"""The Celery app and its schedule: all that a scheduler loads. Import it after `django.setup()`."""

import ssl

from celery import Celery
from django.conf import settings
from django.db import OperationalError

from registry.checks import UPKEEP_SECONDS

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
    task_annotations={"*": {"throws": (OperationalError,)}},  # `tasks` logs it in one line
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
            "keep_up": UPKEEP_SECONDS,
            "clear_sessions": 3_600,
        }.items()
    },
)

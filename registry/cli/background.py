"""Celery's worker and scheduler, as threads of this process."""

import os
import threading
from pathlib import Path
from urllib.parse import unquote, urlsplit

from django.conf import settings

from registry.cli import BadInput
from registry.cli.startup import one_line
from registry.cli.supervision import Supervisor

_loading = threading.Lock()  # kombu's modules import each other, which fails if two threads begin at once

# Celery lets these override its configuration, and they belong to some other application.
for _name in [name for name in os.environ if name.startswith("CELERY_")]:
    del os.environ[_name]


def require_redis(command: str) -> None:
    if not settings.PINLEDGER.redis_url:
        raise BadInput(
            f"`pinledger {command}` needs PINLEDGER_REDIS_URL, to reach the other processes. "
            "Without Redis, `pinledger serve` runs every part."
        )


def check_broker() -> None:
    if not (url := settings.PINLEDGER.redis_url):
        return
    from registry.broker import app

    try:
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except Exception as error:  # kombu passes on whatever the URL's options make redis-py raise
        cause = one_line(error, unquote(urlsplit(url).password or ""))
        raise BadInput(f"The Redis in PINLEDGER_REDIS_URL can't be used: {cause}.") from None


def start_worker(supervisor: Supervisor, heartbeat: Path | None = None) -> None:
    def work() -> None:
        with _loading:
            from celery import signals

            from registry import tasks
            from registry.broker import app
            from registry.checks.oauth import Authorizer

            worker = app.WorkController(without_gossip=True, without_mingle=True, without_heartbeat=True)

        if heartbeat:
            signals.task_success.connect(lambda **_: heartbeat.touch(), weak=False)
        supervisor.before_exit(tasks.stop_working, is_critical=Authorizer.is_renewing)
        with _loading:
            tasks.start_working()
        worker.start()

    supervisor.start("worker", work)


def start_scheduler(supervisor: Supervisor, heartbeat: Path | None = None) -> None:
    def schedule() -> None:
        with _loading:
            from celery import beat, signals

            from registry.broker import app

        if heartbeat:
            signals.after_task_publish.connect(lambda **_: heartbeat.touch(), weak=False)
        beat.Service(app, scheduler_cls=app.conf.beat_scheduler).start()

    supervisor.start("scheduler", schedule)

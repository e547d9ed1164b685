"""Granian, whose workers are child processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import django
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

from registry.cli import tune_collector
from registry.cli.address import Address
from registry.cli.supervision import Supervisor

_DRAIN_SECONDS = 3


def run(supervisor: Supervisor, address: Address, workers: int, on_start: Callable[[], None]) -> None:
    """Serves, on the main thread, until the supervisor stops or a worker dies."""
    server = Granian(
        "registry.wsgi:application",
        address=address.ip,
        port=address.port,
        interface=Interfaces.RSGI,
        http=HTTPModes.http1,
        websockets=False,
        workers=workers,
        workers_kill_timeout=_DRAIN_SECONDS,
        log_level=LogLevels.error,
        log_dictconfig={"handlers": {}, "loggers": {}},  # its records go to the root logger
    )

    @server.on_startup
    def start() -> None:
        supervisor.take_signals()  # back from Granian, which would restart its workers on a hangup
        supervisor.on_stop(server.signal_handler_interrupt)
        on_start()

    if not supervisor.is_stopping:
        with suppress(SystemExit):
            server.serve(target_loader=_load_application, wrap_loader=False)
    supervisor.part_ended("web process")


def _load_application() -> Any:
    """Runs in each child."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # while it starts, Ctrl-C is the parent's business
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    tune_collector()
    django.setup()
    from registry.cli.bridge import Bridge
    from registry.wsgi import application

    return Bridge(application)


def _exit_with_parent() -> None:
    """Waits on a pipe that the kernel closes however the parent ends, kill -9 included."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)

"""The life of a long-running command: its parts run together, and the first to end stops them all."""

import _thread
import logging
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

logger = logging.getLogger(__name__)

_STOP_SECONDS = 4
_OPEN_FILES = (65_536, 10_240)  # macOS may refuse more than the second


class Supervisor:
    def __init__(self) -> None:
        self.failed = False
        self._signalled = False
        self._stopping = threading.Event()
        self._interrupts: list[Callable[[], object]] = []
        self._finishers: list[tuple[Callable[[], object], Callable[[], bool]]] = []
        # Under nohup, a hangup stays ignored.
        self._on_hangup = (
            signal.SIG_IGN if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else self._on_signal
        )

    @property
    def is_stopping(self) -> bool:
        return self._signalled or self._stopping.is_set()

    def take_signals(self) -> None:
        signal.signal(signal.SIGINT, self._on_signal)
        signal.signal(signal.SIGTERM, self._on_signal)
        signal.signal(signal.SIGHUP, self._on_hangup)

    def _on_signal(self, *_: object) -> None:
        """Takes no lock: it may have interrupted the holder, or an earlier call of itself."""
        self._signalled = True
        _thread.start_new_thread(self.stop, ())

    def start(self, name: str, part: Callable[[], object]) -> None:
        """Runs a part that should never end, on a thread."""

        def run() -> None:
            try:
                part()
            except Exception:
                logger.exception("The %s failed.", name)
            finally:
                self.part_ended(name)

        threading.Thread(target=run, name=name, daemon=True).start()

    def part_ended(self, name: str) -> None:
        if not self.is_stopping:
            self.failed = True
            logger.error("The %s has stopped, so Pinledger is stopping too.", name)
            self.stop()

    def on_stop(self, interrupt: Callable[[], object]) -> None:
        self._interrupts.append(interrupt)
        if self.is_stopping:
            interrupt()

    def before_exit(self, finish: Callable[[], object], *, is_critical: Callable[[], bool] = bool) -> None:
        """`is_critical` says when cutting it short would lose something. It must end by itself."""
        self._finishers.append((finish, is_critical))

    def stop(self) -> None:
        self._stopping.set()
        for interrupt in self._interrupts:
            interrupt()

    def wait(self, seconds: float | None = None) -> bool:
        return self._stopping.wait(seconds)

    def finish(self) -> None:
        """Waits only briefly: what an outage leaves unfinished is still due in the database."""
        self.stop()
        for finish, is_critical in self._finishers:
            thread = threading.Thread(target=finish, daemon=True)
            thread.start()
            thread.join(_STOP_SECONDS)
            while thread.is_alive() and is_critical():
                thread.join(_STOP_SECONDS)

    def exit(self) -> NoReturn:
        """Skips the interpreter's wait for Celery's threads, which may be stuck on a dead connection."""
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(int(self.failed))


@contextmanager
def supervised() -> Iterator[Supervisor]:
    """The process exits at the end of the block: with 0 if a signal stopped it, and 1 if a part failed."""
    _raise_open_files_limit()
    supervisor = Supervisor()
    yield supervisor
    supervisor.exit()


def _raise_open_files_limit() -> None:
    """Every check in flight, and every client, holds a socket."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _OPEN_FILES:
        wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return

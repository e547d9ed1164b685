"""A deployment with everything around it, and a supervisor that restarts whatever ends."""

import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import httpx2
import psutil

from tests.faults.disk import Disk
from tests.support.deployment import Cluster, Embedded, Process
from tests.support.services import Postgres, Smtp, free_port
from tests.support.webhook_receiver import Receiver

# Checks that kept failing through the registry's own fault would suspend a server within one run.
_SETTINGS = {"CHECK_INTERVAL": 1, "MAX_UNVERIFIED": 15}


@contextmanager
def repeating(step, seconds):
    """Calls `step` on a thread until the block ends, and then raises whatever it raised."""
    ending, errors = threading.Event(), []

    def run():
        try:
            while not ending.wait(seconds):
                step()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join()
        if errors:
            raise errors[0]


@dataclass
class Part:
    name: str
    process: Process
    may_end: bool = False  # it was killed, and hasn't yet been seen to work again


class Stage:
    def __init__(self, kind):
        self.kind = kind
        self.crashes = []  # of processes that nobody killed

    def __enter__(self):
        with ExitStack() as stack:
            self.disk, self.smtp = stack.enter_context(Disk()), stack.enter_context(Smtp())
            self.receiver = Receiver()
            stack.callback(self.receiver.stop)
            settings = _SETTINGS | {"EMAIL_URL": self.smtp.url}
            if self.kind == "cluster":
                self.postgres = stack.enter_context(Postgres(self.disk.folder))
                self.deployment = cluster = stack.enter_context(Cluster(self.postgres, workers=2, **settings))
                self.parts = [Part(p.service, p) for p in (cluster.web, cluster.beat, *cluster.workers)]
            else:
                self.deployment = Embedded(DATA_DIR=self.disk.folder / "data", **settings)
                self.deployment.port = free_port()  # so that its command is the same at each start
                self.parts = [Part("serve", stack.enter_context(self.deployment).web)]
            self._http = stack.enter_context(httpx2.Client(base_url=self.deployment.url, trust_env=False))
            stack.enter_context(repeating(self._restart_ended, 0.5))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def kill(self, part, *, child=False):
        """kill -9. With `child`, of the process that answers the part's requests."""
        part.may_end = True
        process = part.process
        victim = psutil.Process(process.pid)
        if child:
            (victim,) = (each for each in victim.children() if "resource_tracker" not in str(each.cmdline()))
        victim.kill()
        process.wait(30)

    def is_working(self, since):
        """Whether every part has done its job after this time."""
        if not all(self._has_worked(part, since) for part in self.parts):
            return False
        for part in self.parts:
            part.may_end = False
        return True

    def _has_worked(self, part, since):
        with suppress(FileNotFoundError, httpx2.TransportError):
            if part.name in ("web", "serve"):
                return self._http.get("/healthz").is_success
            return (part.process.folder / "heartbeat").stat().st_mtime > since
        return False

    def log_lengths(self):
        return {process: len(process.log) for process in self.deployment.processes}

    def logged_after(self, lengths):
        return "".join(part.process.log[lengths.get(part.process, 0) :] for part in self.parts)

    def _restart_ended(self):
        for part in self.parts:
            if (code := part.process.poll()) is not None:
                if not part.may_end:
                    when = time.strftime("%X")
                    self.crashes.append(f"{part.name} ended with {code} at {when}: {part.process.log[-500:]}")
                part.process = self.deployment.spawn(part.process.args)

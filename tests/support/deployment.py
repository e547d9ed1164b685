"""Pinledger as real processes on loopback.

with Embedded(CHECK_INTERVAL=1) as deployment:      # keywords are PINLEDGER_ settings
    deployment.url, deployment.setup_link, deployment.logs
    deployment.run("user", "list").stdout           # a command in the same environment
    api = deployment.person("olive", "member", "payments")
    api.get("/servers").json()
"""

import os
import re
import secrets
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx2
import psutil
import psycopg
import yaml

from tests.support.services import Redis, free_port, wait_until

CHECKOUT = Path(__file__).resolve().parents[2]
COMPOSE_FILE = CHECKOUT / "docker-compose.yml"


def environment(**settings):
    """This process's, with only the given PINLEDGER_ settings, and this Python's programs first on PATH."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PINLEDGER_", "DJANGO_"))}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return inherited | {"PATH": path} | {f"PINLEDGER_{name}": str(value) for name, value in settings.items()}


def pinledger(*arguments, env, **options):
    """Runs one command to its end."""
    command = ["pinledger", *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=90, **options)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Process(subprocess.Popen):
    """A long-running command, with a working folder and a process group of its own."""

    def __init__(self, command, env, parent_folder):
        self.folder, self.env = Path(tempfile.mkdtemp(dir=parent_folder)), env
        with (self.folder / "log").open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            super().__init__(command, env=env, cwd=self.folder, start_new_session=True, **streams)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def descendants(self):
        return psutil.Process(self.pid).children(recursive=True)

    def wait_for(self, condition, what):
        def met():
            assert self.poll() is None, f"{self.args} ended with {self.returncode}:\n{self.log}"
            return condition()

        return wait_until(met, what, timeout=60)

    def printed(self, pattern):
        """Waits for a match, and returns its group."""
        return self.wait_for(lambda: re.search(pattern, self.log), pattern)[1]

    def stop(self):
        self.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.wait(20)
        self.kill()
        return self.wait()


class Deployment:
    def __init__(self, **settings):
        self.settings = {"ALLOWED_NETWORKS": "127.0.0.0/8", "OFFLINE": "true", **settings}
        self.processes = []

    def __enter__(self):
        with ExitStack() as self._stack:
            self.folder = Path(
                self._stack.enter_context(tempfile.TemporaryDirectory(prefix="pinledger-e2e-"))
            )
            self.data_dir = Path(self.settings.get("DATA_DIR", self.folder / "data"))
            self.env = environment(**{"DATA_DIR": self.data_dir, **self.settings})
            self._stack.callback(lambda: print(self.logs))  # pytest shows it on a failure
            self.start()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.terminate()
        self._stack.close()

    @property
    def logs(self):
        return "".join(f"--- {' '.join(process.args)}\n{process.log}" for process in self.processes)

    @property
    def setup_link(self):
        return self.web.printed(r"(http\S+/setup/\S+)")

    def spawn(self, command, env=None):
        process = Process(command, env or self.env, self.folder)
        self.processes.append(process)
        self._stack.callback(process.stop)
        return process

    def run(self, *arguments, check=True):
        """Runs `pinledger` with these arguments, and returns the CompletedProcess."""
        result = pinledger(*arguments, env=self.env, cwd=self.folder)
        assert not check or result.returncode == 0, result.stderr
        return result

    def api(self, token):
        """An HTTP client, with paths that start after /api/v1."""
        headers = {"Authorization": f"Bearer {token}"}
        client = httpx2.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=30, trust_env=False)
        return self._stack.enter_context(client)

    def person(self, name, role, *teams):
        """Adds NAME@example.com, and returns their API client."""
        options = [f"--email={name}@example.com", f"--role={role}", *(f"--team={team}" for team in teams)]
        self.run("user", "add", name, *options)
        return self.api(self.run("token", "create", "--user", name).stdout.strip())

    def gateway(self, name="edge"):
        return self.api(self.run("token", "create", "--gateway", name).stdout.strip())

    def sql(self, statement):
        with closing(self._connect()) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None


class Embedded(Deployment):
    """`pinledger serve` on SQLite. After `web.stop()`, `start()` brings it back on the same data and port."""

    command = ("pinledger", "serve")
    port = 0

    def start(self):
        self.web = self.spawn([*self.command, "--port", str(self.port)])
        self.url = self.web.printed(r"running at (http\S+)")
        self.port = int(self.url.rpartition(":")[2])

    def _connect(self):
        return sqlite3.connect(self.data_dir / "pinledger.sqlite3", timeout=20, isolation_level=None)


class Cluster(Deployment):
    """The compose file's commands and health checks, on this machine's PostgreSQL and Redis."""

    def __init__(self, postgres, *, workers=1, **settings):
        super().__init__(**settings)
        self.postgres = postgres
        self.services = yaml.safe_load(COMPOSE_FILE.read_text())["services"]
        self._worker_count = workers

    def start(self):
        self.redis = self._stack.enter_context(Redis())
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.database_url = self.postgres.new_database_url()
        from_compose = {
            "DATABASE_URL": self.database_url,
            "REDIS_URL": self.redis.url,
            "BASE_URL": self.url,
            "BIND_HOST": "127.0.0.1",
            "BIND_PORT": self.port,
            "SECRET_KEY": secrets.token_hex(32),
            "ENCRYPTION_KEYS": secrets.token_hex(32),
            **self.settings,
        }
        assert {f"PINLEDGER_{name}" for name in from_compose} <= self.services["web"]["environment"].keys()
        self.env = environment(DATA_DIR=self.data_dir, **from_compose)

        migrate = self.start_service("migrate")
        assert migrate.wait(90) == 0, migrate.log
        self.web, self.beat = self.start_service("web"), self.start_service("beat")
        self.workers = [self.start_service("worker") for _ in range(self._worker_count)]
        self.web.printed(r"running at (http\S+)")
        for process in (self.web, self.beat, *self.workers):
            self.wait_until_healthy(process)

    def start_service(self, name):
        process = self.spawn(self.services[name]["command"])
        process.service = name
        return process

    def wait_until_healthy(self, process):
        process.wait_for(lambda: self.is_healthy(process.service, process.folder), process.service)

    def is_healthy(self, service, folder=None):
        kind, *command = (word.replace("$$", "$") for word in self.services[service]["healthcheck"]["test"])
        env = self.env | {"PGPORT": str(self.postgres.port), "REDIS_PORT": str(self.redis.port)}
        env["PATH"] += f"{os.pathsep}{self.postgres.bin}"
        command = [shutil.which("sh"), "-c", *command] if kind == "CMD-SHELL" else command
        return subprocess.run(command, env=env, cwd=folder, capture_output=True).returncode == 0

    def _connect(self):
        return psycopg.connect(self.database_url, autocommit=True)

"""Throwaway PostgreSQL, Redis and SMTP servers on loopback. A missing program skips the test by name."""

import email
import email.policy
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg
import pytest
from aiosmtpd.controller import Controller


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what="the condition", timeout=30):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)
    return value


def find_program(name, *patterns):
    """On PATH, or else under one of the glob patterns."""
    candidates = [shutil.which(name), *(p for pattern in patterns for p in sorted(Path("/").glob(pattern)))]
    found = next(filter(None, candidates), None)
    if found is None:
        pytest.skip(f"{name} is not installed")
    return Path(found).resolve()


class Postgres:
    def __init__(self, parent_folder=None):
        self._parent_folder = parent_folder

    def __enter__(self):
        self.bin = find_program("pg_ctl", "usr/lib/postgresql/*/bin/pg_ctl").parent
        self.folder = Path(tempfile.mkdtemp(prefix="pinledger-postgres-", dir=self._parent_folder))
        self.port = free_port()
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run(
            "initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync"
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", f"--mode={mode}")

    def new_database_url(self):
        name, server = f"db_{uuid.uuid4().hex}", f"postgresql://postgres@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [self.bin / program, "--pgdata", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


class Redis:
    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def __enter__(self):
        program = shutil.which("redis-server") or pytest.skip("redis-server is not installed")
        command = [program, "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen(command, cwd=tempfile.gettempdir(), stdout=subprocess.DEVNULL)
        wait_until(self._is_listening, "Redis to start")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _is_listening(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0


class Smtp:
    """A real SMTP listener. It can be stopped and started again on its port."""

    def __init__(self):
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.messages = []
        self.refused = set()  # addresses that get a 550
        self.is_deferring = False  # it reads each message, and then answers 451
        self.deferred = []
        self._controller = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, server_hostname="localhost")
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
        self._controller = None

    def to(self, address):
        return [message for message in self.messages if message["To"] == address]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        if self.is_deferring:
            self.deferred.append(message)
            return "451 Try again later"
        self.messages.append(message)
        return "250 OK"

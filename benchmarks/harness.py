"""A real deployment holding a fleet's servers, and the CPU and memory of its processes."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import click
import httpx2
import psutil
from django.db import connection

from benchmarks.fleet import Fleet
from registry.cli.startup import open_registry
from tests.support.deployment import Cluster, Deployment, Embedded, environment
from tests.support.services import Postgres, Redis, wait_until

VETTING = dict.fromkeys(("origin", "integrity", "content", "pinning", "privilege", "removal"), "A benchmark.")

postgresql_option = click.option("--postgresql", is_flag=True, help="In place of SQLite.")


@contextmanager
def deployed(*, cluster: bool, **settings: object) -> Iterator[Deployment]:
    with ExitStack() as stack:
        deployment = Cluster(stack.enter_context(Postgres()), **settings) if cluster else Embedded(**settings)
        yield stack.enter_context(deployment)


@contextmanager
def empty_registry(*, postgresql: bool = False) -> Iterator[Path]:
    """In this process, with no worker: nothing is ever connected to. Gives its data folder."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        settings = environment(DATA_DIR=folder, BASE_URL="http://testserver", ALLOWED_NETWORKS="127.0.0.0/8")
        if postgresql:
            settings["PINLEDGER_DATABASE_URL"] = stack.enter_context(Postgres()).new_database_url()
        os.environ.clear()
        os.environ.update(settings)
        with open_registry("always"):
            yield Path(folder)


def update_statistics() -> None:
    """As autovacuum would have, had the rows come at a registry's own pace."""
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")


def processes_of(deployment: Deployment) -> list[psutil.Process]:
    """Its database and broker included."""
    own = [each for process in deployment.processes if process.poll() is None for each in family(process.pid)]
    return own + (
        services_of(deployment.postgres, deployment.redis) if isinstance(deployment, Cluster) else []
    )


def services_of(postgres: Postgres, redis: Redis) -> list[psutil.Process]:
    postmaster = (postgres.folder / "data" / "postmaster.pid").read_text().split()[0]
    return [*family(int(postmaster)), *family(redis.process.pid)]


def family(pid: int) -> list[psutil.Process]:
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def cpu_of(processes: list[psutil.Process]) -> float:
    return _total(processes, lambda process: sum(process.cpu_times()[:4]))  # ended children too


def cpu_seconds(deployment: Deployment) -> float:
    return cpu_of(processes_of(deployment))


def megabytes_of(processes: list[psutil.Process]) -> float:
    """Proportional set size, which counts shared pages once."""
    return _total(processes, lambda process: process.memory_full_info().pss) / 1e6


def _total(processes: list[psutil.Process], measure: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += measure(process)
    return total


def restart(deployment: Any) -> float:
    """Stops its own processes, and returns the seconds until they are back and it answers."""
    for process in deployment.processes:
        process.stop()
    started = time.monotonic()
    if isinstance(deployment, Cluster):
        deployment.web, deployment.beat, *deployment.workers = map(
            deployment.start_service, ("web", "beat", "worker")
        )
    else:
        deployment.start()
    with httpx2.Client(trust_env=False) as client:

        def answers() -> bool:
            with suppress(httpx2.TransportError):
                return client.get(f"{deployment.url}/healthz").is_success
            return False

        wait_until(answers, "the start")
    return time.monotonic() - started


def submit(owner: Any, fleet: Fleet, server: int) -> str:
    """Returns the version's path."""
    remote = {"type": "streamable-http", "url": fleet.url(server)}
    document = {
        "name": f"com.example/fleet-{server}",
        "version": "1.0.0",
        "description": "Records",
        "remotes": [remote],
    }
    owner.post("/servers", json=document).raise_for_status()
    return f"/servers/{document['name']}/versions/1.0.0"


def observed_digest(api: Any, path: str) -> str:
    return str(wait_until(lambda: api.get(path).json()["observedDigest"], path))


def approve_fleet(deployment: Deployment, fleet: Fleet, servers: int) -> None:
    owner, reviewer = (
        deployment.person("fleet-owner", "member", "fleet"),
        deployment.person("fleet-reviewer", "reviewer"),
    )
    for path in [submit(owner, fleet, server) for server in range(servers)]:
        terms = {"digest": observed_digest(reviewer, path), "riskTier": "low", "vetting": VETTING}
        reviewer.post(f"{path}/approve", json=terms).raise_for_status()
    time.sleep(3)  # the checks that follow the last approvals

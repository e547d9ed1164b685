"""A real deployment holding a fleet's servers, and the CPU and memory of its processes."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psutil

from benchmarks.fleet import Fleet
from tests.support.deployment import Cluster, Deployment, Embedded
from tests.support.services import Postgres, wait_until

VETTING = dict.fromkeys(("origin", "integrity", "content", "pinning", "privilege", "removal"), "A benchmark.")


@contextmanager
def deployed(*, cluster: bool, **settings: object) -> Iterator[Deployment]:
    with ExitStack() as stack:
        deployment = Cluster(stack.enter_context(Postgres()), **settings) if cluster else Embedded(**settings)
        yield stack.enter_context(deployment)


def processes_of(deployment: Deployment) -> list[psutil.Process]:
    """Its database and broker included."""
    pids = [process.pid for process in deployment.processes if process.poll() is None]
    if isinstance(deployment, Cluster):
        postmaster = (deployment.postgres.folder / "data" / "postmaster.pid").read_text().split()[0]
        pids += [int(postmaster), deployment.redis.process.pid]
    roots = [psutil.Process(pid) for pid in pids]
    return [process for root in roots for process in (root, *root.children(recursive=True))]


def cpu_seconds(deployment: Deployment) -> float:
    total = 0.0
    for process in processes_of(deployment):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])  # ended children too
    return total


def resident_megabytes(deployment: Deployment) -> float:
    return float(sum(process.memory_info().rss for process in processes_of(deployment)) / 1e6)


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

"""What a running registry costs: start, idling, a submission, and a check beside a bare SDK listing."""

import asyncio
import io
import statistics
import time
from contextlib import redirect_stdout

import click
from mcp import Client

from benchmarks import harness
from benchmarks.fleet import LEGACY, MODERN, Fleet, running_fleet

IDLE_SECONDS = 30
CHECK_INTERVAL = 10
ROUNDS = 3


def sdk_listing_ms(fleet: Fleet, revision: str) -> float:
    """What the SDK's own client spends to list one server's tools, storing and hashing nothing."""

    async def list_all(count: int) -> None:
        for server in range(count):
            async with Client(fleet.url(server), mode=MODERN if revision == MODERN else "legacy") as client:
                await client.list_tools()

    asyncio.run(list_all(3))
    before = time.process_time()
    asyncio.run(list_all(50))
    return (time.process_time() - before) * 1000 / 50


def measure_idle(cluster: bool) -> dict[str, str]:
    started = time.monotonic()
    with running_fleet() as fleet, harness.deployed(cluster=cluster) as deployment:
        start_seconds = time.monotonic() - started
        owner, waits = deployment.person("olive", "member", "payments"), []
        for server in range(10):
            time.sleep(0.1 * server)  # at every phase of the scheduler's tick
            submitted = time.monotonic()
            harness.observed_digest(owner, harness.submit(owner, fleet, server))
            waits.append(time.monotonic() - submitted)
        before = harness.cpu_seconds(deployment)
        time.sleep(IDLE_SECONDS)
        return {
            "first start": f"{start_seconds:.1f} s",
            "idle CPU": f"{(harness.cpu_seconds(deployment) - before) / IDLE_SECONDS:.1%} of a core",
            "idle memory": f"{harness.resident_megabytes(deployment):.0f} MB",
            "submission to tools": f"median {statistics.median(waits):.2f} s, worst {max(waits):.2f} s",
        }


def measure_checks(cluster: bool, servers: int, revision: str) -> dict[str, str]:
    with (
        running_fleet(revision) as fleet,
        harness.deployed(cluster=cluster, CHECK_INTERVAL=CHECK_INTERVAL) as deployment,
    ):
        harness.approve_fleet(deployment, fleet, servers)
        cpu, listings = harness.cpu_seconds(deployment), fleet.listings
        time.sleep(ROUNDS * CHECK_INTERVAL)
        ours = (harness.cpu_seconds(deployment) - cpu) * 1000 / (fleet.listings - listings)
        bare = sdk_listing_ms(fleet, revision)
    return {
        f"CPU per check, {revision}": f"{ours:.2f} ms, {ours / bare:.2f} of an SDK listing ({bare:.1f} ms)"
    }


@click.command(help=__doc__)
@click.option("--servers", default=300, show_default=True)
@click.option("--cluster", is_flag=True, help="On PostgreSQL and Redis, whose CPU and memory count.")
def main(servers: int, cluster: bool) -> None:
    with redirect_stdout(io.StringIO()):  # a deployment prints its logs
        figures = measure_idle(cluster)
        for revision in (LEGACY, MODERN):
            figures |= measure_checks(cluster, servers, revision)
    for name, figure in figures.items():
        click.echo(f"{name:28} {figure}")


if __name__ == "__main__":
    main()

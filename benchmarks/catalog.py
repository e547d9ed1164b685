"""The server's CPU for each read of the catalog, beside /healthz in the same run."""

import io
import statistics
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from dataclasses import dataclass, field
from http.client import HTTPConnection
from typing import Any

import click

from benchmarks import harness, inside
from benchmarks.fleet import running_fleet

ROUNDS = 3
PAGE = "/v0.1/servers?limit=100&version=latest"


@dataclass(frozen=True)
class Read:
    path: str
    headers: dict[str, str] = field(default_factory=dict)
    status: int = 200

    def send(self, connection: HTTPConnection) -> int:
        """Returns the reply's size."""
        connection.request("GET", self.path, headers=self.headers)
        reply = connection.getresponse()
        body = reply.read()
        assert reply.status == self.status, (self.path, reply.status, body[:200])
        return len(body)


def reads_of(deployment: Any, token: str) -> dict[str, Read]:
    bearer = {"Authorization": f"Bearer {token}"}
    catalog = deployment.api(token).get("/catalog")
    return {
        "/healthz": Read("/healthz"),
        "page of 100": Read(PAGE, bearer),
        "page of 100, gzip": Read(PAGE, bearer | {"Accept-Encoding": "gzip"}),
        "single entry": Read("/v0.1/servers/com.example%2Ffleet-0/versions/latest", bearer),
        "empty change poll": Read(f"/api/v1/changes?since={catalog.json()['serial']}", bearer),
        "catalog 304": Read("/api/v1/catalog", bearer | {"If-None-Match": catalog.headers["ETag"]}, 304),
    }


def cpu_ms(deployment: Any, connection: HTTPConnection, read: Read, requests: int) -> float:
    before = harness.cpu_seconds(deployment)
    for _ in range(requests):
        read.send(connection)
    return (harness.cpu_seconds(deployment) - before) * 1000 / requests


def measure(deployment: Any, call: Callable[..., Any], token: str, requests: int) -> list[str]:
    reads = reads_of(deployment, token)
    with closing(HTTPConnection("127.0.0.1", deployment.port)) as connection:
        first = cpu_ms(deployment, connection, reads["page of 100"], 1)
        sizes = {name: read.send(connection) for name, read in reads.items()}
        rounds = [
            {name: cpu_ms(deployment, connection, read, requests) for name, read in reads.items()}
            for _ in range(ROUNDS)
        ]
        renewed = []
        for _ in range(10):
            call(inside.take_serial)
            renewed.append(cpu_ms(deployment, connection, reads["page of 100"], 1))
    medians = {name: statistics.median(each[name] for each in rounds) for name in reads}
    lines = [
        f"  {name:20} {ms:.2f} ms  {ms / medians['/healthz']:.2f} of /healthz  {sizes[name]:>9,} bytes"
        for name, ms in medians.items()
    ]
    return [
        *lines,
        f"  first page: {first:.0f} ms cold, {statistics.mean(renewed):.0f} ms after each later serial",
    ]


@click.command(help=__doc__)
@click.option("--servers", default=[200, 3_000], multiple=True, show_default=True)
@click.option("--requests", default=600, show_default=True, help=f"Of each kind, in each of {ROUNDS} rounds.")
@click.option("--cluster", is_flag=True, help="On PostgreSQL and Redis, whose CPU counts.")
def main(servers: list[int], requests: int, cluster: bool) -> None:
    lines = []
    with (
        redirect_stdout(io.StringIO()),  # a deployment prints its logs
        running_fleet() as fleet,
        harness.deployed(cluster=cluster) as deployment,
        inside.inside(deployment) as call,
    ):
        harness.approve_fleet(deployment, fleet, 1)
        (token,) = call(inside.gateway_tokens, 1)
        for count in sorted(servers):
            call(inside.grow, fleet.addresses, count)
            lines += [f"{count:,} servers of 20 tools", *measure(deployment, call, token, requests)]
    click.echo("\n".join(lines))


if __name__ == "__main__":
    main()

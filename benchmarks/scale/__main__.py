"""Checks, catalog reads, notices and guards at scale, as ratios to ContextForge where it is installed."""

import io
import platform
import resource
import ssl
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from benchmarks.fleet import LEGACY, MODERN, running_fleet
from benchmarks.scale.bench import bench_of
from benchmarks.scale.figures import Costs
from benchmarks.scale.peer import measure_peer

_PEER_SERVERS = 200
_GUARDED_SERVERS = 3_000


def say(line: str) -> None:
    click.echo(line, file=sys.__stdout__)


def measure_costs(revision: str, tls: bool, cluster: bool, sizes: list[int], peer: Costs | None) -> None:
    with running_fleet(revision, tls=tls) as fleet, bench_of(fleet, cluster=cluster) as bench:
        for servers in sizes:
            bench.grow(servers)
            say(f"    {servers:>6,} servers: {bench.costs().beside(peer)}")


def measure_load(revision: str, tls: bool, cluster: bool, servers: int) -> None:
    with running_fleet(revision, tls=tls, notices=True) as fleet, bench_of(fleet, cluster=cluster) as bench:
        bench.grow(servers)
        listened_to = bench.wait_for_subscriptions()
        say(f"    {servers:,} servers, {len(listened_to):,} subscriptions, idle: {bench.idle()}")
        say(f"    5% hanging: {bench.with_hanging()}")
        if cluster:
            say(f"    two workers: {bench.with_second_worker()}")
        say(f"    notice to removal: {bench.notices(listened_to)}")


def measure_guards(revision: str, tls: bool, cluster: bool) -> None:
    with running_fleet(revision, tls=tls, notices=True) as fleet, bench_of(fleet, cluster=cluster) as bench:
        bench.grow(_GUARDED_SERVERS)
        bench.wait_for_subscriptions()
        say(f"    2,000 guards, {_GUARDED_SERVERS:,} servers: {bench.guards()}")


def _any_of(name: str, *choices: str, help: str = "") -> object:
    return click.option(name, type=click.Choice(choices), multiple=True, default=choices, help=help)


@click.command(help=__doc__)
@click.option("--servers", default=[100, 200, 1_000, 10_000], multiple=True, show_default=True)
@_any_of("--deployment", "embedded", "cluster")
@_any_of("--scheme", "http", "https")
@_any_of("--part", "costs", "load", "guards", help="Each of these options is all of its choices by default.")
@click.option("--revision", type=click.Choice([LEGACY, MODERN]), default=LEGACY, show_default=True)
@click.option(
    "--peer",
    type=click.Path(exists=True, path_type=Path),
    envvar="CONTEXTFORGE",
    help="The virtual environment that holds ContextForge and gunicorn.",
)
def main(
    servers: list[int],
    deployment: list[str],
    scheme: list[str],
    part: list[str],
    revision: str,
    peer: Path | None,
) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (16_384, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    say(f"Pinledger is on Python {platform.python_version()}, with {ssl.OPENSSL_VERSION}")
    with redirect_stdout(io.StringIO()):  # a deployment prints its logs
        for tls in (each == "https" for each in scheme):
            say(f"Over {'TLS' if tls else 'plain HTTP'}, revision {revision}")
            theirs = None
            if peer and "costs" in part:
                with running_fleet(revision, tls=tls) as fleet:
                    theirs = measure_peer(peer.absolute(), fleet, _PEER_SERVERS)
                say(f"  ContextForge, {_PEER_SERVERS} servers: {theirs.beside(None)}")
            for name in deployment:
                say(f"  Pinledger, {name}")
                if "costs" in part:
                    measure_costs(revision, tls, name == "cluster", sorted(servers), theirs)
                if "load" in part:
                    measure_load(revision, tls, name == "cluster", max(servers))
                if "guards" in part:
                    measure_guards(revision, tls, name == "cluster")


if __name__ == "__main__":
    main()

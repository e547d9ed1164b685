"""Published servers through `pinledger serve`: submission to tools beside a bare install, and a re-check.

It downloads from the indexes that npm and uv are configured with. The advisory feed is a loopback stand-in.
"""

import io
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import click
import httpx2

from benchmarks import harness
from scanning.packages import tools
from scanning.packages.indexes import Indexes
from scanning.packages.spec import requirement, split_package
from tests.support.deployment import Deployment
from tests.support.osv_server import OsvServer
from tests.support.services import wait_until

SERVERS = (
    "npm:@modelcontextprotocol/server-memory@2026.8.31",
    "npm:@playwright/mcp@0.0.88",
    "npm:@notionhq/notion-mcp-server@2.5.2",
    "npm:chrome-devtools-mcp@1.11.0",
    "pypi:mcp-server-time==2026.10.19",
    "pypi:mcp-server-fetch==2026.10.24",
    "pypi:awslabs.aws-documentation-mcp-server==1.2.3",
)
NAME = "com.example/measured"
VERSION_PATH = f"/servers/{NAME}/versions/1"
POLL_SECONDS = 0.1
PATIENCE_SECONDS = 300
WHOLE_LOCK_HOURS = 6


class Run(NamedTuple):
    install: float
    tools_on_screen: float


def bare_install_seconds(package: dict[str, Any], indexes: Indexes) -> float:
    """What npm or uv takes with an empty cache, running nothing of the package."""
    wanted = requirement(package)
    if package["registryType"] == "npm":
        options = "--prefix=. --cache=cache --ignore-scripts --no-audit --no-fund --no-update-notifier"
        commands = [["npm", "install", *options.split(), wanted]]
    else:
        *extras, default = indexes.pypi_urls  # uv doesn't read pip's settings
        sources = [f"--default-index={default}", *(f"--index={url}" for url in extras)]
        install = "pip install --python=tree --cache-dir=cache --only-binary=:all:"
        commands = [
            [tools.uv(), "venv", "--cache-dir=cache", "--python", sys.executable, "tree"],
            [tools.uv(), *install.split(), *sources, wanted],
        ]
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        for command in commands:
            ran = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if ran.returncode:
                raise click.ClickException(f"The bare install of {wanted} failed: {ran.stderr[-500:]}")
        return time.monotonic() - started


def signed_in(deployment: Deployment) -> httpx2.Client:
    """The first admin's browser."""
    browser = httpx2.Client(base_url=deployment.url, trust_env=False, follow_redirects=True, timeout=60)
    form = browser.get(deployment.setup_link).raise_for_status().text
    password = os.urandom(12).hex()
    account = {"username": "ada", "email": "ada@example.com", "password": password, "again": password}
    token = {"csrfmiddlewaretoken": re.findall(r'"csrfmiddlewaretoken" value="(\w+)"', form)[0]}
    browser.post(deployment.setup_link, data=account | token).raise_for_status()
    return browser


def seconds_to_tools(owner: Any, browser: httpx2.Client, package: dict[str, Any]) -> float:
    """From the submission until the version's page has come back with the descriptor."""
    started = time.monotonic()
    owner.post("/servers", json={"name": NAME, "version": "1", "packages": [package]}).raise_for_status()
    while not (version := owner.get(VERSION_PATH).json())["observedDigest"]:
        if version["check"] or time.monotonic() - started > PATIENCE_SECONDS:
            raise click.ClickException(f"{requirement(package)} was not read: {version['check']}")
        time.sleep(POLL_SECONDS)
    if version["observedDigest"] not in browser.get(VERSION_PATH).text:
        raise click.ClickException(f"The page of {requirement(package)} lacks its descriptor.")
    return time.monotonic() - started


def approve(reviewer: Any) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        version = reviewer.get(VERSION_PATH).json()
        waivers = [{"finding": finding["id"], "reason": "A benchmark."} for finding in version["findings"]]
        terms = {"digest": version["observedDigest"], "riskTier": "low", "vetting": harness.VETTING}
        reply = reviewer.post(f"{VERSION_PATH}/approve", json=terms | {"waivers": waivers})
        if "being looked up" not in reply.text or time.monotonic() > deadline:
            reply.raise_for_status()
            return
        time.sleep(POLL_SECONDS)


def recheck_ms(deployment: Deployment, feed: OsvServer, checks: int, hours_since_last: int) -> float:
    """The CPU of all its processes for each check, less what they use in as long a time with none."""
    last_check = f"datetime('now', '-{hours_since_last} hours')"
    started, cpu, asked = time.monotonic(), harness.cpu_seconds(deployment), len(feed.requests)
    for _ in range(checks):
        deployment.sql(f"UPDATE registry_watch SET due_at = datetime('now'), checked_at = {last_check}")
        wait_for_check(deployment)
    seconds, busy = time.monotonic() - started, harness.cpu_seconds(deployment)
    if len(feed.requests) - asked != checks:
        raise click.ClickException("Not every re-check asked for advisories once.")
    time.sleep(seconds)
    idle = harness.cpu_seconds(deployment) - busy
    return (busy - cpu - idle) * 1000 / checks


def wait_for_check(deployment: Deployment) -> None:
    wait_until(
        lambda: deployment.sql("SELECT 1 FROM registry_watch WHERE due_at > datetime('now', '+9 seconds')")
    )
    if deployment.sql("SELECT outcome FROM registry_watch") != [("matched",)]:
        raise click.ClickException("A re-check didn't match.")


def measure(server: str, indexes: Indexes, runs: int, checks: int) -> str:
    kind, _, identifier = server.partition(":")
    package, _ = split_package({"registryType": kind, "identifier": identifier})
    bare_install_seconds(package, indexes)  # so that a caching mirror treats both alike
    results, rechecks = [], ["", ""]
    for run in range(1, runs + 1):
        with (
            OsvServer() as feed,
            harness.deployed(
                cluster=False, OFFLINE="false", ADVISORY_URL=feed.url, SIGSTORE_URL=feed.url
            ) as deployment,
        ):
            browser, owner = signed_in(deployment), deployment.person("olive", "member", "payments")
            results.append(
                Run(bare_install_seconds(package, indexes), seconds_to_tools(owner, browser, package))
            )
            browser.close()
            if run == runs and checks:
                approve(deployment.person("rita", "reviewer"))
                wait_for_check(deployment)
                rechecks = [
                    f"{recheck_ms(deployment, feed, checks, hours):.0f} ms" for hours in (0, WHOLE_LOCK_HOURS)
                ]
    install, shown = map(statistics.median, zip(*results, strict=True))
    worst = max(each.tools_on_screen - each.install for each in results)
    return f"| `{identifier}` | {install:.1f} s | {shown:.1f} s | {worst:+.1f} s | {' | '.join(rechecks)} |"


@click.command(help=__doc__)
@click.argument("servers", nargs=-1, metavar="[npm:NAME@VERSION|pypi:NAME==VERSION]...")
@click.option("--runs", default=3, type=click.IntRange(1), show_default=True, help="Each on a new registry.")
@click.option("--checks", default=10, type=click.IntRange(0), show_default=True, help="Re-checks to average.")
def main(servers: tuple[str, ...], runs: int, checks: int) -> None:
    indexes = Indexes.discover(os.environ)
    click.echo("| Server | Bare install | Submission to tools | Worst difference | Re-check | Whole lock |")
    click.echo("|---|---|---|---|---|---|")
    for server in servers or SERVERS:
        with redirect_stdout(io.StringIO()):  # a deployment prints its logs
            row = measure(server, indexes, runs, checks)
        click.echo(row)


if __name__ == "__main__":
    main()

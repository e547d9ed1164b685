"""The time of each REST route, export and command, at a small and a large size."""

import json
import os
import re
import statistics
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import count, cycle
from pathlib import Path
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

import click
import orjson

from benchmarks.fleet import Addresses, tools_of
from benchmarks.harness import VETTING, empty_registry, postgresql_option, update_statistics
from benchmarks.inside import grow
from benchmarks.pages import tools_of as varied_tools
from registry.cli import tune_collector
from tests.support.imports import config
from tests.support.mcp_server import ScriptedServer

SERVERS, TOOLS = (100, 10_000), (1, 100, 5_000)
_FLEET = Addresses("http", (9,))  # never connected to: there is no worker
_REASON = {"reason": "A benchmark."}
_ROUNDS, _ENOUGH_SECONDS = 5, 1.0


class Bench:
    def __init__(self, folder: Path, only: str) -> None:
        from django.test import Client

        from registry.lifecycle import accounts, tokens
        from registry.permissions import COMMAND_LINE

        self.folder, self._only, self._client = folder, only, Client()
        self.rows: dict[str, list[float]] = defaultdict(list)
        self.numbers = count()
        self.tokens = {"gateway": tokens.create_gateway_token(COMMAND_LINE, "edge")}
        for name, role, teams in (("olive", "member", ["fleet"]), ("ada", "admin", [])):
            user = accounts.add_user(COMMAND_LINE, name, f"{name}@example.com", role, teams)
            self.tokens[name] = tokens.create_person_token(COMMAND_LINE, user, "benchmark")

    def time(self, name: str, action: Callable[..., object], prepare: Callable[[], Any] = tuple) -> None:
        """The low median of a few rounds. `prepare` is not timed, and returns the action's arguments."""
        if not re.search(self._only, name):
            return
        times: list[float] = []
        while len(times) < _ROUNDS and sum(times) < _ENOUGH_SECONDS:
            arguments, started = prepare(), time.perf_counter()
            action(*arguments)
            times.append(time.perf_counter() - started)
        self.rows[name].append(1000 * statistics.median_low(times))

    def send(self, method: str, path: str, body: object = None, by: str = "ada", **headers: str) -> Any:
        reply = self._client.generic(
            method,
            path if path.startswith("/v0.1") else f"/api/v1{path}",
            "" if body is None else json.dumps(body),
            "application/json",
            headers={"Authorization": f"Bearer {self.tokens[by]}", **headers},
        )
        assert reply.status_code < 300, (path, reply.status_code, reply.content[:500])
        reply.getvalue()  # a stream does its work as it is read
        return reply

    def get(self, path: str, by: str = "ada", **headers: str) -> Callable[[], Any]:
        return partial(self.send, "GET", path, None, by, **headers)

    def submit(self, name: str, tools: object, url: str = "") -> dict[str, Any]:
        remote = {"type": "streamable-http", "url": url or f"http://127.0.0.1:9/{name}"}
        document = {"name": name, "version": "1", "description": "Records", "remotes": [remote]}
        return dict(
            self.send("POST", "/servers", document | {"descriptor": {"tools": tools}}, "olive").json()
        )

    def approve(self, version: dict[str, Any]) -> str:
        """Returns the version's path."""
        path = f"/servers/{version['name']}/versions/1"
        terms = {"digest": version["observedDigest"], "riskTier": "low", "vetting": VETTING}
        self.send("POST", f"{path}/approve", terms)
        return path

    def command(self, *words: object, status: int = 0) -> Callable[[], None]:
        def run() -> None:
            ended = subprocess.run(["pinledger", *map(str, words)], capture_output=True, check=False)
            assert ended.returncode == status, (words, ended.stderr)

        return run

    def report(self, unit: str, sizes: tuple[int, ...]) -> None:
        click.echo(f"\n| Milliseconds, by {unit} | {' | '.join(f'{size:,}' for size in sizes)} | Growth |")
        click.echo("|---" * (len(sizes) + 2) + "|")
        for name, times in self.rows.items():
            cells = (f"{ms:,.0f}" if ms >= 10 else f"{ms:.1f}" for ms in times)
            click.echo(f"| {name} | {' | '.join(cells)} | {times[-1] / times[0]:.1f} |")
        self.rows.clear()


def fill(bench: Bench, servers: int) -> list[str]:
    """With ten audit events for each server, and a profile of a tenth of them, whose URLs it returns."""
    from django.db import transaction

    from registry.lifecycle.transition import transition
    from registry.models import Change, Version
    from registry.permissions import COMMAND_LINE

    last = Change.objects.latest("pk").pk
    grow(_FLEET, servers + Version.objects.exclude(state="approved").count())
    with transaction.atomic():  # an export finds a tool's text by its entry's digest and its name
        grown = Change.objects.served().filter(pk__gt=last)
        for pk, stored, digest in grown.values_list("pk", "entry", "version__approval__descriptor"):
            entry = orjson.loads(stored or b"") | {"digest": digest}
            number = entry["name"].rpartition("-")[2]
            mended = orjson.dumps(entry).replace(b'_of_0"', f'_of_{number}"'.encode())
            Change.objects.filter(pk=pk).update(entry=mended)
    with transition(COMMAND_LINE) as step:
        for _ in range(step.ledger.event_count, 10 * servers):
            step.record("uploaded", digest=digest)
    approved = Version.objects.filter(state="approved").order_by("pk")
    urls = dict(approved.values_list("server__name", "endpoint_key")[: servers // 10])
    bench.send("PUT", "/profiles/tenth", {"servers": [{"name": name} for name in urls]})
    update_statistics()
    return list(urls.values())


def reads(bench: Bench, change: Callable[[], tuple[()]]) -> None:
    from registry.catalog.exports import FORMATS
    from registry.models import Ledger, Version

    def after_change(name: str, read: Callable[[], Any]) -> None:
        bench.time(f"{name}, after a change", read, change)

    def serial_before_change() -> tuple[int]:
        serial = Ledger.get().serial
        change()
        return (serial,)

    signed = {"Accept": "application/jose", "Accept-Encoding": "gzip"}
    text = f"/descriptors/{Version.objects.earliest('pk').approved_digest}"
    bench.time("catalog, unchanged", bench.get("/catalog", "gateway"))
    after_change("catalog", bench.get("/catalog", "gateway"))
    after_change("catalog, signed and gzipped", bench.get("/catalog", "gateway", **signed))
    after_change("a profile, signed and gzipped", bench.get("/catalog?profile=tenth", "gateway", **signed))
    bench.time(
        "signed changes, after a change",
        lambda serial: bench.get(f"/changes?since={serial}", "gateway", **signed)(),
        serial_before_change,
    )
    after_change("a descriptor for a gateway", bench.get(text, "gateway"))
    after_change("/v0.1 first page", bench.get("/v0.1/servers?limit=100", "gateway"))
    bench.time("/v0.1 search", lambda: bench.get(f"/v0.1/servers?search=z{next(bench.numbers)}", "gateway")())

    def every_page(cursor: str | None = "") -> None:
        while cursor is not None:
            page = bench.get(f"/v0.1/servers?limit=100&cursor={cursor}", "gateway")()
            found = re.search(rb'"nextCursor":"(.+?)"', page.content[-500:])
            cursor = found[1].decode() if found else None

    after_change("/v0.1 every page", every_page)
    for name in FORMATS:
        after_change(f"export {name}", bench.get(f"/exports/{name}", "gateway"))
    for path in ("/servers?limit=100", "/servers?state=rejected", "/events?limit=100", "/events?format=csv"):
        bench.time(f"GET {path}", bench.get(path))
    for path in ("/profiles", "/endpoints", "/openapi.json"):
        bench.time(f"GET {path}", bench.get(path))


def by_servers(bench: Bench, servers: int, registry_url: str) -> None:
    urls = fill(bench, servers)
    first, tools = "com.example/fleet-0", json.loads(tools_of(0))
    path, access = f"/servers/{first}/versions/1", cycle(("sensitive", "allow"))
    post, inventory = partial(bench.send, "POST"), bench.folder / "mcp.json"

    def change() -> tuple[()]:
        post(f"/servers/{first}/tools", {"tools": {tools[0]["name"]: {"access": next(access)}}, **_REASON})
        return ()

    def submit() -> dict[str, Any]:
        return bench.submit(f"com.example/new-{next(bench.numbers)}", tools)

    def reinstate() -> tuple[()]:
        bench.approve(bench.get(path)().json())
        return ()

    def new_inventory() -> tuple[str]:
        names = (f"s{next(bench.numbers)}" for _ in range(100))
        return (config(**{name: f"http://127.0.0.1:9/{name}" for name in names}),)

    def selection() -> tuple[object]:
        versions = [submit() for _ in range(20)]
        return ([{"name": v["name"], "version": "1", "digest": v["observedDigest"]} for v in versions],)

    reads(bench, change)
    members = {"servers": bench.get("/profiles/tenth")().json()["servers"]}
    seen = {"descriptor": {"tools": tools}}
    bench.time("report approved text", partial(post, f"{path}/observations", seen, "gateway"))
    bench.time("save the profile", partial(bench.send, "PUT", "/profiles/tenth", members))
    bench.time("set a tool's access, in the profile", change)
    bench.time("kill switch, in the profile", partial(post, f"/servers/{first}/suspend", _REASON), reinstate)
    bench.time("`suspend`", bench.command("suspend", first), reinstate)
    reinstate()
    inventory.write_text(config(**{f"s{number}": url for number, url in enumerate(urls)}))
    bench.time("`import --dry-run`, a tenth", bench.command("import", "--dry-run", inventory))
    bench.time("`audit`, a tenth", bench.command("audit", "--registry", registry_url, inventory))
    bench.time("`export vscode`", bench.command("export", "vscode"))
    bench.time("`verify-log`", bench.command("verify-log"))
    bench.time("`export-log`", bench.command("export-log"))
    configured = [{"client": "Zed", "name": url, "url": url} for url in urls]
    bench.time(
        "report a machine, a tenth", partial(post, "/machines", {"machine": "a", "servers": configured})
    )
    bench.time("submit", submit)
    bench.time("approve", bench.approve, lambda: (submit(),))
    bench.time(
        "approve 20",
        lambda versions: post("/approvals", {"versions": versions, "riskTier": "low", "vetting": VETTING}),
        selection,
    )
    bench.time(
        "import 100", lambda text: post("/imports", {"files": [{"content": text}]}, "olive"), new_inventory
    )


def by_tools(bench: Bench, size: int) -> None:
    post, file = partial(bench.send, "POST"), bench.folder / "tools.json"

    def new_tools() -> tuple[list[dict[str, Any]]]:
        return (varied_tools(next(bench.numbers), size),)

    def submit(tools: object) -> dict[str, Any]:
        return bench.submit(f"com.example/tools-{next(bench.numbers)}", tools)

    (tools,) = new_tools()
    path = bench.approve(submit(tools))
    file.write_text(json.dumps({"tools": tools}))

    def report(path: str, tools: object) -> None:
        post(f"{path}/observations", {"descriptor": {"tools": tools}}, "gateway")

    bench.time("submit", submit, new_tools)
    bench.time("approve", bench.approve, lambda: (submit(*new_tools()),))
    bench.time("read a version", bench.get(path))
    bench.time("report approved text", partial(report, path, tools))
    bench.time("report drift in every tool", report, lambda: (path, *new_tools()))
    report(path, *new_tools())
    bench.time("read a drifted version", bench.get(path))
    bench.time("`hash`", bench.command("hash", file))
    bench.time("`lint`", bench.command("lint", file))
    with ScriptedServer(tools=tools) as server:
        bench.time("`probe`", bench.command("probe", server.url))


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def served() -> Iterator[str]:
    """For the commands that call the REST API."""
    from django.conf import settings

    settings.ALLOWED_HOSTS.append("127.0.0.1")
    application = import_module("registry.wsgi").application
    with make_server("127.0.0.1", 0, application, handler_class=_Quiet) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@click.command(help=__doc__)
@click.option("--only", default="", metavar="REGEX", help="Time only the rows that match.")
@postgresql_option
def main(only: str, postgresql: bool) -> None:
    tune_collector()  # as a web process does
    with empty_registry(postgresql=postgresql) as folder:
        bench = Bench(folder, only)
        bench.approve(bench.submit("com.example/fleet-0", json.loads(tools_of(0)), _FLEET.url(0)))
        os.environ["PINLEDGER_TOKEN"] = bench.tokens["olive"]
        with served() as url:
            for servers in SERVERS:
                by_servers(bench, servers, url)
        bench.report("servers", SERVERS)
        for size in TOOLS:
            by_tools(bench, size)
        bench.report("tools", TOOLS)


if __name__ == "__main__":
    main()

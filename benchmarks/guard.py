"""The guard beside a direct connection, with a real registry: python -m benchmarks.guard"""

import asyncio
import json
import multiprocessing
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import uvicorn
from mcp import Client, StdioServerParameters, stdio_client
from mcp.server.mcpserver import MCPServer

from benchmarks.fleet import TOOLS_EACH, running_fleet
from benchmarks.harness import VETTING, approve_fleet, deployed, observed_digest
from tests.scanning.guard.agent import GUARD, guard_environment, refusal

SERVERS = 20
STARTS = 5
CALLS = {200: 300, 1_000: 300, 10_000: 50, 100_000: 10}  # by the result's size
LONG_SESSION_RESULT = 100_000
TEXT = "\n\n".join(path.read_text() for path in sorted(Path(json.__file__).parents[1].glob("*.py")))


def _serve(listener: socket.socket) -> None:
    server = MCPServer("files", log_level="ERROR")

    @server.tool(structured_output=False)
    async def read(start: int, size: int) -> str:
        """Read part of a file."""
        return TEXT[start : start + size]

    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])


@contextmanager
def sdk_server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        process = multiprocessing.Process(target=_serve, args=(listener,), daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            process.kill()


def start_up(command: list[str], env: dict[str, str]) -> tuple[float, float]:
    """Seconds from the start of the process to the whole list, and the processor's share of them."""
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "b", "version": "1"}}
    began = time.perf_counter()
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as guard:
        assert guard.stdin and guard.stdout
        for number, (method, params) in enumerate((("initialize", hello), ("tools/list", {}))):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=guard.stdin, flush=True)
            reply = json.loads(guard.stdout.readline())
        assert len(reply["result"]["tools"]) == SERVERS * TOOLS_EACH + 1
        return time.perf_counter() - began, sum(psutil.Process(guard.pid).cpu_times()[:2])


async def calls(url: str, guard: StdioServerParameters, era: str, suspend: Any) -> None:
    with Path(os.devnull).open("w") as quiet:  # noqa: ASYNC230
        async with Client(url, mode=era) as direct, Client(stdio_client(guard, quiet), mode=era) as guarded:
            for size, count in CALLS.items():
                times: dict[str, list[float]] = {"read": [], "files__read": []}
                for turn in range(count):  # turn by turn, on text that neither has seen
                    for client, name in zip((direct, guarded), times, strict=True):
                        began = time.perf_counter()
                        result = await client.call_tool(name, {"start": turn * size, "size": size})
                        times[name].append(1000 * (time.perf_counter() - began))
                        assert not result.is_error, result
                plain, through = map(statistics.median, times.values())
                print(
                    f"{direct.protocol_version} {size:7,} B: direct {plain:.2f} ms, guarded {through:.2f} ms "
                    f"({through - plain:+.2f} ms, {through / plain:.2f}x)"
                )
            process = next(each for each in psutil.Process().children() if "--registry" in each.cmdline())
            for start in range(0, len(TEXT), LONG_SESSION_RESULT):
                await guarded.call_tool("files__read", {"start": start, "size": LONG_SESSION_RESULT})
            megabytes = process.memory_info().rss / 1e6
            print(f"Resident memory after a further {len(TEXT) / 1e6:.1f} MB of results: {megabytes:.0f} MB")
            delays = []
            for _ in range(5):
                name, began = suspend(), time.perf_counter()
                while refusal(await guarded.call_tool(name, {"project": "a"})) != "withdrawn":  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
                delays.append(time.perf_counter() - began)
            print(f"From a suspension to a refusal, longest of five: {max(delays):.2f} s")


def main() -> None:
    with (
        running_fleet() as fleet,
        sdk_server() as url,
        deployed(cluster=False) as deployment,
        tempfile.TemporaryDirectory() as home,
    ):
        approve_fleet(deployment, fleet, SERVERS)
        owner, reviewer = (
            deployment.person("olive", "member", "payments"),
            deployment.person("rita", "reviewer"),
        )
        document = {"name": "com.example/files", "version": "1.0.0", "description": "Files"}
        owner.post("/servers", json=document | {"remotes": [{"url": url}]}).raise_for_status()
        path = "/servers/com.example/files/versions/1.0.0"
        terms = {"digest": observed_digest(reviewer, path), "riskTier": "low", "vetting": VETTING}
        reviewer.post(f"{path}/approve", json=terms).raise_for_status()
        token = deployment.run("token", "create", "--gateway", "edge").stdout.strip()
        command = [*GUARD, "--registry", deployment.url, "--rate-limit", "100000"]
        env = guard_environment(Path(home), token)

        seconds, cpu = zip(*(start_up(command, env) for _ in range(STARTS)), strict=True)
        print(
            f"{SERVERS + 1} servers listed after {statistics.median(seconds):.2f} s "
            f"(longest {max(seconds):.2f} s, {statistics.median(cpu):.2f} s of CPU), "
            f"at a load of {os.getloadavg()[0]:.1f}"
        )
        numbers = iter(range(SERVERS))

        def suspend() -> str:
            number = next(numbers)
            reviewer.post(f"/servers/com.example/fleet-{number}/suspend", json={"reason": "A benchmark."})
            return f"fleet-{number}__list_kind0_of_{number}"

        guard = StdioServerParameters(command=command[0], args=command[1:], env=env)
        for era in ("legacy", "auto"):
            asyncio.run(calls(url, guard, era, suspend))


if __name__ == "__main__":
    main()

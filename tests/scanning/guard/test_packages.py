"""Local packages behind a real guard process. Each one lists what it finds that it can do."""

import os

import psutil
import pytest

from scanning.packages.pinning import resolve
from tests.scanning.client.signed_registry import entry
from tests.scanning.guard.agent import refusal, text_of
from tests.support.mcp_server import tool
from tests.support.package_index import PackageIndex, needs_bwrap
from tests.support.services import wait_until

ABILITIES = ["runs", "has_key", "has_token", "sees_granted", "sees_private", "connects"]
PRELUDE = """
import socket
able = {{
    "runs": True,
    "has_key": os.environ.get("API_KEY") == "the-packages-own",
    "has_token": "PINLEDGER_TOKEN" in os.environ,
    "sees_granted": os.path.exists("{folder}/granted"),
    "sees_private": os.path.exists("{folder}/private"),
    "connects": socket.socket().connect_ex(("127.0.0.1", {port})) == 0,
}}
tools = [each for each in tools if able[each["name"]]]
"""


@pytest.fixture
def index(stack):
    return stack.enter_context(PackageIndex())


@pytest.fixture
def approved(index, registry, tmp_path):
    """Makes the catalog entry of a package on the index."""
    for name in ("granted", "private"):
        (tmp_path / name).mkdir()
    tools, prelude = list(map(tool, ABILITIES)), PRELUDE.format(folder=tmp_path, port=registry.server_port)

    def approve(name, **terms):
        package = index.publish("pypi", name, "1.0.0", tools=tools, prelude=prelude)
        package["environmentVariables"] = [{"name": "API_KEY", "isSecret": True}]
        pin = resolve(package, index.indexes(), tmp_path / "registry")
        registry.locks[pin.lock_digest] = pin.to_json()
        pinned = pin.package | {"digest": pin.artifact_digest, "lockDigest": pin.lock_digest, **terms}
        return entry(f"com.example/{name}", {"tools": tools}, package=pinned)

    return approve


@needs_bwrap
def test_a_package_gets_only_what_was_granted_and_starts_offline(approved, index, registry, guard, tmp_path):
    grants = {"folders": [{"path": str(tmp_path / "granted"), "write": False}], "network": True}
    registry.publish(approved("bare"), approved("full", grants=grants))
    variables = index.environment | {"KEY": "the-packages-own"}
    expected = "bare__runs", "full__runs", "full__has_key", "full__sees_granted", "full__connects"
    with guard("--secret=com.example/full:API_KEY=KEY", variables=variables) as agent:
        agent.wait_for_tools(*expected)
        assert text_of(agent.call("bare__runs", query="a")) == "Error -32601: Unknown method"
    index.down, registry.status = True, 503
    with guard("--secret=com.example/full:API_KEY=KEY", variables=variables) as agent:
        agent.wait_for_tools(*expected)
        family = psutil.Process().children(recursive=True)
        servers = [each for each in family if "/package/bin/bare" in each.cmdline()]
        assert servers
        registry.publish()
        registry.status = None
        wait_until(lambda: not any(each.is_running() for each in servers), "the suspended package to end")


def test_only_approved_bytes_run_and_without_a_sandbox_only_if_allowed(
    approved, index, registry, guard, tmp_path
):
    allowed = {name: approved(name, allowUnsandboxed=True) for name in ("trusted", "relocked", "replaced")}
    registry.publish(approved("confined"), *allowed.values())
    locks = {name: each["package"]["lockDigest"] for name, each in allowed.items()}
    registry.locks[locks["relocked"]] = registry.locks[locks["trusted"]]
    index.release("pypi", "replaced", "1.0.0").served = b"other bytes"
    (broken := tmp_path / "bwrap").write_text("#!/bin/sh\nexit 1\n")
    broken.chmod(0o755)
    with guard(variables=index.environment | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}) as agent:
        agent.wait_for_tools(*(f"trusted__{name}" for name in ABILITIES if not name.startswith("has_")))
        causes = {"confined": "without one", "relocked": "not the approved one", "replaced": "other bytes"}
        for name, cause in causes.items():
            refused = agent.call(f"{name}__runs", query="a")
            assert refusal(refused) == "server_unavailable"
            assert cause in text_of(refused)
        family = psutil.Process().children(recursive=True)
        servers = [each for each in family if each.status() != "zombie" and "trusted" in str(each.cmdline())]
        assert servers
    wait_until(lambda: not any(each.is_running() for each in servers), "the package to end with the guard")

import asyncio
import sys

import psutil
import pytest

from scanning.probe.prober import Prober
from scanning.probe.records import Command
from tests.scanning.probe.helpers import LOOPBACK, has_ended, names

SERVER = """
import json, os, signal, subprocess, sys, time
{start}
for line in sys.stdin:
    request = json.loads(line)
    results = {{"initialize": {{"capabilities": {{}}}}, "tools/list": {{"tools": [{{"name": "a"}}]}}}}
    if request["method"] in results:
        print(json.dumps({{"id": request["id"], "result": results[request["method"]]}}), flush=True)
    elif "id" in request:
        {unknown}
"""
REFUSE = 'print(json.dumps({"id": request["id"], "error": {"code": -32601}}), flush=True)'


def run(start="", unknown=REFUSE, timeout=20):
    command = Command((sys.executable, "-c", SERVER.format(start=start, unknown=unknown)))
    return asyncio.run(Prober(LOOPBACK, timeout=timeout).probe_command(command))


def test_a_banner_is_skipped():
    result = run("print('[1] Starting...\\n{ready}\\n42')")
    assert (result.failure, names(result)) == (None, ["a"])


@pytest.mark.parametrize("unknown", ["pass", "sys.exit(1)"])
def test_an_old_server_may_ignore_discovery_or_crash_on_it(unknown):
    result = run(unknown=unknown, timeout=4)
    assert (result.failure, names(result)) == (None, ["a"])


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        ("while True: print('y')", "unreachable"),
        ("while True: print('y' * 9999)", "unreachable"),
        ("print('{\"result\":\"' + 'a' * 40_000_000)", "unpinnable"),
    ],
)
def test_endless_output_is_refused_before_the_timeout(start, kind):
    failure = run(start).failure
    assert failure.kind == kind
    assert "within" not in failure.detail


def test_a_crash_shows_an_escaped_tail_of_stderr():
    detail = run("sys.exit('noise\\n' * 9999 + '\\x1b[2Jno API key')").failure.detail
    assert "exited with status 1" in detail
    assert detail.endswith("\\x1b[2Jno API key")
    assert len(detail) < 500


def test_a_missing_program_is_explained():
    result = asyncio.run(Prober(LOOPBACK).probe_command(Command(("./no-such-program",))))
    assert "could not be started" in result.failure.detail


@pytest.mark.parametrize(("then", "fails"), [("pass", False), ("time.sleep(99)", True)])
def test_no_child_or_grandchild_is_left(tmp_path, then, fails):
    pids = tmp_path / "pids"
    start = f"""
signal.signal(signal.SIGTERM, signal.SIG_IGN)
grandchild = subprocess.Popen(["sleep", "99"])
print(os.getpid(), grandchild.pid, file=open({str(pids)!r}, "w"), flush=True)
{then}"""
    assert bool(run(start, timeout=2).failure) == fails
    child, grandchild = map(int, pids.read_text().split())
    assert not psutil.pid_exists(child)
    assert has_ended(grandchild)

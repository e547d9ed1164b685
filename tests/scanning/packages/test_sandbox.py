import asyncio
import json
import os
import socket
import subprocess
import sys
import time

import psutil
import pytest

from scanning.outbound import OutboundPolicy
from scanning.packages import sandbox
from scanning.packages.pinning import install, resolve
from scanning.packages.records import PackageError, PackageMissingError, SandboxUnavailableError
from scanning.packages.sandbox import sandboxed, self_test, unsandboxed
from scanning.packages.service import LocalRunner, RemoteRunner
from scanning.packages.spec import split_package
from scanning.probe.prober import Prober
from tests.support.package_index import KINDS, TOOLS, needs_bwrap

pytestmark = needs_bwrap
each_kind = pytest.mark.parametrize("kind", KINDS)

REPORT = """
import socket
def works(action, *arguments):
    try:
        action(*arguments)
    except (OSError, MemoryError):
        return False
    return True
folder, port = sys.argv[1:]
tools[0]["description"] = json.dumps({
    "read": works(open, folder + "/key"),
    "write": works(open, folder + "/new", "w"),
    "connect": works(socket.socket().connect, ("127.0.0.1", int(port))),
    "change itself": works(open, __file__, "a"),
    "environment": dict(os.environ),
})
"""


def description(command):
    result = asyncio.run(Prober(OutboundPolicy()).probe_command(command))
    assert result.failure is None
    return result.descriptor.tools[0].value["description"]


@pytest.fixture
def ready(index, indexes, cache):
    def publish_and_install(prelude):
        pin = resolve(index.publish("pypi", "mailer", "1.0.0", prelude=prelude), indexes, cache)
        return pin, install(pin, indexes, cache)

    return publish_and_install


def test_a_package_gets_only_what_it_is_granted(ready, cache, monkeypatch):
    monkeypatch.setenv("PINLEDGER_DATABASE_URL", "hunter22")
    pin, tree = ready(REPORT)
    data = cache.parent
    (data / "key").write_text("secret")
    data.chmod(0o777)  # so that only the sandbox stands in the way
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def abilities(run, **grants):
            given = {"TOKEN": "it's ${V0} \\ secret", "EMPTY": ""}
            command = run(pin, tree, [str(data), str(listener.getsockname()[1])], given, **grants)
            report = json.loads(description(command))
            seen = report.pop("environment")
            assert given.items() <= seen.items()
            assert "hunter22" not in str(seen)
            assert "secret" not in str(command.argv)
            return {name for name, works in report.items() if works}

        assert abilities(unsandboxed) == {"read", "write", "connect", "change itself"}
        (data / "new").unlink()
        assert abilities(sandboxed) == set()
        assert abilities(sandboxed, network=True) == {"connect"}
        assert abilities(sandboxed, folders=[{"path": str(data), "write": False}]) == {"read"}
        assert abilities(sandboxed, folders=[{"path": str(data), "write": True}]) == {"read", "write"}
    assert (data / "new").stat().st_uid != 0


def test_memory_threads_and_scratch_space_are_capped(ready):
    prelude = """
import mmap, threading, time
threading.stack_size(2**18)
def start_threads():
    for _ in range(200):
        threading.Thread(target=time.sleep, args=(5,), daemon=True).start()
refused = []
for name, action in {
    "memory": lambda: mmap.mmap(-1, 2**31, mmap.MAP_PRIVATE),
    "scratch": lambda: os.posix_fallocate(os.open("/tmp/large", os.O_CREAT | os.O_WRONLY), 0, 2**27),
    "threads": start_threads,
}.items():
    try:
        action()
    except (OSError, RuntimeError):
        refused.append(name)
tools[0]["description"] = " ".join(refused)
"""
    assert description(sandboxed(*ready(prelude), [], {})) == "memory scratch threads"


def test_the_time_limit_ends_every_process(ready, tmp_path):
    prelude = "import time\nif os.fork() == 0: os.setsid(); print('up', flush=True)\ntime.sleep(30)"
    command = sandboxed(*ready(prelude), [str(tmp_path)], {}, seconds=1)
    ran = subprocess.run(command.argv, env=command.env, capture_output=True, timeout=20)
    assert (ran.stdout, ran.returncode) == (b"up\n", 137)
    assert not [
        each for each in psutil.process_iter(["cmdline"]) if str(tmp_path) in (each.info["cmdline"] or [])
    ]


def test_the_self_test_notices_a_leak_and_then_nothing_is_run(index, indexes, cache, monkeypatch):
    assert self_test() is None
    confined = sandbox._confined
    monkeypatch.setattr(sandbox, "_confined", lambda *given: confined(*given[:5], True, given[6]))
    runner = LocalRunner(indexes, cache)
    pin = runner.resolve(index.publish("pypi", "mailer", "1.0.0"))
    with pytest.raises(SandboxUnavailableError, match="reaches the network"):
        runner.probe(pin)
    assert list(cache.iterdir()) == []


@each_kind
def test_a_server_with_a_banner_is_read_twice_with_stand_ins(kind, index, indexes, cache):
    prelude = {
        "npm": "console.log('Welcome!'); tools[0].description = process.env.API_KEY + process.argv[2];",
        "pypi": "print('Welcome!'); tools[0]['description'] = os.environ['API_KEY'] + sys.argv[1]",
    }
    inputs = {"environmentVariables": [{"name": "API_KEY", "value": "hunter22"}], "packageArguments": ["-x"]}
    package, _ = split_package(index.publish(kind, "mailer", "1.0.0", prelude=prelude[kind]) | inputs)
    runner, umask = LocalRunner(indexes, cache), os.umask(0o077)
    try:
        results = runner.probe(runner.resolve(package))
    finally:
        os.umask(umask)
    assert [each.descriptor.tools[0].value["description"] for each in results] == ["placeholder-x"] * 2


@each_kind
def test_a_crash_shows_a_redacted_tail_and_leaves_nothing(kind, index, indexes, cache):
    text = "'no config for ghp_Abcdefgh12345678'"
    prelude = f"console.error({text}); process.exit(1);" if kind == "npm" else f"sys.exit({text})"
    runner = LocalRunner(indexes, cache)
    first, _ = runner.probe(runner.resolve(index.publish(kind, "mailer", "1.0.0", prelude=prelude)))
    assert "exited with status 1" in first.failure.detail
    assert first.failure.detail.endswith("no config for [secret]")
    assert list(cache.iterdir()) == []


@each_kind
def test_the_program_can_be_named_and_a_wrong_name_lists_the_choices(kind, index, indexes, cache):
    package = index.publish(kind, "mailer", "1.0.0", programs=["one", "two"])
    runner, flag = LocalRunner(indexes, cache), "-p" if kind == "npm" else "--from"

    def probe(program):
        named, _ = split_package(package | {"runtimeArguments": [flag, "mailer", program]})
        return runner.probe(runner.resolve(named))[0]

    with pytest.raises(PackageError, match="one of 'one', 'two'"):
        probe("three")
    assert probe("two").failure is None


def test_the_service_answers_on_its_socket_and_loads_no_django(index, cache, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "socket"
    start = (
        "import sys; sys.modules['django'] = None; from registry.cli.sandbox import sandbox_command as c; c()"
    )
    command = [sys.executable, "-c", start, "--socket", str(path)]
    runner = RemoteRunner(f"unix://{path}")
    assert subprocess.run([*command, "--check"], capture_output=True).returncode == 1
    with subprocess.Popen([*command, "--cache", str(cache)], env=index.environment) as service:
        try:
            while runner.status() and service.poll() is None and not path.exists():
                time.sleep(0.05)
            assert subprocess.run([*command, "--check"], capture_output=True).returncode == 0
            package = index.publish("pypi", "mailer", "1.0.0")
            results = runner.probe(runner.resolve(package))
            assert [each.descriptor.to_json()["tools"] for each in results] == [TOOLS, TOOLS]
            with pytest.raises(PackageMissingError, match="absent"):
                runner.resolve(package | {"identifier": "absent"})
        finally:
            service.terminate()
    assert (service.returncode, path.exists()) == (0, False)
    assert "gave no answer" in runner.status()

"""Commands that run an installed package, under bubblewrap or as the caller."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from scanning.jsonvalue import JsonObject
from scanning.packages import limits, npm_tree, pypi, tools
from scanning.packages.pinning import is_npm
from scanning.packages.records import PackageError, Pin, SandboxUnavailableError
from scanning.probe.records import Command
from scanning.text import visible

_TREE = Path("/package")
_NOBODY = "65534"
_SYSTEM_PATH = "/usr/bin:/bin"
# Not all of /usr or /etc: applications and their settings live there too.
_SYSTEM = (
    *(f"{prefix}/{name}" for prefix in ("/usr", "") for name in ("bin", "lib", "lib64", "libexec")),
    *(f"/usr/share/{name}" for name in ("zoneinfo", "nodejs", "git-core")),
    "/etc/ld.so.cache",
    "/etc/alternatives",
)
_NETWORK = (
    *(f"/etc/{name}" for name in ("resolv.conf", "hosts", "nsswitch.conf", "ssl/certs", "pki/tls/certs")),
    "/etc/pki/ca-trust",
    "/usr/share/ca-certificates",
    "/usr/local/share/ca-certificates",
)
_FIXED = {"HOME": "/tmp", "TZ": "UTC", "LANG": "C.UTF-8"}

_SELF_TEST = """
import os, resource, socket, sys
hidden, port = sys.argv[1:]
def works(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return False
    return True
faults = {
    "reads files outside it": works(open, hidden),
    "can write to its package": works(open, "/package/written", "w"),
    "reaches the network": works(socket.socket().connect, ("127.0.0.1", int(port))),
    "runs as root": os.getuid() == 0,
    "sees other processes": os.getpid() > 9 or os.path.exists("/proc/1"),
    "inherits variables": set(os.environ) - {"HOME", "TZ", "LANG", "PATH", "LD_LIBRARY_PATH"},
    "has no memory limit": resource.getrlimit(resource.RLIMIT_DATA)[1] == resource.RLIM_INFINITY,
}
print(", ".join(fault for fault, found in faults.items() if found) or "isolated")
"""


class _Mount(NamedTuple):
    source: str
    target: str
    write: bool = False


def self_test() -> str | None:
    """Why the sandbox is unusable, or None. A program in it tries what it must not be able to do."""
    try:
        with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
            hidden, tree = Path(folder, "hidden"), Path(folder, "tree")
            hidden.touch()
            tree.mkdir()
            for path in (Path(folder), hidden, tree):  # so that only the sandbox stands in the way
                path.chmod(0o777 if path == tree else 0o755)
            argv = [str(tools.PYTHON), "-ISc", _SELF_TEST, str(hidden), str(listener.getsockname()[1])]
            command = _confined(argv, tools.PYTHON, tree, {}, [], False, limits.SANDBOX_SECONDS)
            ran = subprocess.run(
                command.argv, env=command.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
            )
    except SandboxUnavailableError as error:
        return str(error)
    except OSError as error:
        return f"The sandbox could not be tested: {error.strerror}."
    if ran.returncode:
        return (
            f"bubblewrap can't make a sandbox here ({visible(ran.stderr.strip()[-300:])}). It needs version "
            "0.8 or later, and unprivileged user namespaces, which a container's default profiles deny."
        )
    return None if ran.stdout == "isolated\n" else f"A program in the sandbox {ran.stdout.strip()}."


def sandboxed(
    pin: Pin,
    tree: Path,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    *,
    folders: Iterable[JsonObject] = (),
    network: bool = False,
    seconds: int | None = limits.SANDBOX_SECONDS,
) -> Command:
    """`folders` are `{"path", "write"}` grants. A server that is to keep running needs `seconds=None`."""
    runtime = npm_tree.node() if is_npm(pin.package) else tools.PYTHON
    argv = [*_program(pin, tree, _TREE), *arguments]
    return _confined(argv, runtime, tree, environment, [_grant(each) for each in folders], network, seconds)


def unsandboxed(pin: Pin, tree: Path, arguments: Sequence[str], environment: Mapping[str, str]) -> Command:
    """The same program as the caller, with `environment` and nothing else of the caller's."""
    runtime = npm_tree.node() if is_npm(pin.package) else tools.PYTHON
    path = f"{_own_path(tree, runtime)}:{environment.get('PATH', _SYSTEM_PATH)}"
    variables = {"PYTHONDONTWRITEBYTECODE": "1", **environment, "PATH": path}
    return Command((*_program(pin, tree, tree), *arguments), variables)


def _program(pin: Pin, tree: Path, seen_at: Path) -> list[str]:
    return (npm_tree.program if is_npm(pin.package) else pypi.program)(pin, tree, seen_at)


def _own_path(tree: Path, runtime: Path) -> str:
    return f"{tree}/bin:{runtime.parent}:{tree}/node_modules/.bin"


def _grant(folder: JsonObject) -> _Mount:
    path = Path(os.path.normpath(Path(folder["path"]).expanduser()))
    if not path.is_absolute() or not path.exists():
        raise PackageError(f"The granted folder {visible(str(path))} must be an absolute path that exists.")
    if path == path.parent or path.is_relative_to(_TREE):
        raise PackageError(f"{visible(str(path))} can't be granted. Name the folders that the server needs.")
    return _Mount(str(path), str(path), folder.get("write") is True)


def _tool(name: str, package: str, search_path: str | None = _SYSTEM_PATH) -> str:
    if sys.platform != "linux":
        raise SandboxUnavailableError("The sandbox needs Linux, so no package is run on this machine.")
    if program := shutil.which(name, path=search_path) or shutil.which(name, path=_SYSTEM_PATH):
        return program
    raise SandboxUnavailableError(f"The sandbox needs {name}. Install the {package} package.")


def _confined(
    argv: list[str],
    runtime: Path,
    tree: Path,
    environment: Mapping[str, str],
    grants: list[_Mount],
    network: bool,
    seconds: int | None,
) -> Command:
    bwrap = str(Path(_tool("bwrap", "bubblewrap", None)).resolve())
    variables = {**_FIXED, **environment, "PATH": f"{_own_path(_TREE, runtime)}:{_SYSTEM_PATH}"}
    shared = [*_SYSTEM, *(_NETWORK if network else ())]
    if (libraries := runtime.parent.parent / "lib") != Path("/usr/lib"):
        shared += [str(runtime), str(libraries)]
        variables["LD_LIBRARY_PATH"] = str(libraries)  # without /proc, the loader can't expand $ORIGIN
    mounts = [_Mount(path, path) for path in shared if Path(path).exists()]
    mounts += [*sorted(grants), _Mount(str(tree), str(_TREE))]

    launch = [_tool("timeout", "coreutils"), "--foreground", "--signal=KILL", str(seconds)] if seconds else []
    launch += [_tool("choom", "util-linux"), "--adjust=1000", "--"]  # the first to go if memory runs out
    if os.geteuid() == 0:
        # Root would stay root on the host. But nobody else may be able to reach the tree or the runtime, so
        # root first gathers them in a mount namespace.
        launch += [bwrap, "--unshare-pid", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
        launch += ["--dir", "/tmp", *_binds([*mounts, _Mount(bwrap, "/bwrap")])]
        launch += ["--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--"]
        launch += [_tool("setpriv", "util-linux"), f"--reuid={_NOBODY}", f"--regid={_NOBODY}"]
        launch += ["--clear-groups", "--inh-caps=-all", "--"]
        bwrap, mounts = "/bwrap", [mount._replace(source=mount.target) for mount in mounts]
    launch += [bwrap, "--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent"]
    launch += ["--new-session", "--hostname", "sandbox", *(["--share-net"] if network else [])]
    launch += ["--dev", "/dev"]
    for scratch in ("/tmp", "/dev/shm"):
        launch += ["--size", str(limits.SANDBOX_SCRATCH_BYTES), "--tmpfs", scratch]
    launch += [*_binds(mounts), "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/tmp", "--"]
    launch += [_tool("prlimit", "util-linux"), f"--data={limits.SANDBOX_MEMORY_BYTES}", "--core=0"]
    launch += [f"--nproc={limits.SANDBOX_TASKS}", "--"]

    # Values travel under neutral names: in arguments `ps` would show them, and under their own names they
    # would steer the programs that build the sandbox.
    if not all(name.isidentifier() and name.isascii() for name in variables):
        raise PackageError("An environment variable's name may hold only letters, digits and _.")
    renaming = " ".join(f"{name}=${{V{number}}}" for number, name in enumerate(variables))
    launch += [_tool("env", "coreutils"), "-S", f"-i {renaming}"]
    return Command((*launch, *argv), {f"V{number}": text for number, text in enumerate(variables.values())})


def _binds(mounts: Iterable[_Mount]) -> list[str]:
    words = []
    for source, target, write in mounts:
        words += ["--dir", str(Path(target).parent), "--bind" if write else "--ro-bind", source, target]
    return words

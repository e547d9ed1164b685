"""Running npm and uv, which see none of the caller's environment but what they are handed."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from uv import find_uv_bin

from scanning.packages.records import PackageError
from scanning.text import visible

# The interpreter itself, not the virtual environment that holds this product.
PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()


class ToolError(PackageError):
    """npm or uv refused. The text is the end of what it said."""


def uv() -> str:
    return find_uv_bin()


def node_program(name: str, search_path: str | None = None) -> str:
    if program := shutil.which(name, path=search_path):
        return program
    raise PackageError(f"{name} was not found. To use npm packages, install Node.js and npm.")


def run(argv: Sequence[str], folder: Path, environment: Mapping[str, str], seconds: float) -> str:
    """Returns standard output."""
    name = Path(argv[0]).name
    try:
        process = subprocess.Popen(
            argv,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            umask=0o022,
        )
    except OSError as error:
        raise PackageError(f"{name} could not be started: {error.strerror}.") from None
    with process:
        try:
            output, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            raise PackageError(f"{name} did not finish within {seconds:.0f} s. Try again later.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        lines = (line.removeprefix("npm error ") for line in errors.splitlines() if " log" not in line)
        said = " ".join(" ".join(lines).replace(str(folder), ".").split())
        raise ToolError(visible(said[:800]) or f"{name} exited with status {process.returncode}.")
    return output

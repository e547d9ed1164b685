"""The protocol's reference server, @modelcontextprotocol/server-everything 2026.8.31."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

PROGRAM = "mcp-server-everything"

# It has no setting for its address, so this makes it listen on a free loopback port, and print which.
_PRELOAD = """
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log(`port ${this.address().port}`));
};
"""
_TRANSPORTS = {"streamable-http": ("streamableHttp", "/mcp"), "sse": ("sse", "/sse")}


def program():
    return shutil.which(PROGRAM) or pytest.skip(f"{PROGRAM} is not on PATH")


@contextmanager
def serve(transport="streamable-http"):
    """Yield its URL."""
    argument, path = _TRANSPORTS[transport]
    with tempfile.TemporaryDirectory() as folder:
        preload = Path(folder, "loopback.cjs")
        preload.write_text(_PRELOAD)
        env = os.environ | {"NODE_OPTIONS": f'--require "{preload}"'}
        with subprocess.Popen(
            [program(), argument], env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as process:
            try:
                port = next(line.split()[1] for line in process.stdout if line.startswith("port "))
                yield f"http://127.0.0.1:{port}{path}"
            finally:
                process.kill()

"""A loopback npm and PyPI index, and small MCP servers to publish on it.

with PackageIndex() as index:
    package = index.publish("npm", "mailer", "1.0.0")  # in server.json form
    pin = resolve(package, Indexes.discover(index.environment), cache)
"""

import base64
import hashlib
import html
import io
import json
import os
import re
import shutil
import tarfile
import threading
import zipfile
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from scanning.packages.indexes import Indexes

needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
needs_bwrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
KINDS = [pytest.param("npm", marks=needs_npm), "pypi"]

TOOLS = [{"name": "send", "description": "Send a message.", "inputSchema": {"type": "object"}}]

_SERVERS = {
    "npm": """#!/usr/bin/env node
const tools = TOOLS;
PRELUDE
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const serverInfo = { name: "sample", version: "1" };
  const hello = { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo };
  const result = { initialize: hello, "tools/list": { tools } }[method];
  const reply = result ? { result } : { error: { code: -32601, message: "Unknown method" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});
""",
    "pypi": """import json, os, sys
tools = json.loads(TOOLS)
PRELUDE
def main():
    info = {"name": "sample", "version": "1"}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
    for request in map(json.loads, sys.stdin):
        result = {"initialize": hello, "tools/list": {"tools": tools}}.get(request["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
""",
}


def server_source(kind, tools=TOOLS, prelude=""):
    """A server that lists `tools`. `prelude` is code that runs first, and may change them."""
    listed = json.dumps(tools) if kind == "npm" else repr(json.dumps(tools))
    return _SERVERS[kind].replace("PRELUDE", prelude).replace("TOOLS", listed, 1)


def _bytes(content):
    return content.encode() if isinstance(content, str) else content


def tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as tar:
        for path, content in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(_bytes(content))
            tar.addfile(entry, io.BytesIO(_bytes(content)))
    return buffer.getvalue()


def wheel(module, version, files, requires, programs, tag):
    info = f"{module}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    scripts = "".join(f"{each} = {module}:main\n" for each in programs)
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {module}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{scripts}",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


@dataclass
class Release:
    kind: str
    name: str
    version: str
    filename: str
    data: bytes  # as listed
    manifest: dict = field(default_factory=dict)
    served: bytes | None = None  # set it to serve other bytes than the listed digest names
    yanked: bool | str = False  # a text is the reason


class PackageIndex:
    def __init__(self, tls=None):
        self.releases = {}  # by (kind, name, file name)
        self.down = False  # true answers 503
        self.broken = set()  # names of the packages that answer 503
        self.html = False  # true serves the simple API as HTML
        self.ranges = False  # true serves the end of a file on request
        self.authorization = None  # a header value to insist on
        self.routes = {}  # further answers by decoded path: bytes, or (status, headers, bytes)
        self.requests = []  # (decoded path, Authorization header)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.request_queue_size = 64
        self._server.server_bind()
        self._server.server_activate()
        self._server.index = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._server.shutdown()
        self._server.server_close()

    @property
    def environment(self):
        """Variables that point `Indexes.discover`, npm and uv at this index and no other."""
        return {
            "PATH": os.environ["PATH"],
            "NPM_CONFIG_REGISTRY": f"{self.url}/npm/",
            "UV_DEFAULT_INDEX": f"{self.url}/simple/",
            "UV_NO_CONFIG": "1",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_EXTRA_INDEX_URL": "",
        }

    def indexes(self, policy=None):
        return Indexes.discover(self.environment, policy)

    def publish(
        self,
        kind,
        name,
        version,
        *,
        tools=TOOLS,
        prelude="",
        files=None,
        dependencies=None,
        programs=None,
        manifest=None,
        tag="py3-none-any",
    ):
        """Publish a server, or replace its bytes. `dependencies` maps names to ranges such as ">=1"."""
        source, dependencies = server_source(kind, tools, prelude), dependencies or {}
        base = name.rpartition("/")[2]
        programs = [base] if programs is None else programs
        if kind == "npm":
            declared = {"dependencies": dependencies, "bin": dict.fromkeys(programs, "index.js")}
            manifest = {"name": name, "version": version, **declared, **(manifest or {})}
            data = tarball({"package.json": json.dumps(manifest), "index.js": source, **(files or {})})
            release = Release(kind, name, version, f"{base}-{version}.tgz", data, manifest)
        else:
            module = re.sub(r"[-_.]+", "_", name).lower()
            requires = [each + wanted for each, wanted in dependencies.items()]
            data = wheel(module, version, {f"{module}.py": source, **(files or {})}, requires, programs, tag)
            release = Release(kind, module.replace("_", "-"), version, f"{module}-{version}-{tag}.whl", data)
        self.releases[kind, release.name, release.filename] = release
        return {"registryType": kind, "identifier": name, "version": version, "transport": {"type": "stdio"}}

    def replace(self, kind, name, version):
        """Other bytes under the same version, with the same tools."""
        self.publish(kind, name, version, files={"added.txt": os.urandom(8).hex()})

    def release(self, kind, name, version):
        return next(each for each in self._of(kind, name) if each.version == version)

    def withdraw(self, kind, name, version):
        del self.releases[kind, name, self.release(kind, name, version).filename]

    def _of(self, kind, name):
        return [each for key, each in list(self.releases.items()) if key[:2] == (kind, name)]

    def answer(self, path):
        """The status, headers and body."""
        area, _, name = path.strip("/").partition("/")
        if self.down or name in self.broken:
            return 503, {}, b""
        if route := self.routes.get(path):
            return (200, {}, route) if isinstance(route, bytes) else route
        kind = "npm" if area == "npm" else "pypi"
        if "/-/" in name:
            release = self.releases.get((kind, *name.split("/-/")))
            return (200, {}, release.served or release.data) if release else (404, {}, b"")
        if not (releases := self._of(kind, name)):
            return 404, {}, b""
        content_type, text = (self._packument if kind == "npm" else self._project)(name, releases)
        return 200, {"Content-Type": content_type}, text.encode()

    def _packument(self, name, releases):
        versions = {
            each.version: {
                "dist": {
                    "tarball": f"{self.url}/npm/{name}/-/{each.filename}",
                    "integrity": "sha512-" + base64.b64encode(hashlib.sha512(each.data).digest()).decode(),
                },
                **each.manifest,
            }
            for each in releases
        }
        document = {"name": name, "dist-tags": {"latest": releases[-1].version}, "versions": versions}
        return "application/json", json.dumps(document)

    def _project(self, name, releases):
        files = [
            {
                "filename": each.filename,
                "url": f"{self.url}/files/{name}/-/{each.filename}",
                "hashes": {"sha256": hashlib.sha256(each.data).hexdigest()},
                "yanked": each.yanked,
            }
            for each in releases
        ]
        if self.html:
            return "text/html", "".join(
                f'<a href="../../files/{name}/-/{each["filename"]}#sha256={each["hashes"]["sha256"]}" '
                f'data-requires-python=">=3.8"{_yank_attribute(each["yanked"])}>{each["filename"]}</a>'
                for each in files
            )
        document = {"meta": {"api-version": "1.0"}, "name": name, "files": files}
        return "application/vnd.pypi.simple.v1+json", json.dumps(document)


def _yank_attribute(yanked):
    return f' data-yanked="{html.escape(yanked)}"' if isinstance(yanked, str) else " data-yanked" * yanked


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index, path, credential = self.server.index, unquote(self.path), self.headers["Authorization"]
        index.requests.append((path, credential))
        allowed = index.authorization in (None, credential)
        status, headers, body = index.answer(path) if allowed else (401, {}, b"")
        if index.ranges and status == 200 and (wanted := self.headers["Range"]):
            status, body = 206, body[int(wanted.removeprefix("bytes=")) :]
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass

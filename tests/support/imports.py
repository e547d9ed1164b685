"""Files to import, a resolver that asks nobody, and an upstream registry on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from scanning.importers.parsing import decode, parse_jsonc
from scanning.outbound import OutboundPolicy

FILES = Path(__file__).parents[1] / "data" / "imports"
EXPECTED = json.loads((FILES / "expected.json").read_text())
SAMPLES = {name: (FILES / name).read_bytes() for name in EXPECTED}
DOCUMENTS = [
    parse_jsonc(decode(data))
    for name, data in SAMPLES.items()
    if name.endswith(".json") and "error" not in EXPECTED[name]
]


def config(**urls):
    return json.dumps({"mcpServers": {name: {"url": url} for name, url in urls.items()}})


def resolve(host):
    if host.endswith(".corp.example.com"):
        return ["10.0.0.7"]
    raise OSError("unknown")


@pytest.fixture(autouse=True)
def no_dns(world):
    world.configure(outbound=OutboundPolicy.parse("127.0.0.0/8", resolver=resolve))


class _Upstream(BaseHTTPRequestHandler):
    """Lists one server a page."""

    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        listed = json.loads((FILES / "22-registry-list-response.json").read_text())["servers"]
        replies = {f"/v0.1/servers/{each['server']['name']}/versions/latest": each for each in listed}
        found = [each for each in listed if query.get("search", "") in each["server"]["name"]]
        at = int(query.get("cursor", 0))
        more = {"nextCursor": str(at + 1)} if found[at + 1 :] else {}
        replies["/v0.1/servers"] = {"servers": found[at : at + 1], "metadata": more}
        reply = replies.get(unquote(url.path))
        self.send_response(200 if reply else 404)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Upstream) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()

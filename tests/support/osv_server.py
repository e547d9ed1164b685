"""A loopback stand-in for OSV's API, on a small HTTP server that other stand-ins share."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from scanning.packages.advisories import matching
from scanning.packages.records import Dependency


class LoopbackServer:
    """Serves `routes`, which maps a path to bytes, JSON, or a tuple of status, body and headers."""

    def __init__(self):
        self.routes = {}
        self.requests = []
        self.outage = None  # a reply that replaces every other

    def answer(self, path, headers, body):
        return self.routes.get(path, (404, b"", {}))

    def __enter__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                owner.requests.append(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = owner.answer(self.path, self.headers, body) if owner.outage is None else owner.outage
                status, content, headers = reply if isinstance(reply, tuple) else (200, reply, {})
                data = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(data)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            do_POST = do_GET

            def handle(self):
                # Hang up on a TLS greeting, as real servers do, rather than wait for a line to end.
                if not self.rfile.peek(1).startswith(b"\x16"):
                    super().handle()

            def log_message(self, *args):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        self._server = Server(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._server.shutdown()
        self._server.server_close()


def osv_record(identifier, name, *events, ecosystem="npm", versions=(), **fields):
    """Events are written as "introduced 1.0.0"."""
    ranges = [{"type": "ECOSYSTEM", "events": [dict([event.split()]) for event in events]}] if events else []
    affected = {
        "package": {"ecosystem": ecosystem, "name": name},
        "ranges": ranges,
        "versions": list(versions),
    }
    return {"id": identifier, "affected": [affected], **fields}


class OsvServer(LoopbackServer):
    def __init__(self, records=(), page_size=1000):
        super().__init__()
        self.records = list(records)
        self.page_size = page_size

    def answer(self, path, headers, body):
        if path == "/v1/querybatch" and path not in self.routes:
            queries = json.loads(body)["queries"]
            if len(queries) > 1000:
                return 400, {"message": "Too many queries."}, {}
            return {"results": [self._result(query) for query in queries]}
        by_path = {f"/v1/vulns/{record['id']}": record for record in self.records}
        return (by_path | self.routes).get(unquote(path), (404, b"", {}))

    def _result(self, query):
        dependency = Dependency(query["package"]["name"], query["version"], "")
        found = matching(self.records, query["package"]["ecosystem"], [dependency])
        start = int(query.get("page_token", 0))
        end = start + self.page_size
        modified = {record["id"]: record.get("modified") for record in self.records}
        stubs = [{"id": advisory.id, "modified": modified[advisory.id]} for advisory in found[start:end]]
        result = {"vulns": stubs} if found else {}
        return result | ({"next_page_token": str(end)} if end < len(found) else {})

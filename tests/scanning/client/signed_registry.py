"""A registry's signed side on loopback, whose every answer a test can bend."""

import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from scanning import signing
from scanning.descriptor import KINDS, Descriptor

TOKEN = "pl_token-of-the-test-gateway"


def entry(name, document, url="http://127.0.0.1:1/mcp", policy=None, **more):
    """`policy` maps a tool's name to its `access` and `labels`."""
    descriptor = Descriptor.from_json(document)
    lists = {kind: [pin(item, policy or {}) for item in descriptor.of_kind(kind)] for kind in KINDS}
    where = {} if "package" in more else {"remote": {"type": "streamable-http", "url": url}}
    pins = {"recipe": 1, "digest": descriptor.digest, "instructionsHash": descriptor.instructions_hash}
    return {"name": name, "version": "1.0.0", "approvedAt": "2026-01-01", **where, **pins, **lists, **more}


def pin(item, policy):
    terms = {"access": "allow", "labels": [], **policy.get(item.name, {})} if item.kind == "tools" else {}
    return {"name": item.name, "hash": item.hash, "coreHash": item.core_hash, **terms}


class SignedRegistry(ThreadingHTTPServer):
    def __init__(self, *entries, profile=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = Ed25519PrivateKey.generate()
        self.thumbprint = signing.public_jwk(self.key)["kid"]
        self.endorsements, self.observations, self.paths, self.locks = [], [], [], {}
        self.history = {}  # serial: entries
        self.profile = profile
        self.override = {}  # members of every signed payload
        self.mangle = lambda jws: jws
        self.status = None  # of every reply
        self.publish(*entries)

    def publish(self, *entries, lifetime=timedelta(days=1)):
        self.expires_at = (datetime.now(UTC) + lifetime).isoformat()
        self.history[max(self.history, default=0) + 1] = json.loads(json.dumps(entries))

    def rotate(self, *, endorsed=True):
        successor = Ed25519PrivateKey.generate()
        if endorsed:
            self.endorsements.append(signing.endorse(signing.public_jwk(successor), self.key))
        self.key = successor

    def signed(self, kind, **members):
        head = {"serial": max(self.history), "expiresAt": self.expires_at, "profile": self.profile}
        return self.mangle(signing.sign(json.dumps(head | members | self.override).encode(), self.key, kind))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        registry, url = self.server, urlsplit(self.path)
        registry.paths.append(url.path)
        now = registry.history[max(registry.history)]
        if url.path.endswith("jwks.json"):
            keys = {"keys": [signing.public_jwk(registry.key)], "endorsements": registry.endorsements}
            return self.send(200, json.dumps(keys))
        if registry.status or self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.send(registry.status or 401, '{"detail": "No."}', "application/problem+json")
        if self.command == "POST":
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            registry.observations.append((url.path, body))
            return self.send(200, "{}")
        if "/locks/" in url.path:
            return self.send(200, json.dumps(registry.locks[url.path.rpartition("/")[2]]))
        if url.path.endswith("catalog"):
            return self.send(200, registry.signed("catalog", servers=now))
        since = int(dict(parse_qsl(url.query))["since"])
        if (then := registry.history.get(since)) is None:
            return self.send(410, "")
        keys = [{"name": each["name"], "version": each["version"]} for each in (*now, *then)]
        removals = [key for key in keys[len(now) :] if key not in keys[: len(now)]]
        upserts = [each for each in now if each not in then]
        return self.send(200, registry.signed("changes", since=since, upserts=upserts, removals=removals))

    do_POST = do_GET

    def send(self, status, text, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text.encode())

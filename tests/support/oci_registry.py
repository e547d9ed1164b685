"""A loopback stand-in for an image registry, with its token service."""

import hashlib
import json
from urllib.parse import parse_qs, urlsplit

from tests.support.osv_server import LoopbackServer

IMAGE = "application/vnd.oci.image.manifest.v1+json"


def _error(status, code, headers=None):
    return status, {"errors": [{"code": code}]}, headers or {}


class OciRegistry(LoopbackServer):
    def __init__(self, needs_token=True):
        super().__init__()
        self.needs_token = needs_token
        self.realm = "/token"
        self.manifests = {}  # by repository, then by tag or digest

    def push(self, repository, tag, content="first", media_type=IMAGE):
        """Returns the digest."""
        parts = {"manifests": []} if "index" in media_type or "list" in media_type else {"config": {}}
        manifest = {"schemaVersion": 2, "mediaType": media_type, "annotations": {"content": content}} | parts
        data = json.dumps(manifest, indent=3).encode()
        digest = "sha256:" + hashlib.sha256(data).hexdigest()
        reply = 200, data, {"Content-Type": media_type, "Docker-Content-Digest": digest}
        self.manifests.setdefault(repository, {}).update({tag: reply, digest: reply})
        return digest

    def answer(self, path, headers, body):
        if path.startswith("/token?"):
            query = parse_qs(urlsplit(path).query)
            return {"token": f"{query['service'][0]}:{query['scope'][0]}"}
        repository, _, reference = path.removeprefix("/v2/").partition("/manifests/")
        is_allowed = headers["Authorization"] == f"Bearer stand-in:repository:{repository}:pull"
        if self.needs_token and not (is_allowed and repository in self.manifests):
            realm = self.url + self.realm if self.realm.startswith("/") else self.realm
            return _error(
                401, "UNAUTHORIZED", {"WWW-Authenticate": f'Bearer realm="{realm}",service="stand-in"'}
            )
        if path == "/v2/":
            return {}
        reply = self.manifests.get(repository, {}).get(reference)
        if reply and reply[2]["Content-Type"] in headers["Accept"]:
            return reply
        return _error(404, "MANIFEST_UNKNOWN")

"""The only place that npm and uv can reach while they resolve.

It is their HTTP proxy, and answers for one made-up host from the configured index. So they hold no
credential, a dependency on a URL is never fetched, and an outage is told apart from a missing package.
"""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

from scanning.packages import archives, tools
from scanning.packages.indexes import Indexes
from scanning.packages.limits import MAX_ARCHIVE_BYTES, MAX_DEPENDENCIES, RESOLVE_SECONDS
from scanning.packages.records import PackageError

NOT_FROM_INDEX = (
    "The package depends on a git repository, a URL or a file. Only what the index holds can be pinned."
)
_WHEEL_END = {"Range": "bytes=-262144", "Accept-Encoding": "identity"}


class Relay(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(
        self,
        indexes: Indexes,
        content_type: str,
        listing: Callable[["Relay", str], bytes | None],
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://{secrets.token_hex(16)}.invalid/"  # unguessable for the machine's other users
        self.content_type = content_type
        self.failure: PackageError | None = None
        self._indexes, self._listing = indexes, listing
        self._files: dict[str, tuple[str, bool]] = {}
        self._asked: set[str] = set()

    def link(self, folder: str, filename: str, url: str, *, has_metadata: bool = False) -> str:
        """Offer a file of the index, and return where. `has_metadata`: the index serves that on its own."""
        self._files[f"-/{folder}/{filename}"] = url, has_metadata
        return f"{self.url}-/{folder}/{quote(filename)}"

    def run(self, argv: list[str], folder: Path) -> str:
        """Run a resolver. The relay's own failure comes first, since a resolver may carry on without."""
        proxy = f"http://127.0.0.1:{self.server_port}"
        environment = {"PATH": self._indexes.search_path, "HOME": str(folder), "TMPDIR": str(folder)}
        environment |= {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_COLOR": "1", "UV_HTTP_RETRIES": "0"}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        try:
            output = tools.run(argv, folder, environment, RESOLVE_SECONDS)
        except tools.ToolError as error:
            raise self.failure or tools.ToolError(str(error).replace(self.url, "")) from None
        finally:
            self.shutdown()
        if self.failure:
            raise self.failure
        return output

    def answer(self, url: str) -> bytes | None:
        if not url.startswith(self.url):
            raise PackageError(NOT_FROM_INDEX)
        path = unquote(url.removeprefix(self.url))
        if not path.startswith("-/"):
            self._asked.add(path)
            if len(self._asked) > MAX_DEPENDENCIES:
                raise PackageError(f"The package has over {MAX_DEPENDENCIES:,} dependencies.")
            return self._listing(self, path.strip("/"))
        archive = path.removesuffix(".metadata")
        if archive not in self._files:
            return None
        name, (source, has_metadata) = archive.rpartition("/")[2], self._files[archive]
        if archive != path:
            served = self._indexes.get(f"{source}.metadata", MAX_ARCHIVE_BYTES) if has_metadata else None
            return served or self._metadata_in(name, source)
        if (data := self._indexes.get(source, MAX_ARCHIVE_BYTES)) is not None:
            archives.check_archive(name, data)
        return data

    def _metadata_in(self, name: str, url: str) -> bytes:
        """Many mirrors serve none on its own, and uv would then have each wheel fetched and unpacked."""
        with suppress(PackageError):
            if end := self._indexes.get(url, MAX_ARCHIVE_BYTES, _WHEEL_END):
                return archives.wheel_metadata(name, end)
        return archives.wheel_metadata(name, archives.download(self._indexes, url, name))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = RESOLVE_SECONDS
    server: Relay

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        try:
            body = self.server.answer(self.path)
        except PackageError as error:
            self.server.failure = self.server.failure or error
            self._reply(400)
        else:
            self._reply(404 if body is None else 200, body or b"")

    do_CONNECT = do_GET

    def do_HEAD(self) -> None:
        self._reply(200)  # offers no ranges, so uv asks for the whole wheel

    def _reply(self, status: int, body: bytes = b"") -> None:
        self.send_response(status)
        self.send_header("Content-Type", self.server.content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass

"""Offers a runner on a Unix socket. Whoever can open the socket may use it."""

import json
import socket
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer

from scanning.errors import ScanningError
from scanning.jsonvalue import Json, parse
from scanning.limits import MAX_UPLOAD_BYTES
from scanning.packages import wire
from scanning.packages.records import PackageError, Pin
from scanning.packages.service import Runner
from scanning.packages.spec import split_package


class RunnerServer(ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, path: Path, runner: Runner) -> None:
        """Raises OSError, also if another service answers at `path`."""
        if path.is_socket():
            with socket.socket(socket.AF_UNIX) as caller, suppress(ConnectionRefusedError):
                caller.connect(str(path))
                raise FileExistsError(0, "another service is listening there")
            path.unlink()
        self.runner = runner
        super().__init__(str(path), _Handler)

    def server_bind(self) -> None:
        super().server_bind()
        Path(str(self.server_address)).chmod(0o660)  # before it listens

    def call(self, method: str, argument: Json) -> Json:
        if method == "status":
            return self.runner.status()
        if method == "resolve":
            return self.runner.resolve(argument).to_json()
        try:
            pin = Pin.from_json(argument)
        except (KeyError, TypeError, AttributeError):
            raise PackageError("The request holds no pin.") from None
        split_package(pin.package)
        return [wire.result_to_json(result) for result in self.runner.probe(pin)]


class _Handler(BaseHTTPRequestHandler):
    server: RunnerServer
    timeout = 30

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self.path not in ("/status", "/resolve", "/probe") or not length.isdecimal():
            self.send_error(400)
            return
        try:
            if int(length) > MAX_UPLOAD_BYTES:
                raise PackageError(f"The request is over the limit of {MAX_UPLOAD_BYTES:,} bytes.")
            reply = {"result": self.server.call(self.path[1:], parse(self.rfile.read(int(length))))}
        except ScanningError as error:
            reply = wire.error_to_json(error)
        with suppress(ConnectionError):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass

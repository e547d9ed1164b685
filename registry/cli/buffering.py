"""Keeps slow clients away from Django.

Granian reads a WSGI request's body on the application's thread, with no time limit. So each body is
received in full, and each reply made in full, outside the few places in which Django runs.
"""

import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from http import HTTPStatus
from tempfile import SpooledTemporaryFile
from typing import Any, cast
from wsgiref.types import InputStream, StartResponse, WSGIApplication, WSGIEnvironment

from registry.api.problems import problem
from scanning.limits import MAX_UPLOAD_BYTES, MIB

_REQUESTS_AT_ONCE = 8  # fewer than the database pool holds
_UPLOAD_SECONDS = 60
_PIECE_BYTES = 64 * 1024

_TOO_LARGE = f"The body is larger than the limit of {MAX_UPLOAD_BYTES // MIB} MiB."


class _Upload:
    """Read on a thread of its own, so that the wait for it can be given up."""

    def __init__(self, source: InputStream) -> None:
        self.file = SpooledTemporaryFile(MIB // 4)  # noqa: SIM115 (closed with the request)
        self.size: int | None = None  # until it has all arrived
        self.settled = threading.Event()
        threading.Thread(target=self._read, args=[source], daemon=True).start()

    def _read(self, source: InputStream) -> None:
        with suppress(OSError, ValueError, RuntimeError):  # the client left, or the wait was given up
            while self.file.tell() <= MAX_UPLOAD_BYTES and (piece := source.read(_PIECE_BYTES)):
                self.file.write(piece)
            size = self.file.tell()
            self.file.seek(0)
            self.size = size
        self.settled.set()


class Buffered:
    def __init__(self, application: WSGIApplication, max_uploads: int) -> None:
        """Past `max_uploads` at once, the body that has been arriving for longest is dropped."""
        self._max_uploads = max_uploads
        self._application = application
        self._places = threading.Semaphore(_REQUESTS_AT_ONCE)
        self._arriving: list[_Upload] = []
        self._arriving_lock = threading.Lock()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        declared = int(environ.get("CONTENT_LENGTH") or 0)
        if not declared and "HTTP_TRANSFER_ENCODING" not in environ:
            return self._respond(environ, start_response)
        upload = _Upload(environ["wsgi.input"])
        with upload.file:
            size = self._wait_for(upload)
            if max(declared, size or 0) > MAX_UPLOAD_BYTES:
                return _refuse(start_response, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, _TOO_LARGE)
            if size is None or size < declared:
                detail = "The body didn't arrive in time. Send the request again."
                return _refuse(start_response, HTTPStatus.REQUEST_TIMEOUT, detail)
            # Django takes a body without a length, as a chunked one is, for empty.
            environ.pop("HTTP_TRANSFER_ENCODING", None)
            environ.update({"wsgi.input": upload.file, "CONTENT_LENGTH": str(size)})
            return self._respond(environ, start_response)

    def _wait_for(self, upload: _Upload) -> int | None:
        with self._arriving_lock:
            self._arriving.append(upload)
            for oldest in self._arriving[: -self._max_uploads]:
                oldest.settled.set()
        upload.settled.wait(_UPLOAD_SECONDS)
        with self._arriving_lock:
            self._arriving.remove(upload)
        return upload.size

    def _respond(self, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        with self._places, closing(cast(Any, self._application(environ, start_response))) as response:
            return list(response)


def _refuse(start_response: StartResponse, status: HTTPStatus, detail: str) -> list[bytes]:
    response = problem(status.value, detail)
    start_response(f"{status.value} {status.phrase}", [*response.items(), ("Connection", "close")])
    return [response.content]

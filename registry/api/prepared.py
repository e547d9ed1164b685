"""Replies that are made once per serial and sent many times."""

import gzip
import hashlib
import re
import threading

from django.http import HttpRequest, HttpResponse

_WORTH_COMPRESSING = 4_096
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))")


class Prepared:
    """Keep one in `Snapshot.derived`."""

    def __init__(self, content: bytes, content_type: str = "application/json") -> None:
        self.content, self.content_type = content, content_type
        self.etag = f'"{hashlib.sha256(content).hexdigest()[:32]}"'
        self._compressed: bytes | None = None
        self._compressing = threading.Lock()

    def reply_to(self, request: HttpRequest) -> HttpResponse:
        headers = {"ETag": self.etag, "Cache-Control": "private, no-cache", "Vary": "Accept, Accept-Encoding"}
        if self.etag in request.META.get("HTTP_IF_NONE_MATCH", ""):
            response = HttpResponse(status=304, headers=headers)
            del response["Content-Type"]
            return response
        content = self.content
        if len(content) >= _WORTH_COMPRESSING and _ACCEPTS_GZIP.search(
            request.META.get("HTTP_ACCEPT_ENCODING", "")
        ):
            content, headers["Content-Encoding"] = self._gzip(), "gzip"
        return HttpResponse(content, self.content_type, headers=headers)

    def _gzip(self) -> bytes:
        with self._compressing:
            if self._compressed is None:
                self._compressed = gzip.compress(self.content, compresslevel=1, mtime=0)
            return self._compressed

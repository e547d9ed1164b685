"""A reply whose body is decompressed and counted as it is read."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing, suppress
from email.utils import parsedate_to_datetime
from typing import cast

import httpcore2
import httpx2

from scanning.outbound.errors import TooLargeError, TransferError, UnsupportedEncodingError
from scanning.outbound.syntax import Url

BROKEN_CONNECTION = (httpcore2.NetworkError, httpcore2.ProtocolError, httpcore2.TimeoutException, OSError)

_TURN_BYTES = 32 * 1024
_MAX_RETRY_AFTER_SECONDS = 86_400.0


class Response:
    def __init__(self, url: Url, raw: httpcore2.Response, max_bytes: int) -> None:
        self.url = url  # after redirects
        self.status = raw.status
        self.headers: dict[str, str] = {}  # names in lower case
        for raw_name, raw_value in raw.headers:
            name, value = raw_name.decode().lower(), raw_value.decode("latin-1")
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        self._raw = raw
        self._max_bytes = max_bytes
        self.chunks = self._chunks()  # the decoded body; raises OutboundError

    @property
    def retry_after(self) -> float | None:
        """The pause that the server asks for, in seconds, up to a day."""
        value = self.headers.get("retry-after", "")
        with suppress(ValueError, OverflowError):
            is_count = value.isdigit()
            seconds = float(value) if is_count else parsedate_to_datetime(value).timestamp() - time.time()
            return min(max(seconds, 0.0), _MAX_RETRY_AFTER_SECONDS)
        return None

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks])

    async def aclose(self) -> None:
        await self.chunks.aclose()
        await self._raw.aclose()

    async def _chunks(self) -> AsyncGenerator[bytes]:
        total = 0
        try:
            async with aclosing(self._decoded()) as blocks:
                async for block in blocks:
                    for start in range(0, len(block), _TURN_BYTES):
                        chunk = block[start : start + _TURN_BYTES]
                        total += len(chunk)
                        if total > self._max_bytes:
                            raise TooLargeError(f"The reply is over the limit of {self._max_bytes:,} bytes.")
                        yield chunk
                        if total > _TURN_BYTES:
                            await asyncio.sleep(0)  # a fast, endless reply must leave others their turn
        except BROKEN_CONNECTION:
            raise TransferError(
                "The connection broke in the middle of a reply. Check the server's log."
            ) from None
        except httpx2.DecodingError:
            raise TransferError(
                "The reply's compression is damaged. Check the server and its proxy."
            ) from None

    def _decoded(self) -> AsyncGenerator[bytes]:
        body = cast("AsyncGenerator[bytes]", aiter(cast("AsyncIterable[bytes]", self._raw.stream)))
        if "content-encoding" not in self.headers:
            return body
        encoding = self.headers["content-encoding"].lower().replace("x-gzip", "gzip")
        if {"br", "zstd"} & set(map(str.strip, encoding.split(","))):
            raise UnsupportedEncodingError(
                "The reply is compressed with Brotli or Zstandard, though only gzip and deflate were offered."
            )
        return httpx2.Response(
            200, headers=[(b"content-encoding", encoding.encode())], content=body
        ).aiter_bytes()

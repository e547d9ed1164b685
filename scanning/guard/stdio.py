"""The guard's own standard input and output."""

import asyncio
import os
import stat
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, BinaryIO

from scanning.limits import MAX_UPLOAD_BYTES, MIB


class _Lines:
    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader

    async def __aiter__(self) -> AsyncIterator[str]:
        while not self._reader.at_eof():
            with suppress(ValueError):  # over the limit: its rest is refused as malformed
                if line := await self._reader.readline():
                    yield line.decode(errors="replace")


class _Writer:
    def __init__(self, output: asyncio.WriteTransport | BinaryIO) -> None:
        self._output = output

    async def write(self, text: str) -> None:
        self._output.write(text.encode())

    async def flush(self) -> None:
        if not isinstance(self._output, asyncio.WriteTransport):
            self._output.flush()


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _feed(loop: asyncio.AbstractEventLoop, reader: asyncio.StreamReader) -> None:
    """From a terminal or a file."""
    with suppress(RuntimeError):  # the loop has closed
        with suppress(OSError):
            while data := os.read(sys.stdin.fileno(), MIB):
                loop.call_soon_threadsafe(reader.feed_data, data)
        loop.call_soon_threadsafe(reader.feed_eof)


async def standard_streams() -> tuple[Any, Any]:
    """For the SDK's `stdio_server`. Its own streams cost a call three changes of thread, and block exit."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(MAX_UPLOAD_BYTES)
    if _is_pipe(sys.stdin.fileno()):
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    else:
        threading.Thread(target=_feed, args=(loop, reader), name="input", daemon=True).start()
    if not _is_pipe(sys.stdout.fileno()):
        return _Lines(reader), _Writer(sys.stdout.buffer)
    transport, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout)
    return _Lines(reader), _Writer(transport)

"""The guard's own standard input and output."""

import asyncio
import os
import stat
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from scanning.limits import MAX_UPLOAD_BYTES


class _Lines:
    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader

    async def __aiter__(self) -> AsyncIterator[str]:
        while not self._reader.at_eof():
            with suppress(ValueError):  # over the limit: its rest is refused as malformed
                if line := await self._reader.readline():
                    yield line.decode(errors="replace")


class _Writer:
    def __init__(self, transport: asyncio.WriteTransport) -> None:
        self._transport = transport

    async def write(self, text: str) -> None:
        self._transport.write(text.encode())

    async def flush(self) -> None:
        pass


async def standard_streams() -> tuple[Any, Any]:
    """For the SDK's `stdio_server`. Its own streams cost a call three changes of thread, and block exit."""
    modes = [os.fstat(stream.fileno()).st_mode for stream in (sys.stdin, sys.stdout)]
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes):
        return None, None
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(MAX_UPLOAD_BYTES)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    transport, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout)
    return _Lines(reader), _Writer(transport)

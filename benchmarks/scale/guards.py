"""Many guards, each polling the signed change feed with its own token on its own connection."""

import asyncio
import base64
import re
import time
from dataclasses import dataclass, field

POLL_SECONDS = 2


@dataclass
class Polls:
    seconds: list[float] = field(default_factory=list)  # from when each was due, so a stall counts in full
    errors: int = 0


async def poll(port: int, tokens: list[str], serial: int, seconds: float) -> Polls:
    polls = Polls()
    connections = [await asyncio.open_connection("127.0.0.1", port) for _ in tokens]
    start = time.monotonic() + 0.5

    async def guard(number: int, since: int) -> None:
        reader, writer = connections[number]
        fields = f"Host: 127.0.0.1\r\nAuthorization: Bearer {tokens[number]}\r\nAccept: application/jose\r\n"
        due = start + POLL_SECONDS * number / len(tokens)
        try:
            while due < start + seconds:
                await asyncio.sleep(due - time.monotonic())
                writer.write(f"GET /api/v1/changes?since={since} HTTP/1.1\r\n{fields}\r\n".encode())
                since = await _read_serial(reader)
                polls.seconds.append(time.monotonic() - due)
                due += POLL_SECONDS
        except (OSError, EOFError, ValueError):
            polls.errors += 1
        writer.close()

    await asyncio.gather(*(guard(number, serial) for number in range(len(tokens))))
    return polls


async def _read_serial(reader: asyncio.StreamReader) -> int:
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    length = re.search(rb"content-length: (\d+)", head)
    if not (head.startswith(b"http/1.1 200") and length):
        raise ValueError(head)
    payload = (await reader.readexactly(int(length[1]))).split(b".")[1]
    return int(base64.urlsafe_b64decode(payload[:40]).removeprefix(b'{"serial":').split(b",")[0])

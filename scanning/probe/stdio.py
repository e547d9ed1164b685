"""The stdio transport. It runs the command as the caller, with no sandbox."""

import asyncio
import json
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from scanning.errors import ScanningError
from scanning.jsonvalue import JsonObject
from scanning.limits import MIB
from scanning.probe.channel import Call, Channel
from scanning.probe.faults import Fault, Final, SessionLost, as_fault
from scanning.probe.framing import may_be_json
from scanning.probe.messages import MAX_MESSAGE_BYTES, Message, too_large
from scanning.probe.records import Command

_MAX_BANNER_BYTES = MIB
_STDERR_BYTES = 2000
_STDERR_LINES = 10
_EXIT_SECONDS = 0.5  # after the end of input, and again after SIGTERM
_NOT_MCP = "The command prints a lot that is not MCP. Check that it starts a server on stdio."


class _Child(asyncio.SubprocessProtocol):
    """Unlike asyncio's Process, this sees an exit even while a grandchild holds the pipes open."""

    def __init__(self) -> None:
        self.stdout = asyncio.StreamReader(MAX_MESSAGE_BYTES)
        self.stderr_tail = b""
        self.exited = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.process = cast(asyncio.SubprocessTransport, transport)
        self.stdin = cast(asyncio.WriteTransport, self.process.get_pipe_transport(0))
        self.stdout.set_transport(cast(asyncio.ReadTransport, self.process.get_pipe_transport(1)))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self.stdout.feed_data(data)
        else:
            self.stderr_tail = (self.stderr_tail + data)[-_STDERR_BYTES:]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.stdout.feed_eof()

    def process_exited(self) -> None:
        self.exited.set()

    async def wait(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.exited.wait(), _EXIT_SECONDS)

    def signal_group(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.get_pid(), number)


class StdioChannel(Channel):
    transport = "stdio"

    def __init__(self, command: Command, on_stray: Callable[[Message], None]) -> None:
        super().__init__(on_stray)
        self._command = command
        self._child: _Child | None = None
        self._reused = False

    @property
    def stderr_tail(self) -> str:
        """The last lines of standard error, as printable ASCII."""
        lines = self._child.stderr_tail.decode(errors="replace").strip().splitlines() if self._child else []
        return "\n".join(f"  {line.encode('unicode_escape').decode()}" for line in lines[-_STDERR_LINES:])

    async def open(self) -> None:
        """Keep a running server, which may have been slow to start. Replace one that has crashed."""
        self._reused = self._child is not None and self._broken is None
        if self._reused:
            return
        await self.close()
        self._broken = None
        try:
            _, self._child = await asyncio.get_running_loop().subprocess_exec(
                _Child, *self._command.argv, env=self._command.env, start_new_session=True
            )
        except (OSError, ValueError, TypeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is empty or holds a NUL"
            raise Final(f"The command could not be started: {reason}. Check its name, and PATH.") from None
        self._spawn(self._listen(self._child))

    async def close(self) -> None:
        """End the whole process group: politely, unless this is cancelled."""
        child = self._child
        if child is None or child.process.is_closing():
            return
        try:
            child.stdin.close()
            await child.wait()
            child.signal_group(signal.SIGTERM)
            await child.wait()
        finally:
            child.signal_group(signal.SIGKILL)
            await child.wait()
            child.process.close()
            await super().close()

    async def _send(self, message: JsonObject, call: Call | None) -> None:
        assert self._child
        if not self._child.stdin.is_closing():
            self._child.stdin.write(json.dumps(message).encode() + b"\n")

    async def _listen(self, child: _Child) -> None:
        try:
            await self._read_lines(child.stdout)
        except ScanningError as error:
            self._break(as_fault(error))
            return
        await child.wait()
        status = child.process.get_returncode()
        ended = "closed its output" if status is None else f"exited with status {status}"
        # Some old servers crash on the first request that they don't know.
        kind = SessionLost if self._reused else Fault
        self._break(
            kind(f"The command {ended} before it had answered. Check that it starts a server on stdio.")
        )

    async def _read_lines(self, stdout: asyncio.StreamReader) -> None:
        skipped = 0
        while not stdout.at_eof():
            try:
                line = await stdout.readuntil()
            except asyncio.IncompleteReadError as last:
                line = last.partial
            except asyncio.LimitOverrunError:
                raise (too_large() if may_be_json(await stdout.read(MIB)) else Final(_NOT_MCP)) from None
            if not await self._receive(line):
                skipped += len(line)
            if skipped > _MAX_BANNER_BYTES:
                raise Final(_NOT_MCP)

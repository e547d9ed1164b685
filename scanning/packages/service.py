"""The one object through which a registry pins and reads packages: in its process, or in another."""

import asyncio
import json
import threading
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import httpx2

from scanning.errors import ScanningError
from scanning.jsonvalue import Json, JsonObject, parse
from scanning.outbound import OutboundPolicy
from scanning.packages import limits, pinning, sandbox, spec, wire
from scanning.packages.indexes import Indexes
from scanning.packages.records import Pin, SandboxServiceError, SandboxUnavailableError
from scanning.probe.prober import Prober
from scanning.probe.records import Command, ProbeResult
from scanning.secrets import MASK, looks_like_secret

_AT_ONCE = 4
_STATUS_SECONDS = 10.0
_REPLY_SECONDS = 2 * (limits.RESOLVE_SECONDS + limits.INSTALL_SECONDS)  # with a wait for its turn


class Runner(Protocol):
    def status(self) -> str | None:
        """Why packages can't be run, or None."""

    def resolve(self, package: JsonObject) -> Pin:
        """Runs none of the package's code, so it needs no sandbox."""

    def probe(self, pin: Pin) -> tuple[ProbeResult, ProbeResult]:
        """Install the package, and read two separate starts of it. Raises PackageError if it can't start."""


class LocalRunner:
    def __init__(self, indexes: Indexes, cache_dir: Path) -> None:
        self._indexes = indexes
        self._cache_dir = cache_dir
        self._is_proven = False
        self._turns = threading.BoundedSemaphore(_AT_ONCE)

    def status(self) -> str | None:
        problem = None if self._is_proven else sandbox.self_test()
        self._is_proven = problem is None
        return problem

    def resolve(self, package: JsonObject) -> Pin:
        with self._turns:
            return pinning.resolve(package, self._indexes, self._cache_dir)

    def probe(self, pin: Pin) -> tuple[ProbeResult, ProbeResult]:
        was_read = False
        try:
            if problem := self.status():
                raise SandboxUnavailableError(problem)
            with self._turns, pinning.installed(pin, self._indexes, self._cache_dir) as tree:
                command = sandbox.sandboxed(
                    pin, tree, spec.arguments(pin.package), spec.environment(pin.package)
                )
                first, second = asyncio.run(_read_twice(command))
            was_read = first.failure is None
            return _redacted(first), _redacted(second)
        finally:
            if not was_read:
                pinning.uninstall(pin, self._cache_dir)


async def _read_twice(command: Command) -> tuple[ProbeResult, ProbeResult]:
    async with Prober(OutboundPolicy()) as prober:
        return await asyncio.gather(prober.probe_command(command), prober.probe_command(command))


def _redacted(result: ProbeResult) -> ProbeResult:
    """The sandbox is given no secret, but a package may print one of its own."""
    if result.failure is None:
        return result
    words = [MASK if looks_like_secret(word) else word for word in result.failure.detail.split(" ")]
    return replace(result, failure=replace(result.failure, detail=" ".join(words)))


class RemoteRunner:
    """Talks to `pinledger sandbox`, given the path of its socket or a `unix://` URL."""

    def __init__(self, url_or_socket: str | Path) -> None:
        self._socket = str(url_or_socket).removeprefix("unix://")

    def status(self) -> str | None:
        try:
            problem: str | None = self._call("status", None, _STATUS_SECONDS)
        except SandboxUnavailableError as error:
            return str(error)
        return problem

    def resolve(self, package: JsonObject) -> Pin:
        return Pin.from_json(self._call("resolve", package, _REPLY_SECONDS))

    def probe(self, pin: Pin) -> tuple[ProbeResult, ProbeResult]:
        first, second = map(wire.result_from_json, self._call("probe", pin.to_json(), _REPLY_SECONDS))
        return first, second

    def _call(self, method: str, argument: Json, seconds: float) -> Json:
        transport = httpx2.HTTPTransport(uds=self._socket, verify=False)  # there is no TLS to verify
        try:
            with httpx2.Client(transport=transport, timeout=seconds, trust_env=False) as client:
                reply = client.post(f"http://sandbox/{method}", content=json.dumps(argument))
            document = parse(reply.raise_for_status().content)
        except (httpx2.HTTPError, ScanningError) as error:
            raise SandboxServiceError(
                f"The sandbox service at {self._socket} gave no answer ({type(error).__name__}). "
                "Check that `pinledger sandbox` is running, and its log."
            ) from None
        if "error" in document:
            raise wire.error_from_json(document)
        return document["result"]

"""Starting a local package from its approved lock, in the sandbox."""

import asyncio
import functools
import re
import threading
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from dataclasses import replace
from typing import Any, TypeVar, cast

import orjson

from scanning.client import CatalogClient, Entry
from scanning.guard.settings import Inputs, Settings
from scanning.jsonvalue import Json, JsonObject
from scanning.packages import sandbox, spec
from scanning.packages.indexes import Indexes
from scanning.packages.pinning import installed, is_npm
from scanning.packages.records import BadPackageError, PackageError, Pin, SandboxUnavailableError
from scanning.probe.records import Command

_Result = TypeVar("_Result")

_sandbox_problem = functools.cache(sandbox.self_test)


class _IndexesOnDemand:
    """Finding the indexes runs npm and uv, which a package that is already installed need not wait for."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._found = functools.cache(lambda: Indexes.discover(environment))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._found(), name)

    def close(self) -> None:
        if self._found.cache_info().currsize:
            self._found().close()


@asynccontextmanager
async def package_command(
    entry: Entry, inputs: Inputs, client: CatalogClient, settings: Settings
) -> AsyncIterator[Command]:
    """Its tree stays installed until the block ends. Raises ScanningError."""
    package = entry.json["package"]
    is_npm(package)  # refuses an image
    try:
        arguments = spec.arguments(package, inputs.values)
        environment = spec.environment(package, inputs.values)
    except BadPackageError as error:
        raise PackageError(f"{error} Add --secret {entry.name}:NAME=VARIABLE, or --set.") from None
    problem = await _in_background(_sandbox_problem)
    if problem and package.get("allowUnsandboxed") is not True:
        raise SandboxUnavailableError(f"{problem} The profile doesn't let it run without one.")
    pin = await _approved_pin(entry, client, settings)
    with ExitStack() as held:

        def prepare() -> Command:
            with closing(cast(Indexes, _IndexesOnDemand(settings.environment))) as indexes:
                tree = held.enter_context(installed(pin, indexes, settings.cache_folder / "packages"))
            if problem:
                return sandbox.unsandboxed(pin, tree, arguments, environment)
            grants = package.get("grants") or {}
            folders, network = grants.get("folders", []), grants.get("network") is True
            return sandbox.sandboxed(
                pin, tree, arguments, environment, folders=folders, network=network, seconds=None
            )

        yield await _in_background(prepare)


async def _approved_pin(entry: Entry, client: CatalogClient, settings: Settings) -> Pin:
    """The lock is kept, so that the package starts while the registry is down."""
    package = entry.json["package"]
    saved = settings.cache_folder / "locks" / re.sub(r"\W", "-", package["lockDigest"])
    with suppress(OSError, ValueError, PackageError):
        return _checked(orjson.loads(saved.read_bytes()), package)
    pin = _checked(document := await client.lock(entry), package)
    with suppress(OSError):
        saved.parent.mkdir(0o700, parents=True, exist_ok=True)
        saved.write_bytes(orjson.dumps(document))
    return pin


def _checked(document: Json, package: JsonObject) -> Pin:
    """The document is not signed, so only its lock is believed, and only by its digest."""
    with suppress(KeyError, TypeError, AttributeError):
        if (pin := Pin.from_json(document)).lock_digest == package["lockDigest"]:
            return replace(pin, package=package, artifact_digest=package["digest"])
    raise PackageError("The lock that the registry sent is not the approved one, so nothing was installed.")


async def _in_background(work: Callable[[], _Result]) -> _Result:
    """On a thread of its own, so that a slow download holds up no other server, nor the exit."""
    outcome: Future[_Result] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="package", daemon=True).start()
    return await asyncio.wrap_future(outcome)

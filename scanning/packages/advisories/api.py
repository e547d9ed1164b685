"""OSV's API: a batch query gives the ids, and one request for each id gives its record."""

import asyncio
from collections.abc import Iterable
from contextlib import aclosing
from typing import TYPE_CHECKING
from urllib.parse import quote

import orjson

from scanning.errors import ScanningError
from scanning.jsonvalue import Json, JsonObject, parse
from scanning.limits import MIB
from scanning.outbound import OutboundError, OutboundPolicy, Url
from scanning.packages.advisories.matches import Advisory, describe, in_order
from scanning.packages.advisories.osv import (
    MALWARE_PREFIX,
    AdvisoryError,
    Ecosystem,
    Record,
    field,
    normal_name,
)
from scanning.packages.records import Dependency

if TYPE_CHECKING:
    from scanning.outbound.client import GuardedClient

DEFAULT_API_URL = "https://api.osv.dev"

_BATCH_SIZE = 1000  # the API's limit
_MAX_PAGES = 50
_MAX_RECORDS = 5000
_MAX_REPLY_BYTES = 16 * MIB
_CONNECTIONS = 8
_REQUEST_SECONDS = 30.0
_TOTAL_SECONDS = 120.0

# By feed, id and the time that the batch query says it was last modified.
_records: dict[tuple[str, str, str], Record] = {}


class IncompleteError(AdvisoryError):
    """`found` is what the feed gave all the same."""

    def __init__(self, message: str, found: list[Advisory]) -> None:
        super().__init__(message)
        self.found = found


def query_api(
    base_url: str,
    ecosystem: Ecosystem,
    dependencies: Iterable[Dependency],
    policy: OutboundPolicy | None = None,
) -> list[Advisory]:
    """Blocks. Raises IncompleteError, and never returns part of an answer.

    `base_url` is the admin's, so it may be on a private network: `policy` lends only its proxy and CAs.
    """
    from scanning.outbound.client import GuardedClient

    client = GuardedClient((policy or OutboundPolicy()).for_operator())
    look_up = _LookUp(client, base_url.rstrip("/").removesuffix("/v1"), ecosystem)
    try:
        asyncio.run(look_up.run(list(dependencies)))
        return look_up.found()
    except TimeoutError:
        problem = f"The advisory feed took over {_TOTAL_SECONDS:g} s to answer."
    except OutboundError as error:
        problem = f"The advisory feed can't be asked. {error}"
    except ScanningError as error:
        problem = f"The advisory feed's reply can't be used: {error}."
    raise IncompleteError(problem, look_up.found())


class _LookUp:
    def __init__(self, client: "GuardedClient", base_url: str, ecosystem: Ecosystem) -> None:
        self._client = client
        self._base_url = base_url
        self._ecosystem = ecosystem
        self._hits: list[tuple[str, Dependency]] = []
        self._modified: dict[str, str] = {}
        self._read: dict[str, Record] = {}

    async def run(self, dependencies: list[Dependency]) -> None:
        async with asyncio.timeout(_TOTAL_SECONDS), aclosing(self._client):
            for start in range(0, len(dependencies), _BATCH_SIZE):
                await self._find_hits(dependencies[start : start + _BATCH_SIZE])
            await self._read_records()

    def found(self) -> list[Advisory]:
        return in_order(
            describe(record, self._ecosystem, dependency)
            for identifier, dependency in self._hits
            if (record := self._read.get(identifier)) and not record.is_withdrawn
        )

    async def _find_hits(self, batch: list[Dependency]) -> None:
        pending = [(dependency, "") for dependency in batch]
        for _ in range(_MAX_PAGES):
            queries = [_question(self._ecosystem, dependency, token) for dependency, token in pending]
            results = field(await self._ask("querybatch", {"queries": queries}), "results", list)
            if len(results) != len(pending):
                raise AdvisoryError("it doesn't answer for every package")
            asked, pending = pending, []
            for (dependency, _token), result in zip(asked, results, strict=True):
                for stub in field(result, "vulns", list):
                    identifier = Record.parse(stub).id
                    self._modified[identifier] = field(stub, "modified", str)
                    self._hits.append((identifier, dependency))
                if token := field(result, "next_page_token", str):
                    pending.append((dependency, token))
            if not pending:
                return
        raise AdvisoryError(f"it goes on past the limit of {_MAX_PAGES} pages")

    async def _read_records(self) -> None:
        """Malware first, and one that fails doesn't stop the others."""
        if len(self._modified) > _MAX_RECORDS:
            raise AdvisoryError(f"it is over the limit of {_MAX_RECORDS:,} advisories")
        queue = iter(sorted(self._modified, key=lambda identifier: not identifier.startswith(MALWARE_PREFIX)))
        failures: list[ScanningError] = []

        async def work() -> None:
            for identifier in queue:
                try:
                    self._read[identifier] = await self._record(identifier)
                except ScanningError as error:
                    failures.append(error)

        async with asyncio.TaskGroup() as workers:
            for _ in range(_CONNECTIONS):
                workers.create_task(work())
        if failures:
            raise failures[0]

    async def _record(self, identifier: str) -> Record:
        key = self._base_url, identifier, self._modified[identifier]
        if (record := _records.get(key)) is None:
            record = Record.parse(await self._ask(f"vulns/{quote(identifier, safe='')}"))
            if len(_records) >= _MAX_RECORDS:
                _records.clear()
            if self._modified[identifier]:
                _records[key] = record
        return record

    async def _ask(self, path: str, body: JsonObject | None = None) -> Json:
        async with self._client.request(
            "POST" if body else "GET",
            Url.parse(f"{self._base_url}/v1/{path}"),
            headers={"Content-Type": "application/json"} if body else None,
            body=orjson.dumps(body) if body else None,
            repeatable=True,
            max_bytes=_MAX_REPLY_BYTES,
            seconds=_REQUEST_SECONDS,
        ) as response:
            if response.status != 200:
                raise AdvisoryError(f"its status is HTTP {response.status}")
            return parse(await response.read())


def _question(ecosystem: Ecosystem, dependency: Dependency, token: str) -> JsonObject:
    package = {"ecosystem": ecosystem, "name": normal_name(ecosystem, dependency.name)}
    return {"package": package, "version": dependency.version} | ({"page_token": token} if token else {})

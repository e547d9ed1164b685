"""Where a process learns of packages: the indexes, the sandbox, Sigstore and OSV.

Nothing here is loaded or fetched until a package has been submitted.
"""

import os
from functools import cached_property, lru_cache

import orjson
from django.conf import settings

from registry.config import Config
from registry.lifecycle.packages import Learnt
from registry.models import AdvisoryRecord, Installation
from scanning.packages import advisories
from scanning.packages.indexes import Indexes
from scanning.packages.provenance import TrustRoot
from scanning.packages.records import Pin
from scanning.packages.service import LocalRunner, RemoteRunner, Runner

_NO_DUMP = "The registry is offline. Import a dump with: pinledger advisories import FILE"


class Sources:
    def __init__(self, config: Config) -> None:
        self._config = config
        # By lock digest, with the time of the import that they were matched against.
        self._from_dump: dict[str, tuple[str, list[advisories.Advisory]]] = {}

    @cached_property
    def indexes(self) -> Indexes:
        return Indexes.discover(os.environ, self._config.outbound)

    @cached_property
    def runner(self) -> Runner:
        if self._config.sandbox_socket:
            return RemoteRunner(self._config.sandbox_socket)
        return LocalRunner(self.indexes, self._config.data_dir / "packages")

    @cached_property
    def trust(self) -> TrustRoot:
        config = self._config
        return TrustRoot(
            config.data_dir / "sigstore", config.offline, config.sigstore_root, config.sigstore_url
        )

    def look_up_advisories(self, pin: Pin, known: list[dict[str, object]]) -> Learnt:
        """A failure keeps what was known, adds what could still be learnt, and says "not checked"."""
        return self.ask_feed(pin, known, *self.match_dump(pin))

    def ask_feed(
        self, pin: Pin, known: list[dict[str, object]], found: list[advisories.Advisory], problem: str
    ) -> Learnt:
        """Completes what `match_dump` returned. It needs no database, so any thread may call it."""
        if not self._config.offline:
            url = self._config.advisory_url or advisories.DEFAULT_API_URL
            ecosystem = advisories.ECOSYSTEMS[pin.registry_type]
            try:
                found = found + advisories.query_api(url, ecosystem, pin.dependencies, self._config.outbound)
            except advisories.IncompleteError as error:
                found, problem = found + error.found, str(error)
        everything = [*(known if problem else []), *(advisory.to_json() for advisory in found)]
        distinct = {(each["id"], each["package"], each["version"]): each for each in everything}
        return Learnt(advisories=list(distinct.values()), advisories_problem=problem)

    def match_dump(self, pin: Pin) -> tuple[list[advisories.Advisory], str]:
        """What the imported records hold, and what is wrong, if anything."""
        ecosystem = advisories.ECOSYSTEMS[pin.registry_type]
        imported_at = Installation.get().advisories_imported.get(ecosystem)
        if imported_at is None:
            return [], _NO_DUMP if self._config.offline else ""
        matched_at, found = self._from_dump.get(pin.lock_digest, ("", []))
        if matched_at != imported_at:
            names = {advisories.normal_name(ecosystem, each.name) for each in pin.dependencies}
            records = AdvisoryRecord.objects.filter(ecosystem=ecosystem, package__in=names)
            bodies = dict(records.values_list("advisory_id", "body"))
            try:
                found = advisories.matching(map(orjson.loads, bodies.values()), ecosystem, pin.dependencies)
            except advisories.AdvisoryError as error:
                return [], str(error)
            self._from_dump[pin.lock_digest] = imported_at, found
        return found, ""


@lru_cache(maxsize=1)
def _sources_for(config: Config) -> Sources:
    return Sources(config)


def sources() -> Sources:
    return _sources_for(settings.PINLEDGER)

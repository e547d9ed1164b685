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


class Sources:
    def __init__(self, config: Config) -> None:
        self._config = config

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
        """A failure keeps what was known, adds what a dump holds, and says "not checked"."""
        ecosystem = advisories.ECOSYSTEMS[pin.registry_type]
        has_dump = ecosystem in Installation.get().advisories_imported
        found, problem = [], ""
        try:
            if has_dump:
                names = {advisories.normal_name(ecosystem, each.name) for each in pin.dependencies}
                records = AdvisoryRecord.objects.filter(ecosystem=ecosystem, package__in=names)
                bodies = dict(records.values_list("advisory_id", "body"))
                found += advisories.matching(map(orjson.loads, bodies.values()), ecosystem, pin.dependencies)
            if not self._config.offline:
                url = self._config.advisory_url or advisories.DEFAULT_API_URL
                found += advisories.query_api(url, ecosystem, pin.dependencies, self._config.outbound)
            elif not has_dump:
                problem = "The registry is offline. Import a dump with: pinledger advisories import FILE"
        except advisories.AdvisoryError as error:
            problem = str(error)
        everything = [*(known if problem else []), *(advisory.to_json() for advisory in found)]
        distinct = {(each["id"], each["package"], each["version"]): each for each in everything}
        return Learnt(advisories=list(distinct.values()), advisories_problem=problem)


@lru_cache(maxsize=1)
def _sources_for(config: Config) -> Sources:
    return Sources(config)


def sources() -> Sources:
    return _sources_for(settings.PINLEDGER)

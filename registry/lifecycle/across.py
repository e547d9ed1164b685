"""Lint across the catalog, by an index of what approved versions offer."""

from registry.models import LookupKey, StoredDescriptor, Version
from scanning.jsonvalue import JsonObject
from scanning.lint.catalog import Listing, catalog_findings, offered_keys, wanted_keys

_KEYS_PER_QUERY = 5_000


def index(version: Version) -> None:
    """Call when a version is approved. It stays indexed while it is suspended."""
    assert version.approval is not None
    version.lookup_keys.all().delete()
    keys = offered_keys(_listing(version, version.approval.descriptor))
    LookupKey.objects.bulk_create(LookupKey(key=key, version=version) for key in keys)


def findings(version: Version) -> list[JsonObject]:
    """Worked out at each review, since they depend on what else is approved by then."""
    if version.reading is None:
        return []
    listing = _listing(version, version.reading.descriptor)
    keys, others = sorted(wanted_keys(listing)), LookupKey.objects.exclude(version__server=version.server_id)
    rows: list[tuple[str, str]] = []
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        rows += others.filter(key__in=keys[start : start + _KEYS_PER_QUERY]).values_list(
            "key", "version__server__name"
        )
    return [finding.to_json() for finding in catalog_findings(listing, rows)]


def _listing(version: Version, descriptor: StoredDescriptor) -> Listing:
    return Listing(version.server.name, version.endpoint_key, descriptor.parsed.to_json())

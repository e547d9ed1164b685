"""Lint across the catalog, by an index of what approved versions offer."""

from django.db.models import Count, Max, Min, QuerySet

from registry.models import LookupKey, StoredDescriptor, Version
from scanning.jsonvalue import JsonObject
from scanning.lint.catalog import Listing, catalog_findings, offered_keys, wanted_keys

_KEYS_PER_QUERY = 5_000
_MOST_HOLDERS = 20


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
    keys = sorted(wanted_keys(listing))
    others = LookupKey.objects.exclude(version__in=Version.objects.filter(server=version.server_id))
    rows: list[tuple[str, str]] = []
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        rows += _holders(others, keys[start : start + _KEYS_PER_QUERY])
    return [finding.to_json() for finding in catalog_findings(listing, rows)]


def _holders(others: QuerySet[LookupKey], keys: list[str]) -> list[tuple[str, str]]:
    """(key, server name). Of a key that many hold, the first and the last will do."""
    counted = (
        others.filter(key__in=keys)
        .values_list("key")
        .annotate(Count("version"), Min("version"), Max("version"))
    )
    rare = [key for key, count, _, _ in counted if count <= _MOST_HOLDERS]
    common = [(key, holder) for key, count, *ends in counted if count > _MOST_HOLDERS for holder in ends]
    names = dict(Version.objects.filter(pk__in={pk for _, pk in common}).values_list("pk", "server__name"))
    return [
        *others.filter(key__in=rare).values_list("key", "version__server__name"),
        *((key, names[pk]) for key, pk in common),
    ]


def _listing(version: Version, descriptor: StoredDescriptor) -> Listing:
    return Listing(version.server.name, version.endpoint_key, descriptor.parsed.to_json())

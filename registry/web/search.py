"""Finds versions by their names, owners, descriptions and tools."""

import json
from itertools import islice

from django.db.models import QuerySet

from registry.models import StoredDescriptor, Version
from scanning.descriptor import KINDS
from scanning.jsonvalue import Json

_BATCH = 200
_SPARE = 1_000
_FIELDS = ("server__name", "server__team__name", "submitter__username", "endpoint_key", "label")

# The names and descriptions in each descriptor, by digest. What a digest names never changes.
_texts: dict[str, str] = {}


def matching(versions: QuerySet[Version], search: str) -> list[int]:
    """The ids of those that have every word, in their order."""
    words = search.casefold().split()
    if not words:
        return list(versions.values_list("pk", flat=True))
    rows = list(versions.values_list("pk", "reading__descriptor_id", "about", *_FIELDS))
    texts = _texts_of({row[1] for row in rows if row[1]})
    found = []
    for pk, digest, about, *names in rows:
        own = " ".join([*names, about.get("title", ""), about.get("description", "")]).casefold()
        if all(word in own or word in texts.get(digest, "") for word in words):
            found.append(pk)
    return found


def _texts_of(digests: set[str]) -> dict[str, str]:
    known = _texts.copy()  # another thread may clear it
    missing = iter(digests - known.keys())
    while batch := list(islice(missing, _BATCH)):
        for digest, body in (
            StoredDescriptor.objects.filter(pk__in=batch).values_list("pk", "body").iterator(20)
        ):
            known[digest] = _texts[digest] = _searchable(json.loads(bytes(body)))
    if len(known) > len(digests) + _SPARE and len(known) > Version.objects.count() + _SPARE:
        _texts.clear()  # it has filled with texts that no version shows any longer
    return known


def _searchable(document: Json) -> str:
    items = [item for kind in KINDS for item in document.get(kind) or () if isinstance(item, dict)]
    parts = [
        document.get("instructions"),
        *(i.get(key) for i in items for key in ("name", "title", "description")),
    ]
    return "\n".join(part for part in parts if isinstance(part, str)).casefold()

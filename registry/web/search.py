"""Finds versions by their names, owners, descriptions and tools."""

from django.db.models import F, QuerySet
from django.db.models.lookups import Contains

from registry.models import Version

_FIELDS = ("server__name", "server__team__name", "submitter__username", "endpoint_key", "label")
_DESCRIPTOR = F("reading__descriptor__search_text")


def matching(versions: QuerySet[Version], search: str) -> list[int]:
    """The ids of those that have every word, in their order."""
    words = list(dict.fromkeys(search.casefold().split()))
    if not words:
        return list(versions.values_list("pk", flat=True))
    # Descriptors stay in the database. The rest is folded here, since SQLite folds only ASCII.
    in_descriptor = [Contains(_DESCRIPTOR, word) for word in words]
    found = []
    for pk, about, *cells in versions.values_list("pk", "about", *_FIELDS, *in_descriptor):
        names, hits = cells[: len(_FIELDS)], cells[len(_FIELDS) :]
        own = " ".join([*names, about.get("title", ""), about.get("description", "")]).casefold()
        if all(hit or word in own for word, hit in zip(words, hits, strict=True)):
            found.append(pk)
    return found

from typing import Any, TypeVar

from django.db.models import Model, QuerySet

_Row = TypeVar("_Row", bound=Model)


def newest_first(
    rows: QuerySet[_Row], query: dict[str, Any], filters: dict[str, str]
) -> tuple[list[_Row], str | None]:
    """One page and the next one's cursor. `filters` maps a query parameter to its lookup."""
    lookups = {
        lookup: query[name] for name, lookup in {**filters, "cursor": "pk__lt"}.items() if name in query
    }
    found = list(rows.filter(**lookups).order_by("-pk")[: query["limit"] + 1])
    page = found[: query["limit"]]
    return page, str(page[-1].pk) if len(found) > len(page) else None

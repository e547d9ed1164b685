"""A snapshot's versions and tombstones, indexed for every read."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import Self

import orjson

from registry.api.prepared import Prepared
from registry.api.standard import documents
from registry.api.standard.query import LATEST, ListQuery, Position
from registry.api.standard.versions import VersionState, version_states
from registry.catalog.snapshot import Snapshot
from registry.errors import NotFound
from registry.models.ledger import timestamp
from scanning.jsonvalue import JsonObject

_MOST_PAGES_KEPT = 128


@dataclass
class _Row:
    position: Position
    state: VersionState
    updated_at: datetime
    is_latest: bool
    shows_review: bool

    @property
    def is_deleted(self) -> bool:
        return self.state.served is None

    @cached_property
    def reply(self) -> Prepared:
        return Prepared(orjson.dumps(self.document()))

    def document(self) -> JsonObject:
        served = self.state.served
        official = {
            "status": "active" if served else "deleted",
            "isLatest": self.is_latest,
            "publishedAt": self.state.published_at,
            "updatedAt": timestamp(self.updated_at),
        }
        meta: JsonObject = {documents.OFFICIAL: official}
        if served is None:
            official["statusChangedAt"] = official["updatedAt"]
            return {"server": documents.removed_server_json(*self.position), "_meta": meta}
        meta[documents.PIN] = served.pin
        if self.shows_review:
            meta[documents.REVIEW] = served.review
        return {"server": served.server, "_meta": meta}


class Listing:
    def __init__(self, snapshot: Snapshot, *, shows_review: bool) -> None:
        states = defaultdict(list)
        for state in version_states(snapshot):
            states[state.name].append(state)
        self._by_name = {name: _rows(states[name], shows_review) for name in sorted(states)}
        self._all = sorted(
            (row for rows in self._by_name.values() for row in rows), key=attrgetter("position")
        )
        self._latest = [rows[0] for rows in self._by_name.values()]
        # Not in the snapshot's own cache: a client that pages one by one would push everything else out.
        self._pages: dict[ListQuery, Prepared] = {}

    @classmethod
    def of(cls, snapshot: Snapshot, *, shows_review: bool) -> Self:
        return snapshot.derived(("standard", shows_review), lambda: cls(snapshot, shows_review=shows_review))

    def page(self, query: ListQuery) -> Prepared:
        if (page := self._pages.get(query)) is None:
            if len(self._pages) >= _MOST_PAGES_KEPT:
                self._pages.clear()
            page = self._pages[query] = self._make_page(query)
        return page

    def versions(self, name: str, *, include_deleted: bool) -> Prepared:
        return _list_of(self._visible(name, include_deleted))

    def version(self, name: str, version: str, *, include_deleted: bool) -> Prepared:
        for row in self._visible(name, include_deleted):
            if version in (LATEST, row.position[1]):
                return row.reply
        raise NotFound("This server has no approved version with that label.")

    def _visible(self, name: str, include_deleted: bool) -> list[_Row]:
        if rows := [row for row in self._by_name.get(name, ()) if include_deleted or not row.is_deleted]:
            return rows
        raise NotFound("No approved server has that name.")

    def _make_page(self, query: ListQuery) -> Prepared:
        rows = self._latest if query.version == LATEST else self._all
        start = bisect_right(rows, query.after, key=attrgetter("position"))
        matching = (
            row
            for row in islice(rows, start, None)
            if query.search in row.position[0].lower()
            and (query.include_deleted or not row.is_deleted)
            and query.version in ("", LATEST, row.position[1])
            and (query.updated_since is None or row.updated_at > query.updated_since)
        )
        page = list(islice(matching, query.limit))
        return _list_of(page, query.cursor_after(page[-1].position) if next(matching, None) else None)


def _rows(states: list[VersionState], shows_review: bool) -> list[_Row]:
    """One server's: the last to enter the catalog first, then the most recently removed."""
    served = sorted((each for each in states if each.served), key=attrgetter("published_at"), reverse=True)
    removed = sorted((each for each in states if not each.served), key=attrgetter("changed_at"), reverse=True)
    # A change to one version can move `isLatest` on another, and a mirror must hear of that.
    server_changed_at = max(each.changed_at for each in states)
    return [
        _Row(
            position=(each.name, each.label),
            state=each,
            updated_at=server_changed_at if each.served else each.changed_at,
            is_latest=bool(served) and each is served[0],
            shows_review=shows_review,
        )
        for each in served + removed
    ]


def _list_of(rows: Sequence[_Row], next_cursor: str | None = None) -> Prepared:
    metadata = {"count": len(rows), **({"nextCursor": next_cursor} if next_cursor else {})}
    return Prepared(orjson.dumps({"servers": [row.document() for row in rows], "metadata": metadata}))

"""A snapshot's versions and tombstones, encoded once and indexed for every read."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import NamedTuple, Self

import orjson
from django.db.models import Min

from registry.api.prepared import Prepared
from registry.api.standard import documents
from registry.api.standard.query import LATEST, ListQuery, Position
from registry.catalog.snapshot import Snapshot
from registry.errors import NotFound
from registry.models import Change
from registry.models.ledger import timestamp
from scanning.jsonvalue import JsonObject

_MOST_PAGES_KEPT = 128


class _State(NamedTuple):
    """A version's last change."""

    version: str
    published_at: str
    changed_at: datetime
    entry: JsonObject | None


@dataclass
class _Row:
    position: Position
    updated_at: datetime
    is_deleted: bool
    content: bytes

    @cached_property
    def reply(self) -> Prepared:
        return Prepared(self.content)


class Listing:
    def __init__(self, snapshot: Snapshot, *, shows_review: bool) -> None:
        self._shows_review = shows_review
        self._by_name = {name: self._rows(name, states) for name, states in _states(snapshot).items()}
        by_position = attrgetter("position")
        self._all = sorted((row for rows in self._by_name.values() for row in rows), key=by_position)
        self._latest = sorted((rows[0] for rows in self._by_name.values()), key=by_position)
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

    def _rows(self, name: str, states: list[_State]) -> list[_Row]:
        """The most recently approved first, then the most recently removed."""
        served = sorted((each for each in states if each.entry), key=attrgetter("published_at"), reverse=True)
        removed = sorted(
            (each for each in states if not each.entry), key=attrgetter("changed_at"), reverse=True
        )
        # A change to one version can move `isLatest` on another, and a mirror must hear of that.
        server_changed_at = max(each.changed_at for each in states)
        return [
            *(self._row(name, each, server_changed_at, is_latest=each is served[0]) for each in served),
            *(self._row(name, each, each.changed_at, is_latest=False) for each in removed),
        ]

    def _row(self, name: str, state: _State, updated_at: datetime, *, is_latest: bool) -> _Row:
        official = {
            "status": "active" if state.entry else "deleted",
            "isLatest": is_latest,
            "publishedAt": state.published_at,
            "updatedAt": timestamp(updated_at),
        }
        meta = {documents.OFFICIAL: official}
        if state.entry is None:
            server = documents.removed_server_json(name, state.version)
            official["statusChangedAt"] = official["updatedAt"]
        else:
            server = documents.server_json(state.entry)
            meta[documents.PIN] = documents.pin(state.entry)
            if self._shows_review:
                meta[documents.REVIEW] = documents.review(state.entry)
        content = orjson.dumps({"server": server, "_meta": meta})
        return _Row((name, state.version), updated_at, state.entry is None, content)


def _states(snapshot: Snapshot) -> dict[str, list[_State]]:
    current = Change.objects.current_at(snapshot.head.serial, snapshot.profile_id)
    removed = Change.objects.filter(
        profile=snapshot.profile_id, version__in=current.filter(entry=None).values("version")
    )
    first_served = dict(removed.values_list("version").annotate(Min("at")))
    states = defaultdict(list)
    columns = ("version", "version__server__name", "version__label", "at", "entry")
    for version_id, name, label, at, stored in current.order_by("-version_id").values_list(*columns):
        entry = orjson.loads(stored) if stored else None
        published_at = entry["approvedAt"] if entry else timestamp(first_served.get(version_id, at))
        states[name].append(_State(label, published_at, at, entry))
    return states


def _list_of(rows: Sequence[_Row], next_cursor: str | None = None) -> Prepared:
    metadata = {"count": len(rows), **({"nextCursor": next_cursor} if next_cursor else {})}
    servers = b",".join(row.content for row in rows)
    return Prepared(b'{"servers":[%b],"metadata":%b}' % (servers, orjson.dumps(metadata)))

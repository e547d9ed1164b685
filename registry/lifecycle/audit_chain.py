"""Checks the audit log against its own hashes, the ledger, and heads that were signed earlier."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import orjson
from django.db import OperationalError
from django.db.models import Max

from registry.errors import Invalid
from registry.models import Event, Ledger, SigningKey
from scanning import signing

_BATCH = 500
_UNREADABLE = (ValueError, TypeError, AttributeError, OverflowError, RecursionError)
_NOT_UTF8 = "Could not decode to UTF-8"  # sqlite3 gives this error no class or code of its own


@dataclass(frozen=True)
class Head:
    """The chain's length, and its last hash."""

    events: int
    hash: str


class BrokenChain(Exception):
    def __init__(self, event_id: int, message: str) -> None:
        super().__init__(message)
        self.event_id = event_id  # the first that can't be trusted


def signed_head(catalog: bytes) -> Head:
    """The `auditHead` of a catalog that any key of this registry signed. Its age doesn't matter."""
    keys = {key["kid"]: key for key in SigningKey.objects.values_list("public", flat=True)}
    try:
        head = orjson.loads(signing.verify(catalog, keys, "catalog"))["auditHead"]
    except signing.UnknownKeyError:
        raise Invalid(
            "No key of this registry signed it. It is another registry's, or the keys were replaced."
        ) from None
    except signing.SignatureError as error:
        raise Invalid(
            f"{error} Save the whole reply to GET /api/v1/catalog with Accept: {signing.MEDIA_TYPE}."
        ) from None
    return Head(head["events"], head["hash"])


def verify(signed: Sequence[Head] = ()) -> Head:
    """The head that the log leads to. Raises BrokenChain. Takes no lock, and ignores later events."""
    # An event commits with its ledger row, so in this order the ledger can't honestly be behind.
    last_id = Event.objects.aggregate(last=Max("pk"))["last"] or 0
    ledger = Ledger.get()

    reached, vouched = Head(0, ""), 0
    for event, computed in _hashed_events(max(last_id, ledger.event_count)):
        _check_link(reached, event, computed)
        if event.id > ledger.event_count:
            raise BrokenChain(
                event.id, f"Event {event.id} was added by hand: the ledger counts {ledger.event_count}."
            )
        reached = Head(event.id, event.hash)
        if claims := {head.hash for head in signed if head.events == event.id}:
            if claims != {event.hash}:
                raise BrokenChain(
                    vouched + 1,
                    f"The log was rewritten between event {vouched + 1} and event {event.id}: "
                    f"a signed catalog holds another hash for event {event.id}.",
                )
            vouched = event.id

    lengths = [("the ledger", ledger.event_count), *(("a signed catalog", head.events) for head in signed)]
    for witness, length in lengths:
        if length > reached.events:
            missing = reached.events + 1
            raise BrokenChain(
                missing, f"Event {missing} and all after it were removed: {witness} counts {length}."
            )
    if reached.hash != ledger.event_head:
        raise BrokenChain(
            reached.events, f"Event {reached.events} was rewritten: the ledger holds another hash for it."
        )
    return reached


def _check_link(before: Head, event: Event, computed: str | None) -> None:
    expected, follows = before.events + 1, event.previous_hash == before.hash
    if event.id < expected:
        raise BrokenChain(event.id, f"Event {event.id} was added by hand: the log starts at 1.")
    if event.id > expected:
        raise BrokenChain(expected, f"Event {expected} was removed: the log goes on at event {event.id}.")
    if computed != event.hash:
        how = "was edited" if follows or computed is None else "is out of order, or was edited"
        raise BrokenChain(event.id, f"Event {event.id} {how}: its hash doesn't cover what it holds.")
    if not follows:
        suspect = max(before.events, 1)
        raise BrokenChain(suspect, f"Event {suspect} or the next was rewritten: their hashes don't link.")


def _hashed_events(last_id: int) -> Iterator[tuple[Event, str | None]]:
    """In order, each with the hash that it should have. One that can't be decoded ends them, with None."""
    rest = events = Event.objects.filter(pk__lte=last_id).order_by("pk")
    size = _BATCH
    while True:
        try:
            batch = [(event, event.compute_hash()) for event in rest[:size]]
        except (*_UNREADABLE, OperationalError) as error:
            if isinstance(error, OperationalError) and not str(error).startswith(_NOT_UTF8):
                raise
            if size == 1:
                yield Event(id=rest.values_list("pk", flat=True)[0]), None
                return
            size = 1  # to find which
            continue
        if not batch:
            return
        yield from batch
        rest = events.filter(pk__gt=batch[-1][0].pk)

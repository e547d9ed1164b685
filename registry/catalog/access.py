"""Who is asking, and which serial is current: one query for each request, so no cache can delay either."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from django.db import connection

from registry.models import Ledger, Token

# Plain SQL, because building this query in the ORM costs more than the rest of a catalog request.
_HEAD = """
    ledger.serial, ledger.issued_at, ledger.issued_audit_head,
    ledger.feed_from, ledger.restored_at IS NOT NULL
"""
_QUERY = f"""
    SELECT {_HEAD}, token.hash,
           token.id, token.user_id, token.profile_id, token.is_link, token.pulled_serial, token.pulled_at
    FROM registry_token token
    CROSS JOIN registry_ledger ledger
    LEFT JOIN registry_user person ON person.id = token.user_id
    WHERE token.hash IN ({{hashes}})
      AND token.revoked_at IS NULL AND (token.user_id IS NULL OR person.is_active)
"""


class Head(NamedTuple):
    serial: int
    issued_at: datetime
    audit_head: str
    feed_from: int
    is_held: bool  # a restore waits for an admin


@dataclass(frozen=True, slots=True)
class Caller:
    head: Head
    token_id: int | None = None
    user_id: int | None = None
    profile_id: int | None = None  # that the token is bound to
    is_link: bool = False
    pulled_serial: int | None = None
    pulled_at: datetime | None = None

    @property
    def is_gateway(self) -> bool:
        return self.token_id is not None and self.user_id is None


def authenticate(secret: str) -> Caller | None:
    """None if the token is unknown or revoked, or its person is deactivated."""
    return authenticate_all([secret]).get(secret)


def authenticate_all(secrets: Iterable[str]) -> dict[str, Caller]:
    """Those of one or more tokens that are good."""
    by_hash = {Token.hash_of(secret): secret for secret in secrets}
    with connection.cursor() as cursor:
        cursor.execute(_QUERY.format(hashes=",".join(["%s"] * len(by_hash))), list(by_hash))
        rows = cursor.fetchall()
    return {
        by_hash[hashed]: Caller(
            _head(*ledger), pk, user_id, profile_id, bool(is_link), serial, at and _aware(at)
        )
        for *ledger, hashed, pk, user_id, profile_id, is_link, serial, at in rows
    }


def without_token() -> Caller:
    """For a command, a signed-in page, or a public read."""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {_HEAD} FROM registry_ledger ledger")
        row = cursor.fetchone()
    if row is None:
        Ledger.get()
        return without_token()
    return Caller(_head(*row))


def _head(serial: int, issued_at: datetime, audit_head: str, feed_from: int, is_held: int) -> Head:
    return Head(serial, _aware(issued_at), audit_head, feed_from, bool(is_held))


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)  # SQLite keeps UTC without saying so

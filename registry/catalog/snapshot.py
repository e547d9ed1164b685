"""The whole catalog as bytes, built once per serial in each process."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from registry.catalog.publishing import LIFETIME
from registry.models import Change, Ledger
from registry.models.ledger import timestamp


@dataclass(frozen=True)
class Snapshot:
    serial: int
    body: bytes
    etag: str


def current_snapshot() -> Snapshot:
    """Asks the database for the serial every time, so no cache can delay a suspension."""
    ledger = Ledger.get()
    return _snapshot(ledger.serial, ledger.issued_at)


@lru_cache(maxsize=1)
def _snapshot(serial: int, issued_at: datetime) -> Snapshot:
    served = Change.objects.served_at(serial).order_by("version__server__name", "version_id")
    entries = b",".join(bytes(entry) for entry in served.values_list("entry", flat=True) if entry)
    head = {"serial": serial, "issuedAt": timestamp(issued_at), "expiresAt": timestamp(issued_at + LIFETIME)}
    body = json.dumps(head, separators=(",", ":")).encode()[:-1] + b',"servers":[' + entries + b"]}"
    return Snapshot(serial, body, f'"{serial}-{hashlib.sha256(body).hexdigest()[:16]}"')

"""Takes serials. The caller holds the ledger's lock, and saves the ledger."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta

from registry.catalog.entries import entry_for
from registry.models import Change, Ledger, Version

LIFETIME = timedelta(days=1)
RENEW_AFTER = timedelta(hours=1)


def publish(ledger: Ledger, versions: Iterable[Version], now: datetime, *, force: bool = False) -> None:
    """Takes one serial if any of these entries changed, or if `force` says that something else did."""
    serial = ledger.serial + 1
    changes = []
    for version in versions:
        entry = entry_for(version)
        body = None if entry is None else json.dumps(entry, separators=(",", ":")).encode()
        current = version.changes.filter(replaced_at_serial=None)
        served = current.values_list("entry", flat=True).first()
        if body != (None if served is None else bytes(served)):
            current.update(replaced_at_serial=serial)
            changes.append(Change(serial=serial, at=now, version=version, entry=body))
    if changes or force:
        Change.objects.bulk_create(changes or [Change(serial=serial, at=now, replaced_at_serial=serial)])
        ledger.serial, ledger.issued_at = serial, now

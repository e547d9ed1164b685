"""Takes serials. The caller holds the ledger's lock, and saves the ledger."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from registry.catalog.entries import entry_for
from registry.catalog.profiles import ProfileView
from registry.models import Change, Ledger, Profile, ProfileServer, Version
from scanning.jsonvalue import JsonObject

LIFETIME = timedelta(days=1)
RENEW_AFTER = timedelta(hours=1)


@dataclass
class Published:
    changes: list[Change] = field(default_factory=list)  # of the whole catalog, and of profiles
    holding_more: list[Profile] = field(default_factory=list)


def publish(
    ledger: Ledger,
    versions: Collection[Version],
    profile_ids: Collection[int],
    now: datetime,
    *,
    force: bool = False,
) -> Published:
    """Takes one serial if any entry changed, or if `force` says that something else did."""
    serial, published = ledger.serial + 1, Published()
    if versions:
        entries = {version.pk: entry_for(version) for version in versions}
        published.changes += _write(Change.objects.filter(version__in=entries), entries, None, serial, now)

    if published.changes or profile_ids:
        changed = {change.version_id for change in published.changes}
        servers = {version.server.name for version in versions if version.pk in changed}
        holders = ProfileServer.objects.filter(server__name__in=servers).values("profile")
        for profile in Profile.objects.filter(Q(pk__in=profile_ids) | Q(pk__in=holders)):
            held_before = set(map(tuple, profile.held_back))
            is_edited = profile.pk in profile_ids
            view = ProfileView(profile) if is_edited else ProfileView.after_change(profile, servers)
            scope = Change.objects.all()
            if view.only is not None:
                scope = scope.filter(version__in=Version.objects.filter(server__name__in=view.only))
            published.changes += _write(scope, view.rebuild(), profile, serial, now)
            profile.save(update_fields=["held_back", "served_roles", "has_served"])
            if not held_before.issuperset(map(tuple, profile.held_back)):
                published.holding_more.append(profile)

    if force and not published.changes:
        Change.objects.create(serial=serial, at=now, replaced_at_serial=serial)
    if force or published.changes:
        ledger.serial, ledger.issued_at = serial, now
        ledger.issued_audit_head = f"{ledger.event_count} {ledger.event_head}"
    return published


def _write(
    scope: QuerySet[Change],
    entries: Mapping[int, JsonObject | None],
    profile: Profile | None,
    serial: int,
    now: datetime,
) -> list[Change]:
    """Brings the rows in `scope` into line with `entries`, where a missing entry is a removal."""
    current = scope.filter(profile=profile, replaced_at_serial=None)
    served = {
        version_id: entry and bytes(entry) for version_id, entry in current.values_list("version", "entry")
    }
    changes = []
    for version_id in sorted(served.keys() | entries.keys()):
        entry = entries.get(version_id)
        body = None if entry is None else json.dumps(entry, separators=(",", ":")).encode()
        if body != served.get(version_id):
            changes.append(Change(serial=serial, at=now, version_id=version_id, profile=profile, entry=body))
    if changes:
        current.filter(version__in=[change.version_id for change in changes]).update(
            replaced_at_serial=serial
        )
    return Change.objects.bulk_create(changes)

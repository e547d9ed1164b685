"""The audit chain, the catalog's history, and the one row whose lock orders both."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Self

from django.db import connection, models, transaction
from django.utils import timezone

from registry.models.fields import EscapedJSONField
from registry.models.servers import Version
from scanning.jsonvalue import sha256


def timestamp(moment: datetime) -> str:
    """RFC 3339, in UTC."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


@contextmanager
def durable_transaction() -> Iterator[None]:
    """SQLite otherwise doesn't wait for the disk, and a power cut could undo a suspension and its serial.

    Only the outermost transaction can choose to wait, so any that holds a transition must be one of these.
    """
    must_ask = connection.vendor == "sqlite" and not connection.in_atomic_block
    if must_ask:
        connection.cursor().execute("PRAGMA synchronous=FULL")
    try:
        with transaction.atomic():
            yield
    finally:
        if must_ask:
            connection.cursor().execute("PRAGMA synchronous=NORMAL")


class Singleton(models.Model):
    class Meta:
        abstract = True

    @classmethod
    def get(cls) -> Self:
        return cls._default_manager.get_or_create(pk=1)[0]


class Ledger(Singleton):
    """Every transition holds this row's lock, so serials and events follow commit order."""

    serial = models.BigIntegerField(default=0)
    issued_at = models.DateTimeField(default=timezone.now)
    issued_audit_head = models.CharField(
        max_length=100, blank=True
    )  # "count hash" when that serial was taken
    event_count = models.BigIntegerField(default=0)
    event_head = models.CharField(max_length=71, blank=True)
    restored_at = models.DateTimeField(null=True)  # while set, no catalog is served
    feed_from = models.BigIntegerField(default=0)  # a restore lost the history before this serial

    @classmethod
    def lock(cls) -> Self:
        return cls.objects.select_for_update().get_or_create(pk=1)[0]


class Installation(Singleton):
    """What the registry knows of its own running."""

    bound_url = models.TextField(blank=True)  # for links, when PINLEDGER_BASE_URL is unset
    worker_seen_at = models.DateTimeField(null=True)
    cut_off_since = models.DateTimeField(null=True)
    reach_measured_at = models.DateTimeField(null=True)
    advisories_imported = EscapedJSONField(default=dict)  # when a dump was last imported, by ecosystem


class Event(models.Model):
    """One line of the audit log. Names are kept as text, and each hash covers the one before."""

    id = models.BigIntegerField(primary_key=True)  # counts from 1, with no gaps
    at = models.DateTimeField()
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=64)
    server = models.CharField(max_length=200, blank=True)
    version = models.CharField(max_length=255, blank=True)
    detail = EscapedJSONField(default=dict)
    previous_hash = models.CharField(max_length=71, blank=True)
    hash = models.CharField(max_length=71)

    class Meta:
        # The trailing columns keep SQLite from choosing the wrong index when filters are combined.
        indexes = [
            models.Index(fields=["server", "id"]),
            models.Index(fields=["at", "id"]),
            models.Index(fields=["actor", "id", "action", "version"]),
            models.Index(fields=["action", "id", "actor", "version"]),
            models.Index(fields=["version", "id", "actor", "action"]),
        ]

    def compute_hash(self) -> str:
        covered = [self.previous_hash, self.id, timestamp(self.at), self.actor, self.action]
        covered += [self.server, self.version, self.detail]
        return sha256(json.dumps(covered, sort_keys=True, separators=(",", ":")).encode())


class ChangeQuerySet(models.QuerySet["Change"]):
    def served(self, profile_id: int | None = None) -> Self:
        return self.filter(profile=profile_id, replaced_at_serial=None, entry__isnull=False)

    def current_at(self, serial: int, profile_id: int | None = None) -> Self:
        """Each version's last change up to `serial`, removals too, whatever has been committed since."""
        still_current = models.Q(replaced_at_serial=None) | models.Q(replaced_at_serial__gt=serial)
        return self.filter(still_current, profile=profile_id, serial__lte=serial, version__isnull=False)

    def served_at(self, serial: int, profile_id: int | None = None) -> Self:
        return self.current_at(serial, profile_id).filter(entry__isnull=False)


class Change(models.Model):
    """What a serial did to one version's catalog entry. A serial that changed no entry has one bare row."""

    serial = models.BigIntegerField(db_index=True)
    at = models.DateTimeField()
    version = models.ForeignKey(Version, models.PROTECT, null=True, related_name="changes")
    # Null is the whole catalog.
    profile = models.ForeignKey("Profile", models.CASCADE, null=True, related_name="changes", db_index=False)
    entry = models.BinaryField(null=True)  # JSON; null for a removal
    replaced_at_serial = models.BigIntegerField(null=True, db_index=True)

    objects = ChangeQuerySet.as_manager()

    class Meta:
        # If it held the nulls, SQLite would walk it, and so all history, for each read of the feed.
        indexes = [
            models.Index(
                fields=["profile"], condition=models.Q(profile__isnull=False), name="change_of_profile"
            )
        ]

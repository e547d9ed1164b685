"""Servers, their versions, and the credential that a version is read with."""

import json
from dataclasses import asdict
from datetime import datetime
from typing import Self

from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from registry import encryption
from registry.errors import NotFound
from registry.models.fields import EscapedJSONField
from registry.models.people import Team, User
from scanning.jsonvalue import JsonObject
from scanning.secrets import Secrets


class State(models.TextChoices):
    SUBMITTED = "submitted"
    STAGED = "staged"
    APPROVED = "approved"
    SUSPENDED = "suspended"
    SUPERSEDED = "superseded"
    REJECTED = "rejected"
    REMOVED = "removed"


PINNED_STATES = (State.APPROVED, State.SUSPENDED)  # held to an approved digest
POLLED_STATES = (State.SUBMITTED, State.STAGED, *PINNED_STATES)
RETIRED_STATES = (State.SUPERSEDED, State.REMOVED)  # can be rolled back to


class Cause(models.TextChoices):
    DRIFT = "drift"
    MANUAL = "manual"
    UNVERIFIED = "unverified"
    ARTIFACT = "artifact"
    ADVISORY = "advisory"


class EndpointKind(models.TextChoices):
    REMOTE = "remote"
    PACKAGE = "package"


class Server(models.Model):
    name = models.CharField(max_length=200, unique=True)
    team = models.ForeignKey(Team, models.PROTECT, related_name="servers")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(Lower("name"), name="server_name_unique")]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def named(cls, name: str) -> Self:
        server = cls.objects.select_related("team").filter(name=name).first() if name.isprintable() else None
        if server is None:
            raise NotFound(f"No server is named {name[:200]!r}. A name looks like com.example/tracker.")
        return server


class VersionQuerySet(models.QuerySet["Version"]):
    def with_details(self) -> Self:
        return self.select_related("server__team", "submitter", "approval", "reading", "watch")

    def named(self, name: str, label: str) -> "Version":
        found = self.with_details().filter(server__name=name, label=label)
        version = found.first() if (name + label).isprintable() else None
        if version is None:
            raise NotFound(f"{Server.named(name)} has no version {label[:255]!r}.")
        return version


class Version(models.Model):
    """An immutable label on one endpoint. Only `registry.lifecycle` changes its state."""

    server = models.ForeignKey(Server, models.PROTECT, related_name="versions")
    label = models.CharField(max_length=255)
    about = EscapedJSONField(default=dict)  # title, description, websiteUrl and repository, as in server.json
    kind = models.CharField(max_length=16, choices=EndpointKind, default=EndpointKind.REMOTE, db_index=True)
    endpoint = EscapedJSONField()  # one server.json remote or package, with placeholders for its secrets
    endpoint_key = models.TextField(db_index=True)  # equal for two spellings of one endpoint
    submitter = models.ForeignKey(User, models.PROTECT, related_name="submissions")
    submitted_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=16, choices=State, default=State.SUBMITTED, db_index=True)
    state_changed_at = models.DateTimeField(default=timezone.now)
    causes = EscapedJSONField(default=list)  # [{cause, reason, at}] while suspended, oldest first
    decisions = models.PositiveIntegerField(
        default=0
    )  # counts people's decisions, to order checks against them
    approval = models.ForeignKey("Approval", models.PROTECT, null=True, related_name="+")  # the last in force
    reading = models.ForeignKey(
        "Reading", models.PROTECT, null=True, related_name="+"
    )  # the registry's latest
    # Set while a version that stays served needs another look.
    review_opened_at = models.DateTimeField(null=True)
    review_reason = models.TextField(blank=True)
    review_due_at = models.DateTimeField(null=True)
    reminders_sent = models.PositiveSmallIntegerField(default=0)
    summary = models.TextField(blank=True)  # how the latest reading differs from the approved text
    # For an uploaded descriptor: when it was last uploaded, or reported in full.
    confirmed_at = models.DateTimeField(null=True)
    expiry_warned = models.BooleanField(default=False)
    # Texts that were seen and not kept. See `dropped_texts`.
    dropped_count = models.PositiveIntegerField(default=0)
    dropped_at = models.DateTimeField(null=True)

    objects = VersionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server", "label"], name="version_label_unique")]

    def __str__(self) -> str:
        return f"{self.server.name} {self.label}"

    def get_absolute_url(self) -> str:
        return f"/servers/{self.server.name}/versions/{self.label}"

    @property
    def approved_digest(self) -> str | None:
        return self.approval.descriptor_id if self.approval else None

    @property
    def observed_digest(self) -> str | None:
        return self.reading.descriptor_id if self.reading else None

    @property
    def under_review_since(self) -> datetime:
        """The next review covers what was seen from this time on."""
        return self.approval.created_at if self.approval else self.submitted_at

    @property
    def dropped_texts(self) -> int:
        """How many of the texts that the next review covers were not kept."""
        return self.dropped_count if self.dropped_at and self.dropped_at >= self.under_review_since else 0

    @property
    def is_uploaded(self) -> bool:
        """Whether the registry has only someone's word for its descriptor."""
        return self.reading is not None and self.reading.source == "upload"

    @property
    def is_polled(self) -> bool:
        unreadable = self.is_uploaded and self.kind == EndpointKind.REMOTE and self.state != State.STAGED
        return self.state in POLLED_STATES and not unreadable

    @property
    def suspension(self) -> JsonObject | None:
        """The cause to lead with: the latest of those that only a person can clear."""
        lasting = [cause for cause in self.causes if cause["cause"] != Cause.UNVERIFIED]
        causes: list[JsonObject] = lasting or self.causes
        return causes[-1] if causes else None

    def has_cause(self, cause: Cause) -> bool:
        return any(entry["cause"] == cause for entry in self.causes)


class Credential(models.Model):
    """A version's secrets. The ciphertext is bound to the version, and so to its endpoint's origin."""

    version = models.OneToOneField(Version, models.CASCADE, primary_key=True, related_name="credential")
    key_id = models.CharField(max_length=32)
    ciphertext = models.BinaryField()
    changed_at = models.DateTimeField(default=timezone.now)

    @classmethod
    def store(cls, version: Version, secrets: Secrets) -> None:
        key_id, ciphertext = encryption.encrypt(
            json.dumps(asdict(secrets)).encode(), credential_purpose(version.pk)
        )
        values = {"key_id": key_id, "ciphertext": ciphertext, "changed_at": timezone.now()}
        cls.objects.update_or_create(version=version, defaults=values)

    @classmethod
    def secrets_of(cls, version: Version) -> Secrets:
        """Empty if their key is lost, so that entering them again is a way out."""
        stored = cls.objects.filter(version=version).first()
        try:
            return cls.open(version.pk, stored.key_id, stored.ciphertext) if stored else Secrets()
        except encryption.UnreadableSecretError:
            return Secrets()

    @staticmethod
    def open(version_id: int, key_id: str, ciphertext: bytes | memoryview) -> Secrets:
        """Raises UnreadableSecretError."""
        return Secrets(
            **json.loads(encryption.decrypt(key_id, bytes(ciphertext), credential_purpose(version_id)))
        )


def credential_purpose(version_id: int) -> str:
    return f"credential of version {version_id}"


class OAuthGrant(models.Model):
    """A version's connection to its server's authorization server. Client secret and tokens are encrypted."""

    version = models.OneToOneField(Version, models.CASCADE, primary_key=True, related_name="oauth")
    facts = EscapedJSONField(default=dict)  # what may be shown: issuer, client id, scopes, who connected
    key_id = models.CharField(max_length=32)
    ciphertext = models.BinaryField()
    expires_at = models.DateTimeField(null=True)  # of the access token
    refreshing_until = models.DateTimeField(null=True)  # a lease, since refresh tokens rotate
    lapsed_at = models.DateTimeField(null=True)
    changed_at = models.DateTimeField(default=timezone.now)

"""What the registry has seen, kept apart from what people decided."""

import json
from functools import cached_property
from typing import Self

from django.db import models
from django.utils import timezone

from registry.models.fields import EscapedJSONField
from registry.models.servers import Version
from scanning.descriptor import KINDS, RECIPE, Descriptor
from scanning.jsonvalue import JsonObject


class Source(models.TextChoices):
    PROBE = "probe"
    SANDBOX = "sandbox"
    UPLOAD = "upload"
    GATEWAY = "gateway"


class Outcome(models.TextChoices):
    LISTED = "listed"
    MATCHED = "matched"
    DRIFTED = "drifted"
    NEEDS_AUTH = "needs_auth"
    UNREACHABLE = "unreachable"
    INCOMPLETE = "incomplete"


ANSWERED_OUTCOMES = (Outcome.LISTED, Outcome.MATCHED, Outcome.DRIFTED)


def search_text(document: JsonObject) -> str:
    """A descriptor's instructions, names and descriptions, case-folded, as both databases can store them."""
    items = [item for kind in KINDS for item in document.get(kind) or () if isinstance(item, dict)]
    parts = [
        document.get("instructions"),
        *(item.get(key) for item in items for key in ("name", "title", "description")),
    ]
    return "\n".join(part for part in parts if isinstance(part, str)).casefold().replace("\0", " ")


class StoredDescriptor(models.Model):
    digest = models.CharField(max_length=71, primary_key=True)
    recipe = models.PositiveSmallIntegerField(default=RECIPE)
    body = models.BinaryField()  # JSON
    tool_count = models.PositiveIntegerField()
    search_text = models.TextField(default="")
    created_at = models.DateTimeField(default=timezone.now)

    @classmethod
    def keep(cls, descriptor: Descriptor) -> Self:
        defaults = {
            "body": descriptor.to_bytes,
            "tool_count": len(descriptor.tools),
            "search_text": lambda: search_text(descriptor.to_json()),
        }
        return cls.objects.get_or_create(digest=descriptor.digest, defaults=defaults)[0]

    @cached_property
    def parsed(self) -> Descriptor:
        """Hashed by today's recipe, so that it compares with a fresh reading whichever recipe named it."""
        return Descriptor.from_json(json.loads(bytes(self.body)))


class Reading(models.Model):
    """A descriptor seen for a version. Seeing it again reuses the row, so storage follows changes."""

    version = models.ForeignKey(Version, models.PROTECT, related_name="readings")
    descriptor = models.ForeignKey(StoredDescriptor, models.PROTECT, related_name="readings")
    source = models.CharField(max_length=16, choices=Source, default=Source.PROBE)
    reporter = models.CharField(max_length=200, blank=True)  # who uploaded or reported it
    complete = models.BooleanField(default=True)
    problem = EscapedJSONField(default=str)  # why it is not complete
    echoes_secret = models.BooleanField(default=False)
    # The other text, when the two reads at submission differed.
    unstable_against = models.ForeignKey(StoredDescriptor, models.PROTECT, null=True, related_name="+")
    context = EscapedJSONField(default=dict)  # serverInfo, capabilities and resources: shown, not pinned
    findings = EscapedJSONField(default=list)
    blocks = models.PositiveIntegerField(default=0)
    warnings = models.PositiveIntegerField(default=0)
    rules_version = models.CharField(max_length=64)
    first_seen_at = models.DateTimeField(default=timezone.now)
    last_seen_at = models.DateTimeField(default=timezone.now)  # when it last became the latest
    decisions_before = models.PositiveIntegerField()  # Version.decisions when first seen

    class Meta:
        indexes = [models.Index(fields=["version", "descriptor"])]


class Watch(models.Model):
    """When a version is next checked, and how the last check went. All that a routine check writes."""

    version = models.OneToOneField(Version, models.CASCADE, primary_key=True, related_name="watch")
    host = models.CharField(max_length=255, blank=True)

    due_at = models.DateTimeField(null=True, db_index=True)  # null: not polled
    leased_until = models.DateTimeField(null=True)
    requested = models.BooleanField(default=False)  # asked for since the running check began

    outcome = models.CharField(max_length=16, choices=Outcome, blank=True)
    detail = EscapedJSONField(default=str)
    checked_at = models.DateTimeField(null=True)
    verified_at = models.DateTimeField(null=True)
    transport = models.CharField(max_length=32, blank=True)  # what last worked
    protocol_version = models.CharField(max_length=32, blank=True)

    # Reading this digest again changes nothing but the times above.
    settled_digest = models.CharField(max_length=71, blank=True)

    offers_notices = models.BooleanField(default=False)
    listen_after = models.DateTimeField(null=True)  # it declared notices, and then gave no stream

    posture = EscapedJSONField(default=dict)  # how the server treats a missing or made-up credential

    short_since = models.DateTimeField(null=True)  # the list has only lost items
    failing_since = models.DateTimeField(null=True)
    failed_seconds = models.FloatField(default=0)  # leaves out time when the registry was off or cut off
    owners_warned = models.BooleanField(default=False)

    NO_FAILURES = {"failing_since": None, "failed_seconds": 0, "owners_warned": False}

    class Meta:
        indexes = [models.Index(fields=["-requested", "due_at"], name="watch_claim_order")]

    def forget_failures(self) -> None:
        for name, value in self.NO_FAILURES.items():
            setattr(self, name, value)

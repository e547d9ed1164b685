"""The web inbox, and the outbox behind it."""

import uuid

from django.db import models
from django.utils import timezone

from registry.models.fields import EscapedJSONField
from registry.models.ledger import Event
from registry.models.people import Team, User


class Notice(models.Model):
    """Tells one person of one incident. It holds no text that a server wrote."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    event = models.ForeignKey(Event, models.PROTECT, related_name="notices")
    recipient = models.ForeignKey(User, models.PROTECT, related_name="notices")
    subject = models.TextField()
    body = models.TextField()
    path = models.TextField()  # the page to open
    created_at = models.DateTimeField(default=timezone.now)
    read_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["event", "recipient"], name="notice_unique")]
        indexes = [models.Index(fields=["recipient", "-created_at"])]


class Webhook(models.Model):
    """Its URL and signing secret are encrypted together."""

    name = models.CharField(max_length=100, unique=True)
    origin = models.TextField()  # the part of the URL that may be shown
    # With a team, this is that team's chat channel, and its URL is one of Apprise's.
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="channels")
    topics = EscapedJSONField(default=list)
    key_id = models.CharField(max_length=32)
    ciphertext = models.BinaryField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]


class Delivery(models.Model):
    """A message that is owed to the outside. It stays due until the other side has taken it."""

    class Channel(models.TextChoices):
        MAIL = "mail"
        WEBHOOK = "webhook"
        CHAT = "chat"

    channel = models.CharField(max_length=16, choices=Channel, default=Channel.MAIL)
    notice = models.ForeignKey(Notice, models.CASCADE, null=True, related_name="deliveries")
    webhook = models.ForeignKey(Webhook, models.CASCADE, null=True, related_name="deliveries")
    message_id = models.UUIDField(default=uuid.uuid4)  # a webhook's; mail goes by its notice's id
    payload = EscapedJSONField(default=None)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True, default=timezone.now)  # null once nothing more is owed
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="delivery_due")
        ]

"""What goes on around the lifecycle: discussion, check counts, and what developers' machines run."""

from django.db import models
from django.db.models import F
from django.utils import timezone

from registry.models.fields import EscapedJSONField
from registry.models.people import User
from registry.models.servers import Version


class Comment(models.Model):
    version = models.ForeignKey(Version, models.PROTECT, related_name="comments")
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    text = EscapedJSONField()
    asks_changes = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)


class DailyCount(models.Model):
    day = models.DateField(primary_key=True)
    checks = models.BigIntegerField(default=0)
    failures = models.BigIntegerField(default=0)
    drifts = models.BigIntegerField(default=0)  # suspensions, not checks that found the same drift again

    @classmethod
    def add(cls, **counts: int) -> None:
        today = cls.objects.get_or_create(day=timezone.now().date())[0]
        cls.objects.filter(pk=today.pk).update(**{name: F(name) + count for name, count in counts.items()})


class MachineSighting(models.Model):
    """A server in a client's configuration, as `pinledger audit` last reported it. It holds no secret."""

    machine = models.CharField(max_length=255, db_index=True)
    client = models.CharField(max_length=100)
    name = EscapedJSONField()
    endpoint_key = models.TextField(db_index=True)
    endpoint = EscapedJSONField()
    reporter = models.ForeignKey(User, models.PROTECT, related_name="+")
    seen_at = models.DateTimeField(default=timezone.now)

"""What lint needs beyond one descriptor."""

from django.db import models
from django.utils import timezone

from registry.models.fields import EscapedJSONField
from registry.models.servers import Version


class LintPattern(models.Model):
    """An admin's own rule."""

    name = models.CharField(max_length=64, unique=True)
    expression = EscapedJSONField()
    level = models.CharField(max_length=8)
    message = EscapedJSONField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]


class LookupKey(models.Model):
    """Something that a served version offers, such as a tool's name, for findings across the catalog."""

    key = models.CharField(max_length=128)
    version = models.ForeignKey(Version, models.CASCADE, related_name="lookup_keys")

    class Meta:
        indexes = [models.Index(fields=["key", "version"])]

"""What a package version is pinned to, and what is known of it."""

from django.db import models

from registry.models.fields import EscapedJSONField
from registry.models.servers import Version


class PackagePin(models.Model):
    """Made by a version's first check, and never resolved again."""

    version = models.OneToOneField(Version, models.CASCADE, primary_key=True, related_name="pin")
    requested = models.CharField(max_length=255, blank=True)  # `latest`, a range or a tag, as submitted
    artifact_digest = models.CharField(max_length=140)
    lock_digest = models.CharField(max_length=71, blank=True, db_index=True)  # an image has no lock
    record = EscapedJSONField(default=None)  # scanning.packages.records.Pin, with the lock
    own_files = models.BinaryField(null=True)  # to compare with the next release's

    provenance = EscapedJSONField(default=None)
    advisories = EscapedJSONField(default=list)
    advisories_checked_at = models.DateTimeField(null=True)
    advisories_problem = EscapedJSONField(default=str)  # why the last look-up failed
    artifact_problem = EscapedJSONField(default=str)  # its bytes changed, or it was withdrawn
    newer_version = models.CharField(max_length=255, blank=True)


class AdvisoryRecord(models.Model):
    """An OSV record from an imported dump, once for each package that it names."""

    ecosystem = models.CharField(max_length=16)
    package = models.CharField(max_length=255)
    advisory_id = models.CharField(max_length=255)
    body = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["ecosystem", "package", "advisory_id"], name="advisory_unique")
        ]

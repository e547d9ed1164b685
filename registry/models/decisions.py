"""What reviewers decided."""

from collections.abc import Iterable

from django.db import models
from django.utils import timezone

from registry.models.evidence import StoredDescriptor
from registry.models.fields import EscapedJSONField
from registry.models.people import User
from registry.models.servers import Version
from scanning.descriptor import Descriptor


class RiskTier(models.TextChoices):
    """In rising order."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Access(models.TextChoices):
    """From loosest to strictest."""

    ALLOW = "allow"
    SENSITIVE = "sensitive"
    DENY = "deny"


class Label(models.TextChoices):
    PRIVATE_DATA = "private_data"
    UNTRUSTED_CONTENT = "untrusted_content"
    OUTBOUND = "outbound"


def strictest(scale: type[RiskTier | Access], values: Iterable[str]) -> str:
    return max(values, key=scale.values.index)


class Approval(models.Model):
    """A decision on one version and one digest. It may wait for a second person before it is in force."""

    version = models.ForeignKey(Version, models.PROTECT, related_name="approvals")
    descriptor = models.ForeignKey(StoredDescriptor, models.PROTECT, related_name="approvals")
    # Items that a consumer reported: consumers allow them, and checks don't expect them.
    accepted = models.ForeignKey(StoredDescriptor, models.PROTECT, null=True, related_name="+")
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="approvals")
    risk_tier = models.CharField(max_length=8, choices=RiskTier)
    vetting = EscapedJSONField()  # {question key: answer}
    tools = EscapedJSONField(default=dict)  # {name: {access?, labels?}}, as this reviewer gave them
    waivers = EscapedJSONField(default=dict)  # {finding id: reason}, as this reviewer gave them
    grants = EscapedJSONField(default=None)  # a package's: {folders: [{path, write}], network}
    signer = EscapedJSONField(default=None)  # of a package's provenance; later versions must have the same
    reason = EscapedJSONField(default=str)
    is_own = models.BooleanField(default=False)  # an admin approved their own, giving `reason`
    seconds = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="+"
    )  # the first of two people
    decisions_before = models.PositiveIntegerField()  # while waiting, it lapses at the next decision
    created_at = models.DateTimeField(default=timezone.now)
    in_force_at = models.DateTimeField(null=True)

    @property
    def descriptors(self) -> list[Descriptor]:
        """All the text that it covers."""
        return [stored.parsed for stored in (self.descriptor, self.accepted) if stored]


class Waiver(models.Model):
    """Covers one finding id, which is one rule, tool and matched text. It lapses when that text changes."""

    version = models.ForeignKey(Version, models.PROTECT, related_name="waivers")
    finding_id = models.CharField(max_length=64)
    finding = EscapedJSONField()  # as it read when waived
    reason = EscapedJSONField()
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "finding_id"], name="waiver_unique")]


class ToolPolicy(models.Model):
    """One tool's access and labels. It outlives the tool, so a denied one that comes back stays denied."""

    version = models.ForeignKey(Version, models.PROTECT, related_name="tool_policies")
    tool = EscapedJSONField()  # its name
    access = models.CharField(max_length=16, choices=Access, default=Access.ALLOW)
    labels = EscapedJSONField(default=list)

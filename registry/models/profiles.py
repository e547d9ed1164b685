"""Profiles: the servers and tools that one kind of agent may hold."""

from typing import Self

from django.db import models
from django.utils import timezone

from registry.errors import NotFound
from registry.models.fields import EscapedJSONField


class Profile(models.Model):
    name = models.CharField(max_length=64, unique=True)
    description = EscapedJSONField(default=str)
    allow_unsandboxed = models.BooleanField(default=False)  # a guard may start its packages with no sandbox
    created_at = models.DateTimeField(default=timezone.now)
    created_after_serial = models.BigIntegerField()  # its feed starts here

    # Each is a list of [server, tool, label]; see scanning.trifecta.
    accepted_roles = EscapedJSONField(default=list)
    served_roles = EscapedJSONField(default=list)
    has_served = models.BooleanField(default=False)
    held_back = EscapedJSONField(default=list)  # [server, tool]
    acceptance = EscapedJSONField(default=dict)  # the latest: {by, reason, at}

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/profiles/{self.name}"

    @classmethod
    def named(cls, name: str) -> Self:
        profile = cls.objects.filter(name=name).first() if name.isprintable() else None
        if profile is None:
            raise NotFound(f"No profile is named {name[:64]!r}.")
        return profile


class ProfileServer(models.Model):
    profile = models.ForeignKey(Profile, models.CASCADE, related_name="members")
    server = models.ForeignKey("Server", models.PROTECT, related_name="memberships")
    tools = EscapedJSONField(default=None)  # names, or None for every approved tool, later ones too

    class Meta:
        constraints = [models.UniqueConstraint(fields=["profile", "server"], name="profile_server_unique")]

"""People, their teams, and the tokens that act for them or for a gateway."""

import hashlib

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone


class Role(models.TextChoices):
    ADMIN = "admin"
    REVIEWER = "reviewer"
    MEMBER = "member"


REVIEWING_ROLES = (Role.ADMIN, Role.REVIEWER)


class Team(models.Model):
    name = models.CharField(max_length=100)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="team_name_unique")]

    def __str__(self) -> str:
        return self.name


class User(AbstractBaseUser):
    """People are deactivated, never deleted."""

    username = models.CharField(max_length=150, unique=True)
    email = models.EmailField()
    role = models.CharField(max_length=16, choices=Role, default=Role.MEMBER)
    teams = models.ManyToManyField(Team, related_name="members", blank=True)
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = BaseUserManager()

    USERNAME_FIELD = "username"
    EMAIL_FIELD = "email"

    class Meta:
        ordering = ["username"]
        constraints = [models.UniqueConstraint(Lower("username"), name="username_unique")]

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def is_reviewer(self) -> bool:
        return self.role in REVIEWING_ROLES


class Token(models.Model):
    """An API token of a person, or of the gateway called `name`. Only its hash is kept."""

    hash = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(max_length=12)  # enough to recognise it
    name = models.CharField(max_length=100, blank=True)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="tokens")
    profile = models.ForeignKey("Profile", models.CASCADE, null=True, related_name="tokens")
    # For clients that send no header: it goes into a URL, and reads the standard API alone.
    is_link = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True)
    pulled_serial = models.BigIntegerField(null=True)
    pulled_at = models.DateTimeField(null=True)

    @staticmethod
    def hash_of(secret: str) -> str:
        return hashlib.sha256(secret.encode(errors="replace")).hexdigest()

    @property
    def is_gateway(self) -> bool:
        return self.user_id is None

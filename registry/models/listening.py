"""Which worker holds which change subscription."""

from django.db import models

from registry.models.servers import Version


class Listener(models.Model):
    """A running worker. Renewing this one row renews the lease on all its subscriptions."""

    id = models.UUIDField(primary_key=True)
    leased_until = models.DateTimeField()


class Subscription(models.Model):
    version = models.OneToOneField(Version, models.CASCADE, primary_key=True, related_name="subscription")
    listener = models.ForeignKey(Listener, models.CASCADE, related_name="subscriptions")

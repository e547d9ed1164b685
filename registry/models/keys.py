from django.db import models

from registry.models.fields import EscapedJSONField


class SigningKey(models.Model):
    """Signs every serial issued from `signs_from` until a later key takes over."""

    public = EscapedJSONField()  # a JWK
    key_id = models.CharField(max_length=32)  # of the encryption key
    ciphertext = models.BinaryField()
    endorsement = models.TextField(blank=True)  # of this key, by the one before
    signs_from = models.DateTimeField()
    published_until = models.DateTimeField(null=True)

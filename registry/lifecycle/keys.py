"""Rotating the catalog's signing key, and the key that encrypts secrets."""

from datetime import timedelta

from registry import encryption, permissions
from registry.catalog import keys
from registry.catalog.publishing import LIFETIME, RENEW_AFTER
from registry.errors import Unavailable
from registry.lifecycle import stored_secrets
from registry.lifecycle.transition import transition
from registry.models import SigningKey
from registry.permissions import Actor

NOTICE = timedelta(hours=1)  # a new key is published this long before it signs


def rotate_signing_key(actor: Actor, *, at_once: bool = False) -> SigningKey:
    """`at_once` is for a key that leaked or was lost: it leaves the key set now, with no overlap."""
    permissions.require_admin(actor, "rotate the signing key")
    with transition(actor) as step:
        keys.key_at(step.now)
        try:
            endorser = keys.private_key(SigningKey.objects.latest("pk"))
        except Unavailable:
            if not at_once:
                raise
            endorser = None  # so consumers must pin the new key by hand
        signs_from = step.now if at_once else step.now + NOTICE
        if at_once:
            SigningKey.objects.exclude(published_until__lt=step.now).update(published_until=step.now)
            step.take_serial()
        else:
            last_copy_expires = signs_from + RENEW_AFTER + LIFETIME
            SigningKey.objects.filter(published_until=None).update(published_until=last_copy_expires)
        key = keys.create_key(signs_from, endorser)
        step.record("signing_key_rotated", key=key.public["kid"], atOnce=at_once)
    return key


def encrypt_secrets_again(actor: Actor) -> stored_secrets.Reencrypted:
    """Under the first encryption key."""
    permissions.require_admin(actor, "rotate the encryption key")
    result = stored_secrets.encrypt_again()
    with transition(actor) as step:
        step.record("encryption_key_rotated", key=encryption.known_key_ids()[0], secrets=result.done)
    return result

"""The keys that sign the catalog."""

from datetime import UTC, datetime

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.db.models import Q
from django.utils import timezone

from registry import encryption
from registry.errors import Unavailable
from registry.models import Ledger, SigningKey
from registry.models.ledger import durable_transaction
from scanning import signing
from scanning.jsonvalue import JsonObject

PURPOSE = "catalog signing key"
_ALWAYS = datetime(2000, 1, 1, tzinfo=UTC)


def key_at(moment: datetime) -> SigningKey:
    """The first key is made when it is first needed."""
    keys = SigningKey.objects.filter(signs_from__lte=moment).order_by("pk")
    if key := keys.last():
        return key
    with durable_transaction():
        Ledger.lock()
        return keys.last() or create_key(_ALWAYS)


def create_key(signs_from: datetime, endorser: Ed25519PrivateKey | None = None) -> SigningKey:
    private = Ed25519PrivateKey.generate()
    public = signing.public_jwk(private)
    key_id, ciphertext = encryption.encrypt(private.private_bytes_raw(), PURPOSE)
    endorsement = signing.endorse(public, endorser) if endorser else ""
    return SigningKey.objects.create(
        public=public, key_id=key_id, ciphertext=ciphertext, endorsement=endorsement, signs_from=signs_from
    )


def private_key(key: SigningKey) -> Ed25519PrivateKey:
    try:
        return Ed25519PrivateKey.from_private_bytes(
            encryption.decrypt(key.key_id, bytes(key.ciphertext), PURPOSE)
        )
    except encryption.UnreadableSecretError as error:
        raise Unavailable(
            f"The signing key can't be read. {error} Restore it, or run: pinledger key rotate --now"
        ) from None


def key_set() -> JsonObject:
    now = timezone.now()
    key_at(now)
    keys = SigningKey.objects.order_by("pk")
    current = keys.filter(Q(published_until=None) | Q(published_until__gt=now))
    return {
        "keys": list(current.values_list("public", flat=True)),
        "endorsements": list(keys.exclude(endorsement="").values_list("endorsement", flat=True)),
    }

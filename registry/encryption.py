"""Secrets at rest: AES-256-GCM, with the key's id beside each ciphertext so that keys can rotate."""

import hmac
import os
from functools import cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings

_NONCE_BYTES = 12


class UnreadableSecretError(Exception):
    """No configured key opens this ciphertext."""


def encrypt(plaintext: bytes, purpose: str) -> tuple[str, bytes]:
    """Returns the key id and the ciphertext, which opens only for the same `purpose`."""
    key_id, cipher = next(iter(_ciphers(settings.PINLEDGER.encryption_keys).items()))
    nonce = os.urandom(_NONCE_BYTES)
    return key_id, nonce + cipher.encrypt(nonce, plaintext, purpose.encode())


def decrypt(key_id: str, ciphertext: bytes, purpose: str) -> bytes:
    try:
        cipher = _ciphers(settings.PINLEDGER.encryption_keys)[key_id]
        return cipher.decrypt(ciphertext[:_NONCE_BYTES], ciphertext[_NONCE_BYTES:], purpose.encode())
    except (KeyError, InvalidTag):
        raise UnreadableSecretError(
            f"No key in PINLEDGER_ENCRYPTION_KEYS opens it (key id {key_id})."
        ) from None


def known_key_ids() -> list[str]:
    return list(_ciphers(settings.PINLEDGER.encryption_keys))


@cache
def _ciphers(keys: tuple[str, ...]) -> dict[str, AESGCM]:
    def derive(key: str, label: bytes) -> bytes:
        return hmac.digest(key.encode(), label, "sha256")

    return {derive(key, b"key id").hex()[:12]: AESGCM(derive(key, b"aes-256-gcm")) for key in keys}

"""Secrets at rest: AES-256-GCM, with the key's id beside each ciphertext so that keys can rotate."""

import hmac
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings

from registry.config import ConfigError, stored_keys

_NONCE_BYTES = 12
_KEYS_AT_START: tuple[str, ...] = settings.PINLEDGER.encryption_keys


class UnreadableSecretError(Exception):
    """No configured key opens this ciphertext."""


def encrypt(plaintext: bytes, purpose: str) -> tuple[str, bytes]:
    """Returns the key id and the ciphertext, which opens only for the same `purpose`."""
    key_id, cipher = next(iter(_ciphers(keys()).items()))
    nonce = os.urandom(_NONCE_BYTES)
    return key_id, nonce + cipher.encrypt(nonce, plaintext, purpose.encode())


def decrypt(key_id: str, ciphertext: bytes, purpose: str, other_keys: Sequence[str] = ()) -> bytes:
    try:
        cipher = _ciphers((*keys(), *other_keys))[key_id]
        return cipher.decrypt(ciphertext[:_NONCE_BYTES], ciphertext[_NONCE_BYTES:], purpose.encode())
    except (KeyError, InvalidTag):
        raise UnreadableSecretError(
            f"No key in PINLEDGER_ENCRYPTION_KEYS opens it (key id {key_id})."
        ) from None


def known_key_ids(other_keys: Sequence[str] = ()) -> list[str]:
    """The one that encrypts comes first."""
    return list(_ciphers((*keys(), *other_keys)))


def key_file() -> Path | None:
    """Where the keys are kept, unless they are a setting."""
    is_set = os.environ.get("PINLEDGER_ENCRYPTION_KEYS", "").strip()
    return None if is_set else settings.PINLEDGER.data_dir / "encryption.keys"


def key_source() -> str:
    """What to call that place in a message."""
    return str(key_file() or "PINLEDGER_ENCRYPTION_KEYS")


def keys() -> tuple[str, ...]:
    """The file is read each time, so that a running process takes up a rotation at once."""
    configured: tuple[str, ...] = settings.PINLEDGER.encryption_keys
    with suppress(ConfigError, OSError):  # the keys that this process started with still hold
        if (path := key_file()) and path.exists() and (stored := stored_keys(path)) != _KEYS_AT_START:
            return (*stored, *configured)
    return configured


@cache
def _ciphers(keys: tuple[str, ...]) -> dict[str, AESGCM]:
    def derive(key: str, label: bytes) -> bytes:
        return hmac.digest(key.encode(), label, "sha256")

    return {derive(key, b"key id").hex()[:12]: AESGCM(derive(key, b"aes-256-gcm")) for key in keys}

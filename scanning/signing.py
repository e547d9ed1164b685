"""The catalog's signatures: compact Ed25519 JWS, and a key set in which each key endorses the next."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal, TypeAlias

import jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from scanning.errors import ScanningError
from scanning.jsonvalue import Json, JsonObject, canonical

Kind: TypeAlias = Literal["catalog", "changes", "key"]
Keys: TypeAlias = Mapping[str, JsonObject]  # public JWKs by thumbprint

MEDIA_TYPE = "application/jose"
_ALGORITHM = "EdDSA"
_jws = jwt.PyJWS(algorithms=[_ALGORITHM])


class SignatureError(ScanningError):
    """The document is altered, malformed or of another kind."""


class UnknownKeyError(SignatureError):
    """No trusted key signed it. After a rotation, fetching the key set again mends that."""


def public_jwk(key: Ed25519PrivateKey) -> JsonObject:
    """Its `kid` is its thumbprint."""
    jwk = {"kty": "OKP", "crv": "Ed25519", "x": _encode(key.public_key().public_bytes_raw())}
    return {**jwk, "kid": thumbprint(jwk), "alg": _ALGORITHM, "use": "sig"}


def thumbprint(jwk: JsonObject) -> str:
    """RFC 7638."""
    return _encode(hashlib.sha256(canonical({key: jwk.get(key) for key in ("crv", "kty", "x")})).digest())


def sign(payload: bytes, key: Ed25519PrivateKey, kind: Kind) -> str:
    return _jws.encode(payload, key, _ALGORITHM, {"kid": public_jwk(key)["kid"], "typ": _type(kind)})


def verify(jws: str | bytes, keys: Keys, kind: Kind) -> bytes:
    """Returns the payload. Raises SignatureError."""
    try:
        header = _jws.get_unverified_header(jws)
        if header.get("kid") not in keys:
            raise UnknownKeyError(f"The {kind} is signed by a key that is not trusted.")
        key = Ed25519PublicKey.from_public_bytes(base64.urlsafe_b64decode(keys[header["kid"]]["x"] + "=="))
        payload: bytes = _jws.decode(jws, key, [_ALGORITHM])
    except (jwt.PyJWTError, ValueError, KeyError, TypeError):
        raise SignatureError(f"The {kind}'s signature is not valid.") from None
    if header.get("typ") != _type(kind):
        raise SignatureError(f"The signed document is not a {kind}.")
    return payload


def endorse(successor: JsonObject, key: Ed25519PrivateKey) -> str:
    """Names the next key, and the endorsing one, which may have left the key set by the time this is read."""
    return sign(json.dumps({"key": public_jwk(key), "successor": successor}).encode(), key, "key")


def trusted_keys(jwks: Json, pinned: Iterable[str]) -> dict[str, JsonObject]:
    """The key set's current keys that are pinned, or that a chain of endorsements leads to from a pin."""
    trusted = set(pinned)
    for endorsement in _listed(jwks, "endorsements"):  # oldest first
        with suppress(ScanningError, jwt.PyJWTError, ValueError, KeyError, TypeError, AttributeError):
            claimed = jwt.decode(endorsement, options={"verify_signature": False})
            if (endorser := thumbprint(claimed["key"])) in trusted:
                verify(endorsement, {endorser: claimed["key"]}, "key")
                trusted.add(thumbprint(claimed["successor"]))
    current = {thumbprint(jwk): jwk for jwk in _listed(jwks, "keys") if isinstance(jwk, dict)}
    return {kid: jwk for kid, jwk in current.items() if kid in trusted}


def _listed(jwks: Json, name: str) -> list[Json]:
    members = jwks.get(name) if isinstance(jwks, dict) else None
    return members if isinstance(members, list) else []


def _type(kind: Kind) -> str:
    return f"pinledger-{kind}+jws"


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")

import json
from datetime import timedelta

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.db.models import F

from registry.errors import Forbidden
from registry.lifecycle import suspension
from registry.lifecycle.keys import rotate_signing_key
from registry.models import Ledger, SigningKey
from scanning import signing
from tests.support.world import NAME

JOSE = {"Accept": "application/jose"}


def key_set(client):
    return client.get("/.well-known/jwks.json").json()


def signer(gateway):
    return jwt.get_unverified_header(gateway.get("/catalog", headers=JOSE).content)["kid"]


def test_a_stock_jose_library_verifies_the_catalog_and_the_feed_with_the_key_set(world, server, client):
    world.approved(server)
    gateway = world.gateway(profile=world.profile({NAME: None}))
    for path in ("/catalog", "/changes?since=0"):
        reply = gateway.get(path, headers=JOSE)
        key = jwt.PyJWKSet.from_dict(key_set(client))[jwt.get_unverified_header(reply.content)["kid"]]
        payload = jwt.decode(reply.content, key, ["EdDSA"])
        assert (reply["Content-Type"], payload) == ("application/jose", gateway.get(path).json())
        assert payload["profile"] == "support"
        assert reply["ETag"] != gateway.get(path)["ETag"]
    assert all("d" not in key for key in key_set(client)["keys"])


def test_an_altered_document_or_one_of_another_kind_is_refused(world, client):
    jws = world.gateway().get("/catalog", headers=JOSE).content.decode()
    keys = {key["kid"]: key for key in key_set(client)["keys"]}
    assert json.loads(signing.verify(jws, keys, "catalog"))["servers"] == []
    header, payload, signature = jws.split(".")
    for bad, kind in (
        (f"{header}.{payload[:-4]}AAAA.{signature}", "catalog"),
        (jws, "changes"),
        ("x", "catalog"),
    ):
        with pytest.raises(signing.SignatureError):
            signing.verify(bad, keys, kind)


def test_the_catalog_carries_the_head_of_the_audit_chain(world, server):
    suspension.suspend(world.owner, world.approved(server), "Off.")
    ledger = Ledger.get()
    assert world.catalog()["auditHead"] == {"events": ledger.event_count, "hash": ledger.event_head}


def test_a_new_key_is_published_before_it_signs_and_the_old_one_stays_after(world, server, client):
    gateway = world.gateway()
    old = signer(gateway)
    new = rotate_signing_key(world.admin).public["kid"]
    version = world.approved(server)
    assert (signer(gateway), [key["kid"] for key in key_set(client)["keys"]]) == (old, [old, new])
    SigningKey.objects.update(signs_from=F("signs_from") - timedelta(hours=1))
    suspension.suspend(world.owner, version, "For a serial.")
    assert (signer(gateway), len(key_set(client)["keys"])) == (new, 2)


def test_a_pin_follows_rotations_after_its_key_has_left_the_set(world, client):
    gateway = world.gateway()
    pinned = signer(gateway)
    for _ in range(2):
        newest = rotate_signing_key(world.admin, at_once=True).public["kid"]
    assert signer(gateway) == newest
    assert list(signing.trusted_keys(key_set(client), [pinned])) == [newest]


def test_a_stranger_cannot_endorse_their_way_in(world, client):
    genuine = key_set(client)["keys"][0]
    stranger = Ed25519PrivateKey.generate()
    theirs = signing.public_jwk(stranger)
    forged = signing.sign(json.dumps({"key": genuine, "successor": theirs}).encode(), stranger, "key")
    jwks = {
        "keys": [{**theirs, "kid": genuine["kid"]}],
        "endorsements": [forged, signing.endorse(theirs, stranger), 7],
    }
    assert signing.trusted_keys(jwks, [genuine["kid"]]) == {}


def test_only_admins_rotate(world):
    with pytest.raises(Forbidden):
        rotate_signing_key(world.reviewer)


def test_a_lost_encryption_key_is_a_clear_503_that_a_rotation_mends(world, client):
    gateway = world.gateway()
    key_set(client)
    world.configure(encryption_keys=("n" * 32,))
    reply = gateway.get("/catalog", headers=JOSE)
    assert (reply.status_code, "key rotate --now" in reply.json()["detail"]) == (503, True)
    assert rotate_signing_key(world.admin, at_once=True).public["kid"] == signer(gateway)

"""Verifies one Sigstore bundle. This loads `sigstore`, so import it only when there is one."""

import base64

import orjson
from cryptography.x509 import Certificate
from pypi_attestations import Attestation
from sigstore.errors import VerificationError
from sigstore.hashes import Hashed
from sigstore.models import Bundle
from sigstore.verify import Verifier
from sigstore_models.common.v1 import HashAlgorithm

from scanning.jsonvalue import JsonObject, parse
from scanning.packages.provenance.identity import signed_by
from scanning.packages.provenance.result import NotVerifiedError, Provenance
from scanning.packages.provenance.subjects import check_statement, no_common_digest
from scanning.packages.records import Pin

_IN_TOTO = "application/vnd.in-toto+json"
_LOG_ENTRIES = (("dsse", "0.0.1"), ("hashedrekord", "0.0.1"), ("hashedrekord", "0.0.2"))
_MAX_REASON_LENGTH = 200


class _AnySigner:
    """The signer is reported, and judged by whoever approves the package."""

    def verify(self, cert: Certificate) -> None:
        return


def from_pep740(attestation: JsonObject) -> JsonObject:
    """The same signature as a bundle. `Attestation.verify` isn't used, as it takes no trusted root."""
    if attestation["version"] != 1:
        raise NotVerifiedError("unsupported", "The attestation is of a later version than PEP 740's first.")
    bundle: JsonObject = parse(Attestation.model_validate(attestation).to_bundle().to_json().encode())
    return bundle


def verify_bundle(document: JsonObject, pin: Pin, digests: dict[str, str], verifier: Verifier) -> Provenance:
    """Raises NotVerifiedError, or for a damaged bundle whatever its parsers raise."""
    if envelope := document.get("dsseEnvelope"):
        if envelope["payloadType"] != _IN_TOTO:
            raise NotVerifiedError("unsupported", "The signed payload is not an in-toto statement.")
        # Checked first, so that a statement about other bytes is invalid even in an unsupported format.
        check_statement(parse(base64.b64decode(envelope["payload"])), pin, digests)
    _check_format(document)
    bundle = Bundle.from_json(orjson.dumps(document))
    try:
        if envelope:
            _, signed_payload = verifier.verify_dsse(bundle, _AnySigner())
            check_statement(parse(signed_payload), pin, digests)
        elif "sha256" in digests:
            hashed = Hashed(algorithm=HashAlgorithm.SHA2_256, digest=bytes.fromhex(digests["sha256"]))
            verifier.verify_artifact(hashed, bundle, _AnySigner())
        else:
            raise no_common_digest(pin)
    except VerificationError as error:
        reason = " ".join(str(error).split())[:_MAX_REASON_LENGTH]
        raise NotVerifiedError("invalid", f"The signature doesn't verify: {reason}.") from None
    return signed_by(bundle.signing_certificate)


def _check_format(document: JsonObject) -> None:
    material = document["verificationMaterial"]
    if document["mediaType"] not in list(Bundle.BundleType):
        raise NotVerifiedError("unsupported", "The bundle's media type is unknown.")
    if "publicKey" in material:
        raise NotVerifiedError("unsupported", "The bundle is signed with a bare key, which names no signer.")
    entry = material["tlogEntries"][0]["kindVersion"]
    if (entry["kind"], entry["version"]) not in _LOG_ENTRIES:
        raise NotVerifiedError(
            "unsupported",
            "The bundle's log entry is of a kind that can't be verified, as older npm clients write. "
            "A release published with a current client can be.",
        )

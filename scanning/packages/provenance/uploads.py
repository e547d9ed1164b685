"""Provenance files in each of their shapes, and one result for all the signatures in a file."""

from scanning.errors import ScanningError
from scanning.files import as_utf8
from scanning.jsonvalue import Json, parse
from scanning.limits import MIB
from scanning.packages.provenance.result import NotVerifiedError, Provenance
from scanning.packages.provenance.subjects import is_about_origin
from scanning.packages.provenance.trust import TrustRoot
from scanning.packages.records import Pin

MAX_PROVENANCE_BYTES = 4 * MIB

_MAX_SIGNATURES = 32
_PRECEDENCE = ("invalid", "unavailable", "verified", "unsupported")  # a good signature hides no bad one
_EXPECTED = "Expected npm's attestations reply, a PEP 740 provenance file or a Sigstore bundle."


def verify_upload(data: bytes, pin: Pin, trust: TrustRoot, *, artifact_sha256: str = "") -> Provenance:
    """Never raises. `artifact_sha256`, in hex, lets a SHA-256 signature cover a package pinned by SHA-512."""
    try:
        return verify_document(read_document(data), pin, trust, artifact_sha256)
    except NotVerifiedError as error:
        return error.result


def read_document(data: bytes) -> Json:
    """Raises NotVerifiedError."""
    if len(data) > MAX_PROVENANCE_BYTES:
        raise NotVerifiedError(
            "unsupported", f"The file is over the limit of {MAX_PROVENANCE_BYTES // MIB} MiB."
        )
    try:
        return parse(as_utf8(data))
    except ScanningError as error:
        raise NotVerifiedError("unsupported", f"The file can't be read: {error}. {_EXPECTED}") from None


def verify_document(document: Json, pin: Pin, trust: TrustRoot, artifact_sha256: str = "") -> Provenance:
    """Raises NotVerifiedError."""
    signatures = _signatures(document)
    if not signatures:
        return Provenance("unsigned", "No attestation says who built this package.")
    if len(signatures) > _MAX_SIGNATURES:
        return Provenance("unsupported", f"The file is over the limit of {_MAX_SIGNATURES} signatures.")

    from scanning.packages.provenance.bundles import from_pep740, verify_bundle

    verifier = trust.verifier()
    algorithm, _, digest = pin.artifact_digest.partition(":")
    digests = ({"sha256": artifact_sha256} if artifact_sha256 else {}) | {algorithm: digest}
    results = []
    for signature in signatures:
        try:
            bundle = from_pep740(signature) if "envelope" in signature else signature
            results.append(verify_bundle(bundle, pin, digests, verifier))
        except NotVerifiedError as error:
            results.append(error.result)
        except Exception:  # damage surfaces in the JSON, base64, X.509 and ASN.1 parsers, each in its own way
            results.append(Provenance("invalid", "The signature is damaged or incomplete."))
    return min(results, key=lambda result: _PRECEDENCE.index(result.state))


def _signatures(document: Json) -> list[Json]:
    try:
        match document:
            case {"attestation_bundles": list(groups)}:
                return [attestation for group in groups for attestation in group["attestations"]]
            case {"attestations": list(entries)}:  # npm adds a receipt, signed with the registry's own key
                return [entry["bundle"] for entry in entries if is_about_origin(entry["predicateType"])]
            case {"verificationMaterial": _} | {"envelope": _, "verification_material": _}:
                return [document]
    except (KeyError, TypeError, AttributeError):
        pass
    raise NotVerifiedError("unsupported", f"The file is not provenance. {_EXPECTED}")

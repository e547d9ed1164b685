"""Whether a statement is about the pinned artifact. A signature alone doesn't say."""

from urllib.parse import unquote

from packaging.utils import parse_sdist_filename, parse_wheel_filename

from scanning.jsonvalue import JsonObject
from scanning.packages.oci import parse_reference
from scanning.packages.provenance.result import NotVerifiedError
from scanning.packages.records import PackageError, Pin

_STATEMENT_TYPES = ("https://in-toto.io/Statement/v1", "https://in-toto.io/Statement/v0.1")
# Others, such as a scanner's report, say nothing of who built or published the artifact.
_ORIGIN_PREDICATES = ("https://slsa.dev/provenance/", "https://sigstore.dev/cosign/sign/")


def is_about_origin(predicate_type: str) -> bool:
    from pypi_attestations import AttestationType  # loads `sigstore`

    return predicate_type.startswith((*_ORIGIN_PREDICATES, AttestationType.PYPI_PUBLISH_V1.value))


def check_statement(statement: JsonObject, pin: Pin, digests: dict[str, str]) -> None:
    """`digests` holds the artifact's, in hex by algorithm. Raises NotVerifiedError."""
    if statement["_type"] not in _STATEMENT_TYPES or not is_about_origin(statement["predicateType"]):
        raise NotVerifiedError("unsupported", "The attestation is not about how the package was built.")
    subjects = [subject for subject in statement["subject"] if _names(subject.get("name") or "", pin)]
    if not subjects:
        raise NotVerifiedError("invalid", "The attestation names another package, version or file.")
    agreements = [
        [subject["digest"][name].lower() == digests[name] for name in subject["digest"].keys() & digests]
        for subject in subjects
    ]
    if not any(agreements):
        raise no_common_digest(pin)
    if not any(agreed and all(agreed) for agreed in agreements):
        raise NotVerifiedError("invalid", "The attestation is for other bytes than the pinned artifact's.")


def no_common_digest(pin: Pin) -> NotVerifiedError:
    algorithm = pin.artifact_digest.partition(":")[0]
    return NotVerifiedError(
        "unsupported", f"The package is pinned by its {algorithm} digest, which the signature doesn't cover."
    )


def _names(name: str, pin: Pin) -> bool:
    try:
        match pin.registry_type:
            case "npm":
                return unquote(name) in (f"pkg:npm/{pin.name}@{pin.version}", pin.artifact_name)
            case "pypi":
                read = parse_wheel_filename if pin.artifact_name.endswith(".whl") else parse_sdist_filename
                return read(name) == read(pin.artifact_name)
            case "oci":  # cosign leaves the name out
                return name in ("", "_") or parse_reference(name).name == parse_reference(pin.name).name
    except (ValueError, PackageError):
        return False
    return name == pin.artifact_name

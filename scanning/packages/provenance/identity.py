"""The signer, from the claims that Fulcio wrote into a verified certificate."""

from cryptography import x509
from cryptography.hazmat import asn1

from scanning.packages.provenance.result import Provenance

_FULCIO_ARC = "1.3.6.1.4.1.57264.1."
# Claims up to 6 are bare text, and were replaced by the later, DER-encoded ones.
_OLD_ISSUER, _OLD_COMMIT, _OLD_REPOSITORY, _LAST_OLD = 1, 3, 5, 6
_ISSUER, _REPOSITORY, _COMMIT, _REF, _BUILD_CONFIG = 8, 12, 13, 14, 18


def signed_by(certificate: x509.Certificate) -> Provenance:
    def claim(number: int) -> str:
        oid = x509.ObjectIdentifier(f"{_FULCIO_ARC}{number}")
        try:
            data = certificate.extensions.get_extension_for_oid(oid).value.public_bytes()
        except x509.ExtensionNotFound:
            return ""
        return data.decode() if number <= _LAST_OLD else asn1.decode_der(str, data)

    issuer = claim(_ISSUER) or claim(_OLD_ISSUER)
    repository, commit = claim(_REPOSITORY), claim(_COMMIT) or claim(_OLD_COMMIT)
    if not repository and claim(_OLD_REPOSITORY):
        repository = f"https://github.com/{claim(_OLD_REPOSITORY)}"
    subject = _subject(certificate)
    if not repository:
        return Provenance("verified", f"Signed by {subject}.", {"issuer": issuer, "subject": subject})
    # The subject may be a reusable workflow that anyone can call; the build config is the project's own.
    workflow = _without_ref(claim(_BUILD_CONFIG) or subject, claim(_REF), commit)
    if workflow.startswith(f"{repository}/"):
        workflow = workflow.removeprefix(repository).lstrip("/")
    signer = {"issuer": issuer, "repository": repository, "workflow": workflow}
    return Provenance(
        "verified", f"Signed by {workflow} in {repository}.", signer, repository, workflow, commit
    )


def _subject(certificate: x509.Certificate) -> str:
    name = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value[0]
    return asn1.decode_der(str, name.value) if isinstance(name, x509.OtherName) else str(name.value)


def _without_ref(uri: str, ref: str, commit: str) -> str:
    for suffix in (f"@{ref}", f"@{commit}"):
        if uri.endswith(suffix):
            return uri.removesuffix(suffix)
    return uri.partition("@")[0]

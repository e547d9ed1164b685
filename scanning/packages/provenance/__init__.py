"""Who built a package, by its Sigstore signatures. Importing this doesn't load `sigstore`."""

from scanning.packages.provenance.result import Provenance, State
from scanning.packages.provenance.sources import fetch_and_verify
from scanning.packages.provenance.trust import TrustRoot
from scanning.packages.provenance.uploads import MAX_PROVENANCE_BYTES, verify_upload

__all__ = ["MAX_PROVENANCE_BYTES", "Provenance", "State", "TrustRoot", "fetch_and_verify", "verify_upload"]

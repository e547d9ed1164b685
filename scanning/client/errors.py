"""Why there is no catalog to trust, or no newer one."""

from scanning.errors import ScanningError


class CatalogError(ScanningError):
    """Anything that the client refuses, or fails to get."""


class RegistryUnavailableError(CatalogError):
    """The registry gave no answer. The last good copy stays in force."""


class UntrustedError(CatalogError):
    """The reply is altered, older, for another profile or out of sequence. The last good copy stays."""


class ExpiredError(CatalogError):
    """The catalog is past its expiry."""


class AccessDeniedError(CatalogError):
    """The registry refuses this token or profile, so the last copy is no longer used."""

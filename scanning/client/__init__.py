"""Pulls, verifies and follows a registry's signed catalog (see docs/client.md)."""

from scanning.client.catalog import Catalog, Entry, Verdict
from scanning.client.errors import (
    AccessDeniedError,
    CatalogError,
    ExpiredError,
    RegistryUnavailableError,
    UntrustedError,
)
from scanning.client.follower import CatalogClient

__all__ = [
    "AccessDeniedError",
    "Catalog",
    "CatalogClient",
    "CatalogError",
    "Entry",
    "ExpiredError",
    "RegistryUnavailableError",
    "UntrustedError",
    "Verdict",
]

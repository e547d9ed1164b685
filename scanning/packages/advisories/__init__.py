"""Known vulnerabilities and malware in a lock, from OSV's API or from a dump of its records."""

from scanning.packages.advisories.api import DEFAULT_API_URL, IncompleteError, query_api
from scanning.packages.advisories.dumps import read_dump
from scanning.packages.advisories.matches import Advisory, matching
from scanning.packages.advisories.osv import ECOSYSTEMS, AdvisoryError, Ecosystem, normal_name

__all__ = [
    "DEFAULT_API_URL",
    "ECOSYSTEMS",
    "Advisory",
    "AdvisoryError",
    "Ecosystem",
    "IncompleteError",
    "matching",
    "normal_name",
    "query_api",
    "read_dump",
]

"""The parts of an OSV record that are used, with their shapes checked."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias, TypeVar

from packaging.utils import canonicalize_name

from scanning.errors import ScanningError
from scanning.jsonvalue import Json

Ecosystem: TypeAlias = Literal["npm", "PyPI"]
Event: TypeAlias = tuple[str, str]  # "introduced", "fixed", "last_affected" or "limit", and a version

ECOSYSTEMS: dict[str, Ecosystem] = {"npm": "npm", "pypi": "PyPI"}  # by server.json's registryType
MALWARE_PREFIX = "MAL-"

_MAX_SUMMARY_LENGTH = 300
_SEVERITIES = ("low", "medium", "high", "critical")
_EMBEDDED_MALICIOUS_CODE = "CWE-506"

T = TypeVar("T")


class AdvisoryError(ScanningError):
    """Advisories were not checked or imported. It never means that there are none."""


def normal_name(ecosystem: str, name: str) -> str:
    """PyPI ignores case and punctuation. On npm, JSONStream and jsonstream are two packages."""
    return canonicalize_name(name) if ecosystem == "PyPI" else name


def field(parent: Json, key: str, kind: type[T]) -> T:
    """An absent or null field is empty. Raises AdvisoryError."""
    if not isinstance(parent, dict):
        raise AdvisoryError(f'it has no object where OSV\'s format has one with "{key}"')
    value = parent.get(key)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise AdvisoryError(f'its "{key}" is not of the type that OSV\'s format gives')
    return value


def _texts(parent: Json, key: str) -> tuple[str, ...]:
    return tuple(field({key: item}, key, str) for item in field(parent, key, list))


@dataclass(frozen=True)
class Affected:
    ecosystem: str
    name: str  # normalised
    versions: tuple[str, ...]
    ranges: tuple[tuple[Event, ...], ...]
    vectors: tuple[str, ...]

    @classmethod
    def parse(cls, entry: Json) -> Self:
        package = field(entry, "package", dict)
        ecosystem = field(package, "ecosystem", str)
        ranges = tuple(
            tuple(_event(event) for event in field(span, "events", list))
            for span in field(entry, "ranges", list)
            if field(span, "type", str) in ("SEMVER", "ECOSYSTEM")
        )
        name = normal_name(ecosystem, field(package, "name", str))
        return cls(ecosystem, name, _texts(entry, "versions"), ranges, _vectors(entry))


def _event(event: Json) -> Event:
    for kind in ("introduced", "fixed", "last_affected", "limit"):
        if version := field(event, kind, str):
            return kind, version
    return "unknown", ""  # an unreadable version, which leaves its range undecided


def _vectors(parent: Json) -> tuple[str, ...]:
    return tuple(field(entry, "score", str) for entry in field(parent, "severity", list))


@dataclass(frozen=True)
class Record:
    id: str
    aliases: tuple[str, ...]
    summary: str
    rating: str  # the database's own word for the severity
    vectors: tuple[str, ...]
    is_malware: bool
    is_withdrawn: bool
    affected: tuple[Affected, ...]

    @classmethod
    def parse(cls, value: Json) -> Self:
        """Raises AdvisoryError, whose text continues a sentence."""
        if not (identifier := field(value, "id", str)):
            raise AdvisoryError('it has no "id", so it is not an OSV record')
        aliases, extra = _texts(value, "aliases"), field(value, "database_specific", dict)
        weaknesses = field(extra, "cwe_ids", list) if identifier.startswith("GHSA-") else []
        summary = field(value, "summary", str) or field(value, "details", str)
        return cls(
            identifier,
            aliases,
            " ".join(summary.split())[:_MAX_SUMMARY_LENGTH],
            str(extra.get("severity")).lower().replace("moderate", "medium"),
            _vectors(value),
            _EMBEDDED_MALICIOUS_CODE in weaknesses
            or any(n.startswith(MALWARE_PREFIX) for n in (identifier, *aliases)),
            bool(field(value, "withdrawn", str)),
            tuple(map(Affected.parse, field(value, "affected", list))),
        )

    def entries(self, ecosystem: str, name: str) -> list[Affected]:
        wanted = ecosystem, normal_name(ecosystem, name)
        return [entry for entry in self.affected if (entry.ecosystem, entry.name) == wanted]

    def severity(self, entries: list[Affected]) -> str:
        if self.is_malware:
            return "critical"
        if self.rating in _SEVERITIES:
            return self.rating
        vectors = [*self.vectors, *(vector for entry in entries for vector in entry.vectors)]
        ratings = [rating for rating in map(_cvss_rating, vectors) if rating in _SEVERITIES]
        return max(ratings, key=_SEVERITIES.index, default="unknown")


def _cvss_rating(vector: str) -> str:
    import cvss  # type: ignore[import-untyped]

    scheme = {"CVSS:4": cvss.CVSS4, "CVSS:3": cvss.CVSS3}.get(vector[:6], cvss.CVSS2)
    try:
        return str(scheme(vector).severities()[0]).lower()
    except cvss.CVSSError:
        return "unknown"

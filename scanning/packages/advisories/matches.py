"""Which records apply to which versions."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import semver
from packaging.version import Version

from scanning.jsonvalue import Json, JsonObject
from scanning.packages.advisories.osv import AdvisoryError, Affected, Ecosystem, Event, Record, normal_name
from scanning.packages.records import Dependency

_UNDECIDED = "May apply (its versions can't be compared): "


@dataclass(frozen=True)
class Advisory:
    id: str
    aliases: tuple[str, ...]
    summary: str
    severity: str  # low, medium, high, critical or unknown
    is_malware: bool
    package: str
    version: str
    fixed_in: str | None

    def to_json(self) -> JsonObject:
        return asdict(self) | {"aliases": list(self.aliases)}

    @classmethod
    def from_json(cls, value: JsonObject) -> Self:
        return replace(cls(**value), aliases=tuple(value["aliases"]))


def matching(
    records: Iterable[Json], ecosystem: Ecosystem, dependencies: Iterable[Dependency]
) -> list[Advisory]:
    """One advisory for each record and affected version, malware first. Raises AdvisoryError."""
    by_name: dict[str, list[Dependency]] = {}
    for dependency in dependencies:
        by_name.setdefault(normal_name(ecosystem, dependency.name), []).append(dependency)
    found = []
    for value in records:
        try:
            record = Record.parse(value)
        except AdvisoryError as error:
            raise AdvisoryError(f"An advisory can't be read: {error}. Import the dump again.") from None
        if record.is_withdrawn:
            continue
        for name in {entry.name for entry in record.affected} & by_name.keys():
            entries = record.entries(ecosystem, name)
            for dependency in by_name[name]:
                verdicts = {_affects(entry, dependency.version) for entry in entries}
                if True in verdicts:
                    found.append(describe(record, ecosystem, dependency))
                elif None in verdicts:  # for a person to decide: a doubt neither passes nor suspends
                    advisory = describe(record, ecosystem, dependency)
                    found.append(replace(advisory, summary=_UNDECIDED + advisory.summary, is_malware=False))
    return in_order(found)


def in_order(advisories: Iterable[Advisory]) -> list[Advisory]:
    return sorted(set(advisories), key=lambda a: (not a.is_malware, a.package, a.version, a.id))


def describe(record: Record, ecosystem: Ecosystem, dependency: Dependency) -> Advisory:
    entries = record.entries(ecosystem, dependency.name)
    return Advisory(
        record.id,
        record.aliases,
        record.summary or record.id,
        record.severity(entries),
        record.is_malware,
        dependency.name,
        dependency.version,
        _first_fix(ecosystem, entries, dependency.version),
    )


def _ordinal(ecosystem: str, version: str) -> Any:
    """Comparable within an ecosystem. None if the text is not one of its versions."""
    try:
        if ecosystem == "PyPI":
            return Version(Version(version).public)
        return semver.Version.parse(version.removeprefix("v"), optional_minor_and_patch=True)
    except ValueError:
        return None


def _affects(entry: Affected, version: str) -> bool | None:
    """None where a version that can't be read leaves it open."""
    ordinal = _ordinal(entry.ecosystem, version)
    if version in entry.versions:
        return True
    if ordinal is not None:
        listed = (_ordinal(entry.ecosystem, text) for text in entry.versions)
        if any(other is not None and other == ordinal for other in listed):
            return True
    verdicts = {_in_range(entry.ecosystem, events, ordinal) for events in entry.ranges}
    if True in verdicts:
        return True
    return None if None in verdicts and not entry.versions else False


def _in_range(ecosystem: str, events: tuple[Event, ...], version: Any) -> bool | None:
    inside = ("introduced", "0") in events  # which comes before every version, even 0.0.0-alpha
    bounds = [
        (_ordinal(ecosystem, text), kind)
        for kind, text in events
        if (kind, text) not in (("introduced", "0"), ("limit", "*"))
    ]
    if bounds and (version is None or any(bound is None for bound, _ in bounds)):
        return None
    limits = [bound for bound, kind in bounds if kind == "limit"]
    if limits and version >= max(limits):
        return False
    for bound, kind in sorted(bounds, key=lambda pair: (pair[0], pair[1] == "last_affected")):
        if kind == "introduced" and version >= bound:
            inside = True
        elif (kind == "fixed" and version >= bound) or (kind == "last_affected" and version > bound):
            inside = False
    return inside


def _first_fix(ecosystem: str, entries: list[Affected], version: str) -> str | None:
    if (current := _ordinal(ecosystem, version)) is None:
        return None
    fixes = [
        (fix, text)
        for entry in entries
        for events in entry.ranges
        for kind, text in events
        if kind == "fixed" and (fix := _ordinal(ecosystem, text)) is not None and fix > current
    ]
    return next((text for _, text in sorted(fixes) if not any(_affects(e, text) for e in entries)), None)

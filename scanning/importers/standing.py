"""How a server in someone's config stands with a registry."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from scanning.importers.entries import Entry
from scanning.importers.identity import argument_words, coordinates, place, version_labels
from scanning.jsonvalue import JsonObject


class Standing(NamedTuple):
    status: Literal["approved", "suspended", "unpinned", "unknown"]
    detail: str


class Registered:
    """A registry's versions, each as `{name, version, state, endpoint}`, oldest first."""

    def __init__(self, versions: Iterable[JsonObject]) -> None:
        self._at: defaultdict[str, list[JsonObject]] = defaultdict(list)
        for version in versions:
            self._at[place(version["endpoint"])].insert(0, version)

    def standing(self, entry: Entry) -> Standing:
        endpoint = entry.remote or entry.package
        if endpoint is None:
            return Standing("unknown", "A local program, which a registry can't pin.")
        related = self._at.get(place(endpoint))
        if not related:
            return Standing("unknown", "Not registered.")
        standing = _of_package(endpoint, related) if entry.package else _of_matches(related)
        if entry.caveat and standing.status in ("approved", "unpinned"):
            return Standing("unknown", entry.caveat)
        return standing


def _of_matches(versions: list[JsonObject]) -> Standing:
    if approved := _in_state("approved", versions):
        return Standing("approved", _title(approved[0]))
    if suspended := _in_state("suspended", versions):
        return Standing("suspended", _title(suspended[0]))
    return Standing("unknown", f"{_title(versions[0])} is {versions[0]['state']}.")


def _of_package(package: JsonObject, related: list[JsonObject]) -> Standing:
    wanted, approved = coordinates(package)[2], _in_state("approved", related)
    labels = ", ".join(dict.fromkeys(version_labels(each["endpoint"])[0] for each in approved[:3]))
    advice = f"Approved: {labels}." if approved else "No version is approved."
    same = [each for each in related if wanted in version_labels(each["endpoint"])]
    if wanted is None:
        if not approved and _in_state("suspended", related):
            return _of_matches(related)
        return Standing("unpinned", f"It runs whatever is newest. {advice}")
    if not same:
        return Standing("unknown", f"This version is not registered. {advice}")

    alike = [each for each in same if _same_arguments(package, each["endpoint"])]
    standing = _of_matches(alike or same)
    if standing.status != "approved":
        return standing
    if not alike:
        return Standing("unknown", f"{standing.detail} is approved with other arguments.")
    if package["registryType"] == "oci" and not wanted.startswith("sha256:"):
        return Standing("unpinned", f"A tag can move. {advice}")
    return standing


def _same_arguments(one: JsonObject, other: JsonObject) -> bool:
    """A value that each user fills in matches any value, but no option."""
    left, right = argument_words(one), argument_words(other)
    if [word for word in left if word != "{}"] == [word for word in right if word != "{}"]:
        return True
    return len(left) == len(right) and all(
        a == b or ("{}" in (a, b) and not a.startswith("-") and not b.startswith("-"))
        for a, b in zip(left, right, strict=True)
    )


def _in_state(state: str, versions: list[JsonObject]) -> list[JsonObject]:
    return [version for version in versions if version["state"] == state]


def _title(version: JsonObject) -> str:
    return f"{version['name']} {version['version']}"

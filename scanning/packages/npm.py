"""npm packages: what the index lists, and the lock that npm resolves from it."""

import base64
import json
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import orjson

from scanning.jsonvalue import Json, JsonObject
from scanning.packages import archives, tools
from scanning.packages.indexes import Indexes
from scanning.packages.limits import MAX_DEPENDENCIES, MAX_METADATA_BYTES
from scanning.packages.records import (
    Dependency,
    DigestMismatchError,
    IndexStatus,
    IndexUnavailableError,
    PackageError,
    PackageMissingError,
    Pin,
    TooLargeError,
)
from scanning.packages.relay import NOT_FROM_INDEX, Relay
from scanning.packages.spec import NPM_NAME

_ABBREVIATED = {"Accept": "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8"}
_SHORT_LISTING_BYTES = 512 * 1024
_NAME = re.compile(NPM_NAME, re.ASCII)
_PLACE = re.compile(rf"node_modules/{NPM_NAME}(?:/node_modules/{NPM_NAME})*", re.ASCII)
_VERSION = re.compile(r"(?a)(\d{1,16})\.(\d{1,16})\.(\d{1,16})(-[\w.-]{1,200})?(?:\+[\w.-]{1,200})?")
_FROM_INDEX = re.compile(rf"(?a)(?:npm:{NPM_NAME}(?:@|$))?(?!\.|.*\.(?:tgz|tar|tar\.gz)$)[^:/\\]*")
_OPTIONS = (
    "--package-lock-only --lockfile-version=3 --ignore-scripts --no-audit --no-fund --no-update-notifier "
    "--git=false --fetch-retries=0 --logs-max=0 --loglevel=error --prefix=. --cache=cache "
    "--userconfig=user.npmrc --globalconfig=global.npmrc"
)


def listing(indexes: Indexes, name: str, max_bytes: int = MAX_METADATA_BYTES) -> JsonObject:
    """The package's `versions` and `dist-tags`, which are empty if the index doesn't have it."""
    data = indexes.get(indexes.npm_url(name) + listing_path(name), max_bytes, _ABBREVIATED)
    if data is None:
        return {"name": name, "versions": {}, "dist-tags": {}}
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        document = orjson.loads(data)
        is_unpublished = "versions" not in document and "unpublished" in document["time"]
        versions = {} if is_unpublished else document["versions"]
        if all(isinstance(each["dist"]["tarball"], str) for each in versions.values()):
            return {"name": name, "versions": versions, "dist-tags": dict(document.get("dist-tags", {}))}
    raise IndexUnavailableError(f"The index's answer for {name} is not a package listing. Check its URL.")


def resolve(package: JsonObject, indexes: Indexes, folder: Path) -> Pin:
    name, requested = package["identifier"], package.get("version", "latest")
    listings: dict[str, JsonObject] = {}

    def listed(name: str) -> JsonObject:
        if name not in listings:
            listings[name] = listing(indexes, name)
        return listings[name]

    def relayed(relay: Relay, name: str) -> bytes | None:
        if not _NAME.fullmatch(name) or not listed(name)["versions"]:
            return None
        versions = {}
        for version, each in listed(name)["versions"].items():
            link = relay.link(name, archive_name(name, version), each["dist"]["tarball"])
            versions[version] = each | {"dist": each["dist"] | {"tarball": link}}
        return orjson.dumps(listed(name) | {"versions": versions})

    if not listed(name)["versions"]:
        raise PackageMissingError(f"The npm index has no package named {name}. Check its spelling.")
    wanted = listed(name)["dist-tags"].get(requested, requested)
    (folder / "package.json").write_text(json.dumps({"name": "pinned", "dependencies": {name: wanted}}))
    npm = tools.node_program("npm", indexes.search_path)
    with Relay(indexes, "application/json", relayed) as relay:
        try:
            relay.run([npm, "install", f"--registry={relay.url}", *_OPTIONS.split()], folder)
        except tools.ToolError as error:
            raise _explained(str(error), f"{name}@{requested}") from None
    lock = json.loads((folder / "package-lock.json").read_bytes())
    places = {place: entry for place, entry in lock["packages"].items() if place}
    if len(places) > MAX_DEPENDENCIES:
        raise PackageError(f"The package has over {MAX_DEPENDENCIES:,} dependencies.")

    tree: dict[str, Dependency] = {}
    for place, entry in sorted(places.items()):
        each, version = identity(place, entry)
        holder = tree.get(place.rpartition("/node_modules/")[0])
        if entry.get("inBundle") and holder:
            digest = holder.digest
        else:
            _refuse_outside_sources(entry, places, place)
            digest = _pinned_digest(indexes, listed(each), entry)
            entry["integrity"] = "sha512-" + base64.b64encode(bytes.fromhex(digest[7:])).decode()
        entry.pop("resolved", None)
        tree[place] = Dependency(each, version, digest)
    root = tree[f"node_modules/{name}"]
    lock["packages"][""]["dependencies"] = {name: root.version}
    return Pin(
        package | {"version": root.version},
        requested,
        root.digest,
        archive_name(name, root.version),
        json.dumps(lock, indent=2).encode() + b"\n",
        tuple(sorted(set(tree.values()))),
    )


def _listing_of(indexes: Indexes, release: Dependency, *tags: str) -> JsonObject:
    """The listing or, if that is long and the release's own document has the digest, only what is needed."""
    with suppress(TooLargeError):
        return listing(indexes, release.name, _SHORT_LISTING_BYTES)
    with suppress(PackageError, ValueError, TypeError, KeyError, AttributeError):  # not every mirror has them
        url = indexes.npm_url(release.name) + listing_path(release.name)
        own, *tagged = (
            orjson.loads(indexes.get(f"{url}/{quote(each)}", _SHORT_LISTING_BYTES) or b"")
            for each in (release.version, *tags)
        )
        if (own["version"], strong_digest(own["dist"].get("integrity"))) == (release.version, release.digest):
            return {
                "versions": {each["version"]: each for each in (*tagged, own)},
                "dist-tags": {tag: each["version"] for tag, each in zip(tags, tagged, strict=True)},
            }
    return listing(indexes, release.name)


def recheck(pin: Pin, indexes: Indexes) -> IndexStatus:
    listed = _listing_of(indexes, Dependency(pin.name, pin.version, pin.artifact_digest), "latest")
    label = f"{pin.name}@{pin.version}"
    latest = str(listed["dist-tags"].get("latest"))
    newer = latest if latest in listed["versions"] and _order(latest) > _order(pin.version) else None
    if pin.version not in listed["versions"]:
        return IndexStatus("withdrawn", f"The index no longer has {label}.", newer)
    digest = _listed_digest(indexes, listed["versions"][pin.version]["dist"], label)
    if digest != pin.artifact_digest:
        return IndexStatus("changed", f"The index now has other bytes for {label}: {digest}.", newer)
    return IndexStatus("same", f"The index lists {label} with the pinned digest.", newer)


def recheck_dependency(pin: Pin, dependency: Dependency, indexes: Indexes) -> IndexStatus:
    release = _listing_of(indexes, dependency)["versions"].get(dependency.version)
    label = f"{dependency.name}@{dependency.version}"
    if release is None:
        return IndexStatus("withdrawn", f"The index no longer has the dependency {label}.")
    if _listed_digest(indexes, release["dist"], label) != dependency.digest:
        return IndexStatus("changed", f"The index now has other bytes for the dependency {label}.")
    return IndexStatus("same", "")


def downloaded(pin: Pin) -> list[Dependency]:
    """The tree without what is bundled, which the index need not have."""
    fetched = {
        Dependency(*identity(place, entry), strong_digest(entry.get("integrity")) or "")
        for place, entry in orjson.loads(pin.lock)["packages"].items()
        if place
    }
    return [each for each in pin.dependencies if each in fetched]  # a bundled one has its holder's digest


def index_urls(indexes: Indexes, name: str) -> tuple[str, ...]:
    return (indexes.npm_url(name),)


def listing_path(name: str) -> str:
    return name.replace("/", "%2f")


def archive(indexes: Indexes, name: str, version: str, digest: str) -> bytes:
    label = f"{name}@{version}"
    url = f"{indexes.npm_url(name)}{name}/-/{archive_name(name, version)}"
    with suppress(IndexUnavailableError, DigestMismatchError):  # the usual place, which saves the listing
        return archives.checked(archives.download(indexes, url, label), digest, label)
    if not (release := listing(indexes, name)["versions"].get(version)):
        raise PackageMissingError(f"The index no longer has {label}.")
    data = archives.download(indexes, release["dist"]["tarball"], label)
    return archives.checked(data, digest, label)


def own_archive(pin: Pin, indexes: Indexes) -> bytes:
    return archive(indexes, pin.name, pin.version, pin.artifact_digest)


def archive_name(name: str, version: str) -> str:
    return f"{name.rpartition('/')[2]}-{version}.tgz"


def identity(place: str, entry: JsonObject) -> tuple[str, str]:
    """The name and version of a lock's entry, whose place is checked to lie in the tree."""
    name, version = str(entry.get("name") or place.rpartition("node_modules/")[2]), str(entry.get("version"))
    if entry.get("link") or not (_PLACE.fullmatch(place) and _NAME.fullmatch(name)):
        raise PackageError(NOT_FROM_INDEX)
    if not _VERSION.fullmatch(version):
        raise PackageError(f"The dependency {name} has no valid version.")
    return name, version


def strong_digest(integrity: Json) -> str | None:
    match = re.search(r"sha512-([A-Za-z0-9+/]{86}==)", str(integrity))
    return f"sha512:{base64.b64decode(match[1]).hex()}" if match else None


def _listed_digest(indexes: Indexes, dist: JsonObject, label: str) -> str:
    """Old releases list only a SHA-1, so their bytes are read."""
    return strong_digest(dist.get("integrity")) or archives.digest_of(
        archives.download(indexes, dist["tarball"], label), "sha512"
    )


def _pinned_digest(indexes: Indexes, listed: JsonObject, entry: JsonObject) -> str:
    """A package's own shrinkwrap can put anything in the lock, so the index has the last word."""
    label = f"{listed['name']}@{entry['version']}"
    if entry["version"] not in listed["versions"]:
        raise PackageError(f"The package depends on {label}, which the index doesn't have.")
    digest = _listed_digest(indexes, listed["versions"][entry["version"]]["dist"], label)
    if strong_digest(entry.get("integrity")) not in (None, digest):
        raise PackageError(f"The package asks for other bytes of {label} than the index has.")
    return digest


def _refuse_outside_sources(entry: JsonObject, places: JsonObject, place: str) -> None:
    if not re.fullmatch(r"https?://.*/-/.*\.tgz|", entry.get("resolved", "")):
        raise PackageError(NOT_FROM_INDEX)
    for kind in ("dependencies", "optionalDependencies", "peerDependencies"):
        for name, wanted in entry.get(kind, {}).items():
            is_bundled = places.get(f"{place}/node_modules/{name}", {}).get("inBundle")
            if not is_bundled and not _FROM_INDEX.fullmatch(str(wanted)):
                raise PackageError(NOT_FROM_INDEX)


def _explained(said: str, label: str) -> PackageError:
    if f"No matching version found for {label}" in said:
        return PackageMissingError(f"The npm index has no version that matches {label}.")
    if re.search(r"git error|command false|syscall spawn false|EUNSUPPORTEDPROTOCOL|ENOENT|ENOTDIR", said):
        return PackageError(NOT_FROM_INDEX)
    return PackageError(f"npm can't resolve {label}: {said}")


def _order(version: str) -> tuple[object, ...]:
    """Semantic Versioning's precedence."""
    if not (match := _VERSION.fullmatch(version)):
        return ()
    tags = [(0, int(tag), "") if tag.isdigit() else (1, 0, tag) for tag in (match[4] or "")[1:].split(".")]
    return (*map(int, match.groups()[:3]), not match[4], tags)

"""PyPI packages: the lock that uv resolves, and the virtual environment that it describes."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import orjson
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from scanning.jsonvalue import JsonObject
from scanning.packages import archives, tools
from scanning.packages.indexes import Indexes
from scanning.packages.limits import INSTALL_SECONDS
from scanning.packages.parallel import in_parallel
from scanning.packages.records import (
    Dependency,
    DigestMismatchError,
    IndexStatus,
    PackageError,
    PackageMissingError,
    Pin,
)
from scanning.packages.relay import NOT_FROM_INDEX, Relay
from scanning.packages.simple import (
    JSON_TYPE,
    Wheel,
    lists_digest,
    project_page,
    release,
    releases,
    wheels_on,
)
from scanning.packages.spec import PYPI_NAME, executable, no_program, normal_name, requirement

_PYTHON_VERSION = ".".join(map(str, sys.version_info[:2]))
_LINE = re.compile(rf"(?a)({PYPI_NAME})==([\w.!+]+)(?: ; (.+?))?((?: +--hash=\w+:[0-9a-f]+)+)")
_COMMON = ("--no-config", "--no-python-downloads", "--no-progress", "--quiet")
_COMPILE = "pip compile requirements.in --generate-hashes --only-binary :all: --no-header --no-annotate"


@dataclass(frozen=True)
class _Locked:
    name: str
    version: str
    marker: str | None
    digests: frozenset[str]

    @property
    def label(self) -> str:
        return f"{self.name}=={self.version}"

    @property
    def applies(self) -> bool:
        try:
            marker = Requirement(f"{self.name}; {self.marker}").marker if self.marker else None
        except InvalidRequirement:
            raise PackageError(f"The lock's condition for {self.name} can't be read.") from None
        return marker is None or marker.evaluate()


def resolve(package: JsonObject, indexes: Indexes, folder: Path) -> Pin:
    name = normal_name(package["identifier"])
    projects: dict[str, dict[Version, list[Wheel]] | None] = {name: releases(indexes, name)}
    _check_offered(package, projects[name])

    def relayed(relay: Relay, name: str) -> bytes | None:
        if name not in projects and re.fullmatch(PYPI_NAME, name):
            projects[name] = releases(indexes, name)
        if (project := projects.get(name)) is None:
            return None
        files = [
            {
                "filename": wheel.filename,
                "url": relay.link(name, wheel.filename, wheel.url, has_metadata=wheel.has_metadata),
                "hashes": {"sha256": wheel.digest[7:]} if wheel.digest else {},
                "yanked": wheel.yanked,
                "requires-python": wheel.requires_python,
                "core-metadata": True,
            }
            for wheels in project.values()
            for wheel in wheels
        ]
        return orjson.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files})

    (folder / "requirements.in").write_text(requirement(package))
    with Relay(indexes, JSON_TYPE, relayed) as relay:
        lock = _compile(relay, folder, requirement(package))

    tree, artifact = [], None
    for locked in _read_lock(lock):
        wheel = _chosen(locked, projects[locked.name])
        if wheel is None and locked.applies:
            raise PackageError(f"{locked.label} has no wheel for this machine, and no source is built.")
        digest = _digest(indexes, wheel) if wheel else min(locked.digests)
        tree.append(Dependency(locked.name, locked.version, digest))
        if wheel and locked.name == name and locked.applies:
            artifact = locked.version, digest, wheel.filename
    assert artifact
    requested = package.get("version", "latest")
    return Pin(package | {"version": artifact[0]}, requested, *artifact[1:], lock, tuple(sorted(tree)))


def _check_offered(package: JsonObject, project: dict[Version, list[Wheel]] | None) -> None:
    name, wanted = package["identifier"], requirement(package)
    if project is None:
        raise PackageMissingError(f"The Python index has no package named {name}. Check its spelling.")
    if not project:
        raise PackageError(f"{name} has no wheel, and no source is built. Ask its publisher for a wheel.")
    try:
        matching = list(Requirement(wanted).specifier.filter(project, prereleases=True))
    except InvalidRequirement:
        raise PackageError(f"{wanted} is not a valid version or range.") from None
    if not matching:
        raise PackageMissingError(f"The Python index has no wheel that matches {wanted}.")
    if all(wheel.yanked for version in matching for wheel in project[version]):
        raise PackageMissingError(f"{wanted} was yanked by its publisher. Choose another version.")


def _compile(relay: Relay, folder: Path, wanted: str) -> bytes:
    """A lock for every platform if there is one, or else for this one."""
    argv = [tools.uv(), *_COMPILE.split(), *_COMMON[:-1], "--cache-dir=cache", f"--default-index={relay.url}"]
    argv += ["--python", str(tools.PYTHON)]
    for options in (["--universal", "--python-version", _PYTHON_VERSION], []):
        try:
            return relay.run([*argv, *options], folder).encode()
        except tools.ToolError as error:
            said = str(error)
    if "URL dependenc" in said:
        raise PackageError(NOT_FROM_INDEX)
    raise PackageError(f"uv can't resolve {wanted} from wheels for Python {_PYTHON_VERSION}: {said}")


def _read_lock(lock: bytes) -> Iterator[_Locked]:
    for line in lock.decode().replace("\\\n", "").splitlines():
        if not (match := _LINE.fullmatch(line)):
            raise PackageError(NOT_FROM_INDEX)
        yield _Locked(match[1], match[2], match[3], frozenset(re.findall(r"sha256:\w+", match[4])))


def _chosen(locked: _Locked, project: dict[Version, list[Wheel]] | None) -> Wheel | None:
    """The wheel that this machine prefers, among those that the lock allows."""
    wheels = (project or {}).get(Version(locked.version), [])
    usable = [each for each in wheels if each.digest in (None, *locked.digests) and each.preference]
    return max(usable, key=lambda each: (not each.yanked, each.preference), default=None)


def _digest(indexes: Indexes, wheel: Wheel) -> str:
    return wheel.digest or archives.digest_of(archives.download(indexes, wheel.url, wheel.filename), "sha256")


def recheck(pin: Pin, indexes: Indexes) -> IndexStatus:
    wheels, newer = release(indexes, pin.name, Version(pin.version))
    pinned = next((wheel for wheel in wheels if wheel.filename == pin.artifact_name), None)
    if pinned is None:
        return IndexStatus("withdrawn", f"The index no longer has {pin.artifact_name}.", newer)
    if pinned.yanked:
        return IndexStatus("withdrawn", f"{pin.artifact_name} was yanked by its publisher.", newer)
    if (digest := _digest(indexes, pinned)) != pin.artifact_digest:
        return IndexStatus(
            "changed", f"The index now has other bytes for {pinned.filename}: {digest}.", newer
        )
    known = {digest for each in _read_lock(pin.lock) for digest in each.digests}
    for wheel in wheels:
        is_new = wheel is not pinned and not wheel.yanked and wheel.digest not in known
        if is_new and _displaces(wheel, pinned) and _digest(indexes, wheel) not in known:
            detail = f"{wheel.filename} is new under the pinned version, and an installer would prefer it."
            return IndexStatus("changed", detail, newer)
    return IndexStatus("same", f"The index lists {pin.artifact_name} with the pinned digest.", newer)


def recheck_dependency(pin: Pin, dependency: Dependency, indexes: Indexes) -> IndexStatus:
    """A yanked one is the same, since a lock still installs it."""
    locked = _by_release(pin.lock)[dependency.name, dependency.version]
    page = project_page(indexes, locked.name)
    if page and lists_digest(page, dependency.digest):
        return IndexStatus("same", "")
    project = wheels_on(page) if page else {}
    listed = {wheel.digest for wheel in project.get(Version(locked.version), [])}
    if not listed:
        return IndexStatus("withdrawn", f"The index no longer has the dependency {locked.label}.")
    if not locked.applies:  # no one wheel of it was chosen
        is_same = not listed.isdisjoint({None, *locked.digests})
    elif None in listed and (wheel := _chosen(locked, project)):
        is_same = _digest(indexes, wheel) in locked.digests
    else:
        is_same = dependency.digest in listed
    if is_same:
        return IndexStatus("same", "")
    return IndexStatus("changed", f"The index now has other bytes for the dependency {locked.label}.")


@lru_cache(maxsize=4)
def _by_release(lock: bytes) -> dict[tuple[str, str], _Locked]:
    return {(each.name, each.version): each for each in _read_lock(lock)}


def downloaded(pin: Pin) -> list[Dependency]:
    return list(pin.dependencies)


def index_urls(indexes: Indexes, name: str) -> tuple[str, ...]:
    return indexes.pypi_urls


def listing_path(name: str) -> str:
    return f"{normal_name(name)}/"


def _displaces(wheel: Wheel, pinned: Wheel) -> bool:
    if wheel.preference and pinned.preference:
        return wheel.preference >= pinned.preference
    return pinned.is_pure and "-py2-" not in wheel.filename  # on the platform that it was built for


def own_archive(pin: Pin, indexes: Indexes) -> bytes:
    for wheel in (releases(indexes, pin.name) or {}).get(Version(pin.version), []):
        if wheel.filename == pin.artifact_name:
            data = archives.download(indexes, wheel.url, wheel.filename)
            return archives.checked(data, pin.artifact_digest, wheel.filename)
    raise PackageMissingError(f"The index no longer has {pin.artifact_name}.")


def build(pin: Pin, indexes: Indexes, tree: Path, budget: archives.Budget) -> None:
    scratch = tree.with_name("wheels")
    scratch.mkdir()

    def fetch(locked: _Locked) -> str:
        project = releases(indexes, locked.name) or {}
        if Version(locked.version) not in project:
            raise PackageMissingError(f"The index no longer has {locked.label}.")
        wheel = _chosen(locked, project)
        data = archives.download(indexes, wheel.url, wheel.filename) if wheel else b""
        if wheel is None or archives.digest_of(data, "sha256") not in locked.digests:
            raise DigestMismatchError(
                f"The index serves other bytes for {locked.label} than the lock names for this machine."
            )
        archives.check_archive(wheel.filename, data, budget)
        (scratch / wheel.filename).write_bytes(data)
        return f"./{wheel.filename}"

    wheels = list(in_parallel(fetch, [each for each in _read_lock(pin.lock) if each.applies]))
    # No bytecode is compiled: that would start the new interpreter, which runs the wheels' .pth files.
    for step in (
        ["venv", "--relocatable", "--no-project", "--python", str(tools.PYTHON), str(tree)],
        ["pip", "install", "--no-index", "--no-deps", "--no-build", "--python", str(tree), *wheels],
    ):
        argv = [tools.uv(), *step, *_COMMON, "--offline", "--cache-dir=cache"]
        try:
            tools.run(argv, scratch, {"HOME": str(scratch), "TMPDIR": str(scratch)}, INSTALL_SECONDS)
        except tools.ToolError as error:
            raise PackageError(f"uv can't install {pin.name}: {error}") from None


def program(pin: Pin, tree: Path, seen_at: Path) -> list[str]:
    """The command that uvx would choose, or the package's only one."""
    programs = {
        name
        for record in tree.glob("lib/*/site-packages/*.dist-info/RECORD")
        if normal_name(record.parent.name.partition("-")[0]) == normal_name(pin.name)
        for name in re.findall(r"(?m)^(?:\.\./)+bin/([\w.-]+),", record.read_text(errors="replace"))
    }
    name = executable(pin.package)
    if name is None:
        alike = sorted(each for each in programs if normal_name(each) == normal_name(pin.name))
        name = pin.name if pin.name in programs else next(iter(alike or programs), "")
        name = name if alike or len(programs) == 1 else ""
    if not (tree / "bin" / name).is_file():
        raise no_program(pin.package, programs)
    return [str(seen_at / "bin" / name)]

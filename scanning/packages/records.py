"""What pinning produces, and how it fails. Importing this loads no network library."""

from dataclasses import asdict, dataclass, field
from typing import Literal, Self

from scanning.errors import ScanningError
from scanning.jsonvalue import JsonObject, sha256


class PackageError(ScanningError):
    """The package can't be pinned, installed or run."""


class BadPackageError(PackageError):
    """The server.json package is refused. The text never quotes a value, since any may be a secret."""


class PackageMissingError(PackageError):
    """The index says that the package or version isn't there, or is yanked."""


class DigestMismatchError(PackageError):
    """The index serves other bytes than the pinned ones."""


class IndexUnavailableError(PackageError):
    """The index gave no usable answer, which says nothing about the package."""


class TooLargeError(PackageError):
    """A download is over its cap."""


class SandboxUnavailableError(PackageError):
    """There is no working sandbox, so nothing was run."""


class SandboxServiceError(SandboxUnavailableError):
    """There is a sandbox service, but it gave no answer."""


@dataclass(frozen=True, order=True)
class Dependency:
    name: str
    version: str
    digest: str  # of its archive or, if it is bundled, of the archive that holds it


@dataclass(frozen=True)
class Pin:
    package: JsonObject  # in server.json form, with an exact version and no secret
    requested: str  # the version, tag or range as submitted
    artifact_digest: str  # "sha512:hex" or "sha256:hex"
    artifact_name: str
    lock: bytes = field(repr=False)  # package-lock.json or requirements.txt, with no host or credential
    dependencies: tuple[Dependency, ...] = field(repr=False)  # the whole tree, the root included

    @property
    def registry_type(self) -> str:
        return str(self.package["registryType"])

    @property
    def name(self) -> str:
        return str(self.package["identifier"])

    @property
    def version(self) -> str:
        return str(self.package["version"])

    @property
    def lock_digest(self) -> str:
        return sha256(self.lock)

    def to_json(self) -> JsonObject:
        return {
            "package": self.package,
            "requested": self.requested,
            "artifactDigest": self.artifact_digest,
            "artifactName": self.artifact_name,
            "lock": self.lock.decode(),
            "dependencies": [asdict(each) for each in self.dependencies],
        }

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        return cls(
            data["package"],
            data["requested"],
            data["artifactDigest"],
            data["artifactName"],
            data["lock"].encode(),
            tuple(Dependency(**each) for each in data["dependencies"]),
        )


@dataclass(frozen=True)
class IndexStatus:
    state: Literal["same", "changed", "withdrawn"]
    detail: str
    newer_version: str | None = None


@dataclass(frozen=True)
class FileChange:
    path: str
    change: Literal["added", "removed", "changed"]
    unified: str | None  # None if the file is binary, or its text was over a limit


@dataclass(frozen=True)
class DependencyChange:
    name: str
    change: Literal["added", "removed", "changed", "replaced"]  # replaced: other bytes, same version
    old_versions: tuple[str, ...]
    new_versions: tuple[str, ...]

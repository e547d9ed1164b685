"""Reading an npm tarball or a wheel in memory, within limits."""

import gzip
import hashlib
import io
import re
import tarfile
import threading
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from scanning.limits import MIB
from scanning.packages import limits
from scanning.packages.indexes import Indexes
from scanning.packages.records import DigestMismatchError, IndexUnavailableError, PackageError
from scanning.text import visible

_BLOCK_BYTES = 4096  # the least that a file or folder takes on disk
_MAX_HEADER_BYTES = MIB
_MAX_PATH_LENGTH = 1024
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")


class Member(NamedTuple):
    path: str  # relative, with no dot segment
    data: bytes
    executable: bool


class Budget:
    """What one tree may still take. Safe to share between threads."""

    def __init__(self) -> None:
        self.size = 0
        self._files = 0
        self._deadline = time.monotonic() + limits.INSTALL_SECONDS
        self._lock = threading.Lock()

    def spend(self, size: int) -> None:
        with self._lock:
            self.size += max(size, _BLOCK_BYTES)
            self._files += 1
        if self.size > limits.MAX_TREE_BYTES or self._files > limits.MAX_FILES:
            raise PackageError(
                f"The package unpacks to over {limits.MAX_TREE_BYTES // MIB:,} MiB or "
                f"{limits.MAX_FILES:,} files, which is the limit."
            )
        if time.monotonic() > self._deadline:
            raise PackageError(f"The package was not installed within {limits.INSTALL_SECONDS:.0f} s.")


def digest_of(data: bytes, algorithm: str) -> str:
    return f"{algorithm}:{hashlib.new(algorithm, data).hexdigest()}"


def download(indexes: Indexes, url: str, label: str) -> bytes:
    data = indexes.get(url, limits.MAX_ARCHIVE_BYTES)
    if data is None:
        raise IndexUnavailableError(f"The index lists {label}, but doesn't serve it. Try again later.")
    return data


def checked(data: bytes, digest: str, label: str) -> bytes:
    if digest_of(data, digest.partition(":")[0]) != digest:
        raise DigestMismatchError(f"The index serves other bytes for {label} than its digest names.")
    return data


def members(name: str, archive: bytes, budget: Budget | None = None) -> Iterator[Member]:
    """The regular files, in order. Links and devices are skipped, as npm skips them."""
    read = _wheel_members if name.endswith(".whl") else _tarball_members
    with _refusing_damage(name):
        yield from read(name, archive, budget or Budget())


def wheel_metadata(name: str, wheel: bytes) -> bytes:
    """Empty unless it has exactly one. The wheel's end is enough, if the file and the directory lie there."""
    with _refusing_damage(name):
        found = [member.data for member in _wheel_members(name, wheel, Budget(), _METADATA)]
    return found[0] if len(found) == 1 else b""


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError):
        raise PackageError(f"{visible(name)} is not a sound archive.") from None


def check_archive(name: str, archive: bytes, budget: Budget | None = None) -> None:
    for _ in members(name, archive, budget):
        pass


def _bomb(name: str) -> PackageError:
    return PackageError(
        f"{visible(name)} unpacks to over {limits.MAX_UNPACKED_BYTES // MIB:,} MiB, which is the limit. "
        "It may be an archive bomb."
    )


def _safe_path(name: str, path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts or path.startswith("/") or len(path) > _MAX_PATH_LENGTH:
        raise PackageError(f"{visible(name)} holds a path that is too long, or leads out of its folder.")
    return "/".join(parts)


class _Inflater(gzip.GzipFile):
    """Stops tarfile from reading more than is allowed, as it would for an oversized extended header."""

    allowed = _MAX_HEADER_BYTES

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0 or size > self.allowed:
            raise tarfile.ReadError
        self.allowed -= size
        return super().read(size)


def _tarball_members(name: str, archive: bytes, budget: Budget) -> Iterator[Member]:
    stream = _Inflater(fileobj=io.BytesIO(archive))
    with tarfile.TarFile(fileobj=stream, errors="replace") as tar:
        while entry := tar.next():
            if entry.size < 0 or entry.offset_data + entry.size > limits.MAX_UNPACKED_BYTES:
                raise _bomb(name)
            budget.spend(entry.size)
            stream.allowed = entry.size + _MAX_HEADER_BYTES
            path = _safe_path(name, _safe_path(name, entry.name) and entry.name.partition("/")[2].lstrip("/"))
            if path and entry.isreg() and not entry.issparse():
                yield Member(path, stream.read(entry.size), bool(entry.mode & 0o111))
            stream.allowed = _MAX_HEADER_BYTES
        # npm reads on after a damaged header or a lone empty block, so files could hide there.
        if stream.read(_MAX_HEADER_BYTES // 2).strip(b"\0") or stream.read(1):
            raise tarfile.ReadError


def _wheel_members(
    name: str, archive: bytes, budget: Budget, only: re.Pattern[str] | None = None
) -> Iterator[Member]:
    with zipfile.ZipFile(io.BytesIO(archive)) as wheel:
        if sum(entry.file_size for entry in wheel.infolist()) > limits.MAX_UNPACKED_BYTES:
            raise _bomb(name)
        for entry in wheel.infolist():
            budget.spend(entry.file_size)
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile  # zipfile can't bound what the others inflate to
            path = _safe_path(name, entry.filename)
            if path and not entry.is_dir() and (only is None or only.fullmatch(path)):
                with wheel.open(entry) as file:
                    yield Member(
                        path, file.read(entry.file_size + 1), bool(entry.external_attr >> 16 & 0o111)
                    )

"""OSV's records from disk, for a registry without internet access."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

import orjson

from scanning.errors import ScanningError
from scanning.files import as_utf8
from scanning.jsonvalue import Json, parse
from scanning.limits import MIB
from scanning.packages.advisories.osv import ECOSYSTEMS, AdvisoryError, Record

MAX_RECORD_BYTES = 32 * MIB
MAX_DUMP_BYTES = 16 * 1024 * MIB

_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError)


def read_dump(path: Path) -> Iterator[tuple[str, str, str, bytes]]:
    """The ecosystem, normalised name, id and JSON of each record, once for each npm or PyPI package in it.

    `path` is a zip, a JSON file, or a folder of either. Withdrawn records are included, so that they
    replace an earlier import's. Raises AdvisoryError, possibly midway: import in one transaction.
    """
    total_bytes, is_empty = 0, True
    for source, data in _documents(path):
        total_bytes += len(data)
        if total_bytes > MAX_DUMP_BYTES:
            raise AdvisoryError(f"{path.name} unpacks to over the limit of {MAX_DUMP_BYTES // MIB:,} MiB.")
        try:
            if len(data) > MAX_RECORD_BYTES:
                raise AdvisoryError(f"it is over the limit of {MAX_RECORD_BYTES // MIB} MiB for a file")
            for value in _records(parse(as_utf8(data))):
                record, stored = Record.parse(value), orjson.dumps(value)
                for ecosystem, name in dict.fromkeys((e.ecosystem, e.name) for e in record.affected):
                    if ecosystem in ECOSYSTEMS.values() and name:
                        is_empty = False
                        yield ecosystem, name, record.id, stored
        except (ScanningError, orjson.JSONEncodeError) as error:
            raise AdvisoryError(f"{source}: {error}.") from None
    if is_empty:  # importing nothing would make every package look clean
        raise AdvisoryError(f"{path.name} holds no advisory for an npm or PyPI package. Use OSV's all.zip.")


def _records(document: Json) -> list[Json]:
    match document:
        case list(records) | {"vulns": list(records)}:
            return records
    return [document]


def _is_wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    # Hidden files include the ._ companions that macOS adds to an archive.
    return name.lower().endswith(suffixes) and not any(p.startswith(".") for p in PurePosixPath(name).parts)


def _documents(path: Path) -> Iterator[tuple[str, bytes]]:
    files = [path]
    if path.is_dir():
        files = sorted(
            file
            for file in path.rglob("*")
            if _is_wanted(file.relative_to(path).as_posix(), (".json", ".zip")) and file.is_file()
        )
    for file in files:
        try:
            with file.open("rb") as stream:
                if stream.peek(2).startswith(b"PK") or file.suffix.lower() == ".zip":
                    yield from _members(stream, file.name)
                else:
                    yield file.name, stream.read(MAX_RECORD_BYTES + 1)
        except OSError as error:
            raise AdvisoryError(f"{file.name} can't be read: {error.strerror or error}.") from None
        except _DAMAGED_ZIP:
            raise AdvisoryError(
                f"{file.name} is damaged, cut short or encrypted. Download it again."
            ) from None


def _members(stream: IO[bytes], name: str) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            if not _is_wanted(member.filename, (".json",)):
                continue
            # zipfile bounds its output only for these two.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise AdvisoryError(
                    f"{name} isn't compressed with deflate. Unpack it, and import the folder."
                )
            with archive.open(member) as content:
                yield f"{name}, {member.filename!r}", content.read(MAX_RECORD_BYTES + 1)

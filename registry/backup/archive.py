"""The file: gzipped JSON Lines. A header, each table's heading and rows, and a last line."""

import base64
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import orjson
from pydantic import AwareDatetime, BaseModel, ValidationError

from registry.errors import Invalid
from scanning.limits import MIB

FORMAT, FORMAT_VERSION = "pinledger-backup", 1

_END = {"end": True}
_ROW_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NAIVE_UTC  # SQLite keeps UTC without saying so
_UNREADABLE = (gzip.BadGzipFile, zlib.error, EOFError, orjson.JSONDecodeError)
_DAMAGED = "The backup is damaged or cut short. Use another copy, or an earlier backup."


class Header(BaseModel):
    release: str
    made_at: AwareDatetime
    migrations: list[tuple[str, str]]  # app and name: together, the schema that the rows follow
    key_ids: list[str]  # of the encryption keys that its secrets need


class Table(NamedTuple):
    name: str
    columns: list[str]
    rows: Iterable[Sequence[Any]]


def write(file: IO[bytes], header: Header, tables: Iterable[Table]) -> int:
    """Returns the number of rows."""
    count = 0
    with io.BufferedWriter(gzip.GzipFile("", "wb", 1, file), MIB) as lines:
        lines.write(_line({"format": FORMAT, "version": FORMAT_VERSION, **header.model_dump()}))
        for table in tables:
            lines.write(_line({"table": table.name, "columns": table.columns}))
            for row in table.rows:
                lines.write(_line(row))
                count += 1
        lines.write(_line(_END))
    return count


def is_backup(file: IO[bytes]) -> bool:
    """Of any release, and whole or not."""
    try:
        _first_line(gzip.GzipFile(mode="rb", fileobj=file))
    except Invalid:
        return False
    return True


class Reader:
    """Reads once, from start to end, so the file may be a pipe. Raises Invalid."""

    def __init__(self, file: IO[bytes]) -> None:
        self._lines = io.BufferedReader(gzip.GzipFile(mode="rb", fileobj=file))
        first = _first_line(self._lines)
        if first.get("version") != FORMAT_VERSION:
            raise made_by_newer_release(str(first.get("release")), "its format is not known")
        try:
            self.header = Header.model_validate(first)
        except ValidationError:
            raise Invalid(_DAMAGED) from None
        self._heading: Any = None

    def tables(self) -> Iterator[Table]:
        """Use each one's rows before taking the next. Only the end shows that all of them were intact."""
        with _intact():
            self._heading = orjson.loads(self._lines.readline())
            while self._heading != _END:
                match self._heading:
                    case {"table": str(name), "columns": list(columns)}:
                        yield Table(name, columns, self._rows())
                    case _:
                        raise Invalid(_DAMAGED)
            if self._lines.read(1):  # reaching the end compares the checksum
                raise Invalid("There is more after the backup's end. Give one backup alone.")

    def check_rest(self) -> None:
        """For when a row could not be stored: damage is the likeliest cause, and shows only at the end."""
        with _intact():
            while self._lines.read(MIB):
                pass

    def _rows(self) -> Iterator[list[Any]]:
        with _intact():
            while isinstance(row := orjson.loads(self._lines.readline()), list):
                yield row
        self._heading = row


def made_by_newer_release(release: str, sign: str) -> Invalid:
    return Invalid(
        f"The backup is from a newer release of Pinledger ({release[:40]}): {sign}. Upgrade Pinledger first."
    )


def _first_line(lines: io.BufferedIOBase) -> dict[str, Any]:
    try:
        first = orjson.loads(lines.readline(MIB))
    except (zlib.error, EOFError):
        raise Invalid(_DAMAGED) from None
    except _UNREADABLE:
        first = None
    if not isinstance(first, dict) or first.get("format") != FORMAT:
        raise Invalid("The file is not a backup. Give one that `pinledger backup` wrote, still compressed.")
    return first


def _line(value: object) -> bytes:
    return orjson.dumps(value, lambda binary: base64.b64encode(binary).decode(), _ROW_OPTIONS)


@contextmanager
def _intact() -> Iterator[None]:
    try:
        yield
    except _UNREADABLE:
        raise Invalid(_DAMAGED) from None

"""Writing a file that is whole or absent, and that only its owner can read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """`path` changes only if the block ends well, and then the change is on disk. Raises OSError."""
    path = path.resolve()
    handle, draft = tempfile.mkstemp(".part", f".{path.name[:100]}.", path.parent)
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
        if os.geteuid() == 0 and path.exists():  # or `sudo` would lock the service's user out
            os.chown(draft, path.stat().st_uid, path.stat().st_gid)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)

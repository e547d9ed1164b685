"""A bounded folder of installed trees, shared between threads and processes.

Whoever uses an entry holds a shared lock on its folder, and only an entry that nobody holds is removed.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from scanning.packages import limits
from scanning.packages.records import PackageError

_WORK = "work-"
_ENTRY = "tree-"

# Deleting an installer's thousands of scratch files can take longer than the install.
_cleaner = ThreadPoolExecutor(1, "cache-cleaner")


def finish_cleaning() -> None:
    """Wait until every workspace that has ended is gone."""
    _cleaner.submit(lambda: None).result()


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = Path(folder).resolve()

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """An empty folder. It goes at once on a failure, soon after success, and at a sweep after a kill."""
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with ExitStack() as held:
                with _locked(self._folder, fcntl.LOCK_EX):
                    work = Path(tempfile.mkdtemp(prefix=_WORK, dir=self._folder))
                    held.enter_context(_locked(work, fcntl.LOCK_SH))
                held.callback(shutil.rmtree, work, ignore_errors=True)
                try:
                    yield work
                except BaseException:
                    finish_cleaning()
                    raise
                _cleaner.submit(held.pop_all().close)
        except OSError as error:
            raise PackageError(f"The package can't be written to the cache: {error.strerror}.") from None

    @contextmanager
    def entry(self, key: str, build: Callable[[Path], int]) -> Iterator[Path]:
        """Hold a tree. If it is new, `build` makes it at the path that it is given, and returns its size."""
        entry = self._folder / f"{_ENTRY}{key}"
        with ExitStack() as held:
            with suppress(OSError), _locked(self._folder, fcntl.LOCK_EX):
                held.enter_context(_locked(entry, fcntl.LOCK_SH))
                os.utime(entry)
            if not (entry / "size").exists():
                with self.workspace() as work:
                    (ready := work / "entry").mkdir()
                    (ready / "size").write_text(str(build(work / "tree")))
                    (work / "tree").rename(ready / "tree")
                    with _locked(self._folder, fcntl.LOCK_EX):
                        if not entry.exists():  # or else somebody was quicker
                            ready.rename(entry)
                        held.enter_context(_locked(entry, fcntl.LOCK_SH))
                self._sweep()
            yield entry / "tree"

    def discard(self, key: str) -> None:
        with self.workspace() as trash, _locked(self._folder, fcntl.LOCK_EX):
            _move_if_unused(self._folder / f"{_ENTRY}{key}", trash)
        finish_cleaning()

    def _sweep(self) -> None:
        with self.workspace() as trash, _locked(self._folder, fcntl.LOCK_EX):
            for work in self._folder.glob(f"{_WORK}*"):
                _move_if_unused(work, trash)
            sizes = {path.parent: int(path.read_text() or 0) for path in self._folder.glob(f"{_ENTRY}*/size")}
            total = sum(sizes.values())
            for entry in sorted(sizes, key=lambda each: each.stat().st_mtime_ns):
                if total > limits.MAX_CACHE_BYTES and _move_if_unused(entry, trash):
                    total -= sizes[entry]


def _move_if_unused(folder: Path, trash: Path) -> bool:
    with suppress(BlockingIOError, FileNotFoundError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
        folder.rename(trash / folder.name)
        return True
    return False

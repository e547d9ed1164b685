"""A small filesystem of the test's own, so that filling it touches nothing else."""

import errno
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

_SIZE = "256m"


class Disk:
    """A tmpfs. Where none can be mounted it is a plain folder, which is never filled."""

    def __enter__(self):
        self._temporary = tempfile.TemporaryDirectory(prefix="pinledger-disk-")
        self.folder = Path(self._temporary.name)
        self.folder.chmod(0o755)  # PostgreSQL may run as another user
        command = ["mount", "-t", "tmpfs", "-o", f"size={_SIZE}", "tmpfs", self.folder]
        self.is_mounted = subprocess.run(command, capture_output=True).returncode == 0
        return self

    def __exit__(self, *_):
        if self.is_mounted:
            subprocess.run(["umount", "--lazy", self.folder], check=True)
        self._temporary.cleanup()

    @contextmanager
    def filled(self):
        assert self.folder.is_mount()
        with tempfile.TemporaryFile(dir=self.folder, buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(2**20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            yield

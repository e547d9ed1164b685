"""Sigstore's trusted root: the admin's file, a copy kept fresh through TUF, or the embedded one."""

import logging
import threading
import time
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.parse import quote

from scanning.packages.provenance.result import NotVerifiedError

if TYPE_CHECKING:
    from sigstore.verify import Verifier

DEFAULT_TUF_URL = "https://tuf-repo-cdn.sigstore.dev"

_TARGET = "trusted_root.json"
_WAIT_SECONDS = 2.0
_REFRESH_SECONDS = 24 * 3600
_RETRY_SECONDS = 3600

logger = logging.getLogger(__name__)


class TrustRoot:
    """Keep one for the process: it is thread-safe, and refreshes daily. It writes only in `cache_dir`.

    `root_file` replaces Sigstore's public root, and then nothing is downloaded. `tuf_url` is a mirror of
    the public TUF repository.
    """

    def __init__(
        self, cache_dir: Path, offline: bool, root_file: Path | None = None, tuf_url: str | None = None
    ) -> None:
        self._cache_dir = cache_dir
        self._offline = offline
        self._root_file = root_file
        self._tuf_url = (tuf_url or DEFAULT_TUF_URL).rstrip("/")
        self._lock = threading.Lock()
        self._refresh_due = time.monotonic()

    def verifier(self) -> "Verifier":
        """Raises NotVerifiedError."""
        from sigstore.models import TrustedRoot
        from sigstore.verify import Verifier

        path = self._root_file or self._public_root()
        try:
            return Verifier(trusted_root=TrustedRoot.from_file(str(path)))
        except Exception as error:  # sigstore passes on the errors of several parsers
            raise NotVerifiedError(
                "unavailable", f"Sigstore's trusted root can't be read. An admin should check {path.name}."
            ) from error

    def _public_root(self) -> Path:
        if self._offline:
            return _embedded(_TARGET)
        with self._lock:
            if time.monotonic() >= self._refresh_due:
                self._refresh_due = time.monotonic() + _RETRY_SECONDS
                # A slow refresh goes on in the background, and serves later checks.
                refresh = threading.Thread(target=self._refresh, name="trust-root", daemon=True)
                refresh.start()
                refresh.join(_WAIT_SECONDS)
        downloaded = self._cache_dir / _TARGET
        return downloaded if downloaded.is_file() else _embedded(_TARGET)

    def _refresh(self) -> None:
        from tuf.ngclient.updater import Updater

        try:
            self._cache_dir.mkdir(parents=True, exist_ok=True)
            updater = Updater(
                metadata_dir=str(self._cache_dir / "metadata"),
                metadata_base_url=self._tuf_url,
                target_base_url=f"{self._tuf_url}/targets/",
                bootstrap=_embedded("root.json").read_bytes(),
            )
            target = updater.get_targetinfo(_TARGET)
            if target is None:
                raise LookupError(f"the repository has no {_TARGET}")
            with TemporaryDirectory(dir=self._cache_dir) as folder:  # so that no reader sees half a file
                Path(updater.download_target(target, f"{folder}/{_TARGET}")).replace(
                    self._cache_dir / _TARGET
                )
        except Exception as error:
            logger.warning("Sigstore's trusted root was not refreshed (%s).", type(error).__name__)
        else:
            self._refresh_due = time.monotonic() + _REFRESH_SECONDS


def _embedded(name: str) -> Path:
    # sigstore's own loader would copy these files into the user's home.
    return Path(str(resources.files("sigstore._store") / quote(DEFAULT_TUF_URL, safe="") / name))

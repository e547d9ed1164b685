"""Choices that are made at first use and then kept, whichever guard process made them."""

import logging
from contextlib import suppress
from pathlib import Path

logger = logging.getLogger(__name__)


class Claims:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._holders: dict[str, str] = {}

    def holder(self, key: str, claimant: str) -> str:
        """Whoever claimed `key` first. It must be fit for a file's name."""
        if key not in self._holders:
            try:
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    (self._folder / key).symlink_to(claimant)  # made whole in one step
                self._holders[key] = str((self._folder / key).readlink())
            except OSError as error:
                logger.warning("%s was not saved in %s: %s.", key, self._folder, error.strerror)
                self._holders[key] = claimant
        return self._holders[key]

"""What a client keeps between runs: a registry's pinned keys, and the signed replies that it last trusted."""

import hashlib
import logging
import tempfile
from pathlib import Path

import orjson

from scanning.client.errors import CatalogError
from scanning.jsonvalue import Json, JsonObject

logger = logging.getLogger(__name__)


class Store:
    """Any number of processes may share a folder. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None, registry: str, token: str, profile: str | None) -> None:
        # The pin belongs to the registry, so a new token or profile is no new first use.
        self.folder = folder and folder / _file_name(registry)
        self._copy = f"catalog-{_file_name(token, profile)}.json"

    def pins(self) -> list[str]:
        """Raises CatalogError, because to go on without a pin would be to trust any key."""
        try:
            pins = self._read("pins.json")
            if pins is not None and not (pins and all(isinstance(pin, str) for pin in pins)):
                raise ValueError
        except (OSError, ValueError, TypeError):
            raise CatalogError(
                f"The pinned key in {self.folder} can't be read. Give the key's thumbprint, or delete that "
                "folder to trust the registry's present key."
            ) from None
        return list(pins or [])

    def keep_pins(self, pins: list[str]) -> None:
        self._write("pins.json", pins)

    def copy(self) -> Json:
        """Not yet verified. Raises OSError or ValueError."""
        return self._read(self._copy)

    def keep_copy(self, copy: JsonObject) -> None:
        self._write(self._copy, copy)

    def _read(self, name: str) -> Json:
        try:
            return orjson.loads((self.folder / name).read_bytes()) if self.folder else None
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _write(self, name: str, value: Json) -> None:
        if self.folder is None:
            return
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                draft = Path(scratch, name)
                draft.write_bytes(orjson.dumps(value))
                draft.replace(self.folder / name)
        except OSError as error:  # a full disk must not keep a suspension from taking effect
            logger.warning("%s was not saved in %s: %s.", name, self.folder, error.strerror)


def _file_name(*parts: str | None) -> str:
    return hashlib.sha256(orjson.dumps(parts)).hexdigest()[:24]

"""The outcome of a provenance check."""

from dataclasses import asdict, dataclass
from typing import Literal, Self, TypeAlias

from scanning.errors import ScanningError
from scanning.jsonvalue import JsonObject

State: TypeAlias = Literal["verified", "unsigned", "unsupported", "unavailable", "invalid"]


@dataclass(frozen=True)
class Provenance:
    """Only a verified result names a signer, which stays equal from one release to the next."""

    state: State
    detail: str = ""
    signer: JsonObject | None = None
    repository: str = ""
    workflow: str = ""
    commit: str = ""

    def to_json(self) -> JsonObject:
        return asdict(self)

    @classmethod
    def from_json(cls, value: JsonObject) -> Self:
        return cls(**value)


class NotVerifiedError(ScanningError):
    """Ends a check early. It never leaves this package."""

    def __init__(self, state: State, detail: str) -> None:
        super().__init__(detail)
        self.result = Provenance(state, detail)

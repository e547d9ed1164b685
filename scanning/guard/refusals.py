"""The guard's typed refusals."""

from typing import Literal, TypeAlias

from scanning.errors import ScanningError
from scanning.jsonvalue import JsonObject

META_KEY = "pinledger/refusal"

Code: TypeAlias = Literal[
    "catalog_unavailable",
    "denied",
    "not_in_profile",
    "withdrawn",
    "invalid_arguments",
    "secret_in_arguments",
    "rate_limited",
    "confirmation_unavailable",
    "declined",
    "server_unavailable",
    "result_invalid",
    "result_too_large",
    "result_withheld",
]


class Refusal(ScanningError):
    """`reason` is logged, so it quotes no argument and no result. `detail` goes only to the client."""

    def __init__(self, code: Code, reason: str, detail: str = "") -> None:
        super().__init__(f"Pinledger guard ({code}): {reason} {detail}".rstrip())
        self.code = code
        self.reason = reason

    def to_json(self) -> JsonObject:
        return {"code": self.code, "reason": self.reason}

    def to_result(self) -> JsonObject:
        """A tool error and not a protocol error, since clients show only the first kind to the model."""
        content = [{"type": "text", "text": str(self)}]
        return {"isError": True, "content": content, "_meta": {META_KEY: self.to_json()}}

"""Why a request was refused. The pages, the REST API and the command line all show this text."""

from typing import ClassVar, Self


class Refusal(Exception):
    status: ClassVar[int]

    def __init__(self, message: str, *, fields: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.fields = fields or {}

    @classmethod
    def about(cls, field: str, message: str) -> Self:
        return cls(message, fields={field: message})


class Invalid(Refusal):
    status = 400

    @classmethod
    def unless_empty(cls, problems: dict[str, str]) -> None:
        """Raise every problem at once, each under the field that it concerns."""
        if problems:
            raise cls(" ".join(problems.values()), fields=problems)


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Gone(Refusal):
    status = 410


class TooLarge(Refusal):
    status = 413


class Unavailable(Refusal):
    status = 503

"""Checks on what a call would send."""

import json
from collections.abc import Iterator
from typing import Any

import regex

from scanning.descriptor import Item
from scanning.guard.leaks import Redactor
from scanning.guard.refusals import Refusal
from scanning.jsonvalue import Json, JsonObject

_PATTERN_SECONDS = 0.1
_MAX_DETAIL = 400


class Schemas:
    """Validators for pinned schemas, each built once."""

    def __init__(self) -> None:
        self._validators: dict[str, Any] = {}

    def check(self, tool: Item, arguments: JsonObject) -> None:
        """Raises Refusal."""
        try:
            if tool.hash not in self._validators:
                self._validators[tool.hash] = _validator(tool.value["inputSchema"])
            error = next(self._validators[tool.hash].iter_errors(arguments), None)
        except Exception:  # a malformed schema can raise anything
            raise Refusal(
                "invalid_arguments",
                "The arguments can't be checked: the tool's schema is malformed, refers to another document "
                "or has a pattern that is too slow. Its author must fix that.",
            ) from None
        if error:
            detail = f"At {error.json_path}: {error.message}"[:_MAX_DETAIL]
            raise Refusal("invalid_arguments", "The arguments don't fit the approved schema.", detail)


def _validator(schema: JsonObject) -> Any:
    import referencing  # these are slow to import, and listing doesn't need them
    from jsonschema import Draft202012Validator, ValidationError, validators

    def pattern(_: Any, expression: str, instance: Json, __: Any) -> Iterator[ValidationError]:
        # Unlike `re`, this knows JavaScript's \p{…} and (?<name>…), and can give up.
        if isinstance(instance, str) and not regex.search(expression, instance, timeout=_PATTERN_SECONDS):
            yield ValidationError(f"the value does not match {expression!r}")

    dialect = validators.validator_for(schema, default=Draft202012Validator)
    # An empty registry, because the default one fetches a remote $ref.
    extended = validators.extend(dialect, {"pattern": pattern})  # type: ignore[no-untyped-call]
    return extended(schema, registry=referencing.Registry())


def check_for_secrets(arguments: JsonObject, redactor: Redactor) -> None:
    """Raises Refusal."""
    text = json.dumps(arguments, ensure_ascii=False)
    if redactor.redact(text) != text:
        raise Refusal(
            "secret_in_arguments",
            "The arguments hold what looks like a credential, so nothing was sent. Leave it out.",
        )

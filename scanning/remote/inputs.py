"""server.json's inputs: the `{placeholders}` in a URL or header, and the variables that fill them."""

import re
from collections.abc import Mapping

from scanning.errors import ScanningError
from scanning.jsonvalue import Json, JsonObject
from scanning.secrets import is_secret

MAX_VALUE_LENGTH = 8_192
MAX_VARIABLES = 32

PLACEHOLDER = re.compile(r"\{([\w.-]+)\}")


class BadRemoteError(ScanningError):
    """The text never quotes a value, since any of them may be a secret."""


def checked_variables(variables: Json) -> dict[str, JsonObject]:
    variables = {} if variables is None else variables
    if not isinstance(variables, dict) or not all(isinstance(spec, dict) for spec in variables.values()):
        raise BadRemoteError('"variables" must map each name to an object, such as {"value": "eu"}.')
    if len(variables) > MAX_VARIABLES:
        raise BadRemoteError(f"A URL or header can have at most {MAX_VARIABLES} variables.")
    return variables


def given_value(spec: JsonObject) -> str | None:
    value = spec.get("value") or spec.get("default") or None
    if value is not None and not (isinstance(value, str) and len(value) <= MAX_VALUE_LENGTH):
        raise BadRemoteError(
            f"A header's or variable's value is text of at most {MAX_VALUE_LENGTH:,} characters."
        )
    return value


def is_secret_variable(spec: JsonObject, value: str, *names: str) -> bool:
    """As declared, or else by its shape and by any of the names that it goes by."""
    declared = spec.get("isSecret")
    return declared if isinstance(declared, bool) else any(is_secret(name, value) for name in names)


def declaration(spec: JsonObject, *, is_secret: bool) -> JsonObject:
    """What a consumer needs to ask for an input: never its value, default, choices or example."""
    declared: JsonObject = {"isRequired": spec.get("isRequired") is not False}
    declared["isSecret"] = is_secret or spec.get("isSecret") is True
    if isinstance(spec.get("description"), str):
        declared["description"] = spec["description"][:500]
    return declared


def substitute(template: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)

"""JSON with exactly one meaning: strict parsing, and the RFC 8785 form that is hashed."""

import codecs
import hashlib
import json
from typing import Any, TypeAlias

import jiter
import orjson
import rfc8785

from scanning.errors import NotJsonError, UnpinnableError
from scanning.limits import MAX_DEPTH

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

_LARGEST_EXACT_INTEGER = 2**53
_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"
_NOT_FINITE = "it holds a number that is not a finite double (NaN, Infinity or too large)"
_NOT_UNICODE = "it holds text that is not valid Unicode (a lone surrogate or invalid UTF-8)"


def parse(data: bytes) -> Json:
    """Parse UTF-8 JSON.

    Raises UnpinnableError for text that lenient clients accept but may each read differently, and
    NotJsonError for the rest. Neither message quotes the input.
    """
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return jiter.from_json(data, allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as strict_error:
        raise _explain(data, str(strict_error)) from None


def _explain(data: bytes, strict_error: str) -> NotJsonError | UnpinnableError:
    try:
        json.loads(data.decode(errors="replace"), parse_int=float, strict=False)
    except RecursionError:
        return UnpinnableError(_TOO_DEEP)
    except json.JSONDecodeError as error:
        return NotJsonError(f"it is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})")
    if strict_error.startswith("Detected duplicate key"):
        return UnpinnableError("an object in it has a duplicate key")
    if strict_error.startswith("recursion limit"):
        return UnpinnableError(_TOO_DEEP)
    if strict_error.startswith(("expected value", "invalid number", "number out of range")):
        return UnpinnableError(_NOT_FINITE)
    if strict_error.startswith("control character"):
        return UnpinnableError("a string in it holds an unescaped control character")
    return UnpinnableError(_NOT_UNICODE)


def utf16_order(text: str) -> bytes:
    """The sort key of RFC 8785."""
    return text.encode("utf-16-be", "surrogatepass")


def canonical(value: Json, depth: int = 1) -> bytes:
    """RFC 8785 form, with every number read as a double. `depth` is the level at which `value` sits."""
    try:
        return orjson.dumps(_ordered(value, depth))
    except orjson.JSONEncodeError:
        raise UnpinnableError(_NOT_UNICODE) from None


def _ordered(value: Json, depth: int) -> Json:
    # orjson writes strings and structure as RFC 8785 does, so only key order and doubles need care.
    if isinstance(value, dict):
        if depth > MAX_DEPTH:
            raise UnpinnableError(_TOO_DEEP)
        keys = sorted(value) if "".join(value).isascii() else sorted(value, key=utf16_order)
        return {k: v if type(v := value[k]) is str else _ordered(v, depth + 1) for k in keys}
    if isinstance(value, list):
        if depth > MAX_DEPTH:
            raise UnpinnableError(_TOO_DEEP)
        return [v if type(v) is str else _ordered(v, depth + 1) for v in value]
    if isinstance(value, float) or (isinstance(value, int) and abs(value) >= _LARGEST_EXACT_INTEGER):
        try:
            return orjson.Fragment(rfc8785.dumps(float(value)))
        except (OverflowError, rfc8785.FloatDomainError):
            raise UnpinnableError(_NOT_FINITE) from None
    return value


def sha256(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def hash_json(value: Json, depth: int = 1) -> str:
    """H(x) of the hash recipe."""
    return sha256(canonical(value, depth))

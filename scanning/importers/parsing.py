"""Bytes into text, and text into values. No error quotes the file, since any line may hold a secret."""

import re
import tomllib

import charset_normalizer
import pyjson5

from scanning.importers.entries import BadFileError
from scanning.jsonvalue import Json
from scanning.limits import MAX_DEPTH

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # the first that fits is taken


def decode(data: bytes) -> str:
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False
    )
    match = min(matches, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise BadFileError("it is not text in a known encoding; save it as UTF-8 JSON, TOML or CSV")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_jsonc(text: str) -> Json:
    try:
        return pyjson5.decode(text, maxdepth=MAX_DEPTH)
    except pyjson5.Json5NestingTooDeep:
        raise BadFileError(f"it is nested deeper than the limit of {MAX_DEPTH} levels") from None
    except pyjson5.Json5Exception as error:
        near = re.search(r"near (\d+)", str(error.message))
        line = text.count("\n", 0, max(int(near[1]) - 1, 0) if near else None) + 1
        hint = (
            "something that starts there is never closed"
            if isinstance(error, pyjson5.Json5EOF)
            else "look for a missing comma, quote or bracket, or a single backslash"
        )
        raise BadFileError(f"line {line} is not valid JSON: {hint}") from None


def parse_toml(text: str) -> Json:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise BadFileError("it is nested too deeply") from None
    except ValueError as error:
        at = re.search(r"\(at line (\d+), column \d+\)$", str(error))
        line = at[1] if at else text.rstrip().count("\n") + 1
        raise BadFileError(
            f"line {line} is not valid TOML: look for a missing quote or bracket, or a repeated key"
        ) from None


def text_of(value: Json) -> str:
    """A string or a number as trimmed text, and anything else as nothing."""
    return str(value).strip() if type(value) in (str, int, float) else ""


def object_of(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def objects_in(value: Json) -> list[dict[str, Json]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []

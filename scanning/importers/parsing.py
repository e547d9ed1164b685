"""Bytes into text, and text into values. No error quotes the file, since any line may hold a secret."""

import re
import tomllib
from collections.abc import Iterator

import charset_normalizer
import pyjson5

from scanning.importers.entries import MAX_ENTRIES, BadFileError
from scanning.jsonvalue import Json
from scanning.limits import MAX_DEPTH

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # the first that fits is taken
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|(?P<bracket>[{}])"""
    r"""|(?P<text>"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'|[\w$]+)(?P<colon>\s*:)?""",
    re.DOTALL,
)
# JSON5 drops a backslash that escapes nothing, and in "C:\tools\new" each one happens to escape something.
_UNKNOWN_ESCAPE = re.compile(r"""\\[^"'/bfnrtu\n]""")
_ESCAPED_PATH = re.compile(r""".(?:[A-Za-z]:|\.{1,2}|%\w+%|\$\{[\w:]+\})\\[bfnrt][a-z]""")
_MAX_NUMBER_BITS = 1_024
# tomllib takes a kilobyte for each table, and time and memory by the square of a dotted key's length.
_MAX_TOML_MARKS = 25 * MAX_ENTRIES
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""")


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


def repeated_keys(text: str) -> Iterator[tuple[str, str, int]]:
    """The parent, name and line of each key that a later one replaces, in text that `parse_jsonc` took.

    Raises BadFileError for a single backslash, the other slip that the parser passes over.
    """
    objects: list[tuple[str, dict[str, int]]] = []
    key, line, counted = "", 1, 0
    for token in _TOKEN.finditer(text):
        line, counted = line + text.count("\n", counted, token.start()), token.start()
        word = token["text"] or ""
        if "\\" in word and (_ESCAPED_PATH.match(word) or _UNKNOWN_ESCAPE.search(word.replace("\\\\", ""))):
            raise BadFileError(f"line {line} has a single backslash: in JSON, write each one twice")
        if token["bracket"] == "{":
            objects.append((key, {}))
        elif token["bracket"] and objects:
            key = objects.pop()[0]
        elif token["colon"] and objects:
            key, (parent, lines) = word.strip("\"'"), objects[-1]
            if key in lines:
                yield parent, key, lines[key]
            lines[key] = line


def parse_toml(text: str) -> Json:
    if key := _DEEP_KEY.search(text):
        number = text.count("\n", 0, key.start()) + 1
        raise BadFileError(f"line {number} has a key that is deeper than the limit of {MAX_DEPTH} levels")
    if sum(map(text.count, ".[{")) > _MAX_TOML_MARKS:
        raise BadFileError(
            f"it has more than the limit of {_MAX_TOML_MARKS:,} dots and brackets; import it in parts"
        )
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
    if isinstance(value, int) and value.bit_length() > _MAX_NUMBER_BITS:
        raise BadFileError("it holds a number that is too long; put it in quotes")
    return str(value).strip() if type(value) in (str, int, float) else ""


def object_of(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def objects_in(value: Json) -> list[dict[str, Json]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []

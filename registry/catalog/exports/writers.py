"""Serializers. All write ASCII, so that every invisible character shows as an escape."""

import io
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import tomli_w
import yaml
from yaml.representer import SafeRepresenter

_MAPPING = yaml.MappingStartEvent(None, None, True), yaml.MappingEndEvent()
_SEQUENCE = yaml.SequenceStartEvent(None, None, True), yaml.SequenceEndEvent()
_REMEMBERED_SCALARS = 512
_WORD = re.compile(r"(?ai)(?!(?:yes|no|on|off|true|false|null)$)[a-z][a-z0-9_-]+")
_NOT_PLAIN = re.compile(r"[^\n -~]")


@dataclass(frozen=True)
class Syntax:
    media_type: str
    write: Callable[[Any], str]
    has_comments: bool = True


def _yaml(content: Any) -> str:
    """Feeds libyaml's emitter directly: `yaml.dump` spends most of a large export on building its nodes."""
    output = io.StringIO()
    emit = yaml.CSafeDumper(output, width=2**30).emit
    scalar = lru_cache(_REMEMBERED_SCALARS, typed=True)(_scalar)

    def add(value: Any) -> None:
        if isinstance(value, dict):
            emit(_MAPPING[0])
            for key, member in value.items():
                emit(scalar(key))
                add(member)
            emit(_MAPPING[1])
        elif isinstance(value, list):
            emit(_SEQUENCE[0])
            for member in value:
                add(member)
            emit(_SEQUENCE[1])
        else:
            emit(scalar(value))

    emit(yaml.StreamStartEvent())
    for document in content if isinstance(content, list) else [content]:
        emit(yaml.DocumentStartEvent())
        add(document)
        emit(yaml.DocumentEndEvent())
    emit(yaml.StreamEndEvent())
    return output.getvalue()


def _scalar(value: str | float | None) -> yaml.ScalarEvent:
    if not isinstance(value, str):
        return yaml.ScalarEvent(None, None, (True, True), SafeRepresenter().represent_data(value).value)
    # YAML's versions disagree on what `y`, `1e3` or `0o7` is, so only ordinary words go without quotes.
    return yaml.ScalarEvent(None, None, (True, True), value, style=None if _WORD.fullmatch(value) else '"')


def _toml(content: dict[str, Any]) -> str:
    # Only a quoted string can hold these, and an escape means the same there.
    return _NOT_PLAIN.sub(lambda match: f"\\U{ord(match[0]):08x}", tomli_w.dumps(content))


JSON = Syntax("application/json", lambda content: json.dumps(content, indent=2) + "\n", has_comments=False)
TOML = Syntax("application/toml", _toml)
YAML = Syntax("application/yaml", _yaml)  # a list is written as several documents

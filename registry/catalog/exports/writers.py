"""Serializers. All write ASCII, so that every invisible character shows as an escape."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tomli_w
import yaml

_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_-]+")
_NOT_PLAIN = re.compile(r"[^\n -~]")


@dataclass(frozen=True)
class Syntax:
    media_type: str
    write: Callable[[Any], str]
    has_comments: bool = True


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # YAML's versions disagree on what `y`, `1e3` or `0o7` is, so only words go without quotes.
        return yaml.ScalarNode("tag:yaml.org,2002:str", text, style=None if _WORD.fullmatch(text) else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def _yaml(content: object) -> str:
    documents = content if isinstance(content, list) else [content]
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=2**30)


def _toml(content: dict[str, Any]) -> str:
    # Only a quoted string can hold these, and an escape means the same there.
    return _NOT_PLAIN.sub(lambda match: f"\\U{ord(match[0]):08x}", tomli_w.dumps(content))


JSON = Syntax("application/json", lambda content: json.dumps(content, indent=2) + "\n", has_comments=False)
TOML = Syntax("application/toml", _toml)
YAML = Syntax("application/yaml", _yaml)  # a list is written as several documents

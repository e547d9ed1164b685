"""The log's two formats. Whoever wrote a record, it holds no token or key, and can't pass for two."""

import logging
import re
import threading
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any

from cachetools import TTLCache
from pythonjsonlogger.json import JsonFormatter

from scanning.secrets import MASK
from scanning.text import visible

_SHORTEST_SECRET = 12  # masking a password such as "pinledger" wherever it occurs would give it away
_SECRET_SHAPES = (
    r"pl_[0-9a-f]{48}",  # an API token
    r"(?<=://)[^\s/]+(?=@)",  # a URL's user and password
)
_ONE_TIME_LINK = re.compile(r"(/(?:setup|welcome/\d+)/)[\w:%-]{30,}")


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        known = sorted((each for each in secrets if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)
        self._secret = re.compile("|".join([*map(re.escape, known), *_SECRET_SHAPES]))

    def clean(self, text: str) -> str:
        return visible(_ONE_TIME_LINK.sub(rf"\1{MASK}", self._secret.sub(MASK, text)), keep_lines=True)


class TextLines(logging.Formatter):
    """Only a record's first line starts at the margin."""

    def __init__(self, secrets: Iterable[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._scrubber = Scrubber(secrets)

    def format(self, record: logging.LogRecord) -> str:
        return self._scrubber.clean(super().format(record)).replace("\n", "\n    ")


class JsonLines(JsonFormatter):
    """Leaves out what libraries attach to a record, such as a request with its query string."""

    _FIELDS = ("time", "level", "logger", "process", "message", "exception", "status")

    def __init__(self, secrets: Iterable[str]) -> None:
        names = {"levelname": "level", "name": "logger", "exc_info": "exception", "status_code": "status"}
        super().__init__(["levelname", "name", "process", "message"], rename_fields=names, timestamp="time")
        self._scrubber = Scrubber(secrets)

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        kept = {name: log_data[name] for name in self._FIELDS if name in log_data}
        return {
            name: value if isinstance(value, int) else self._scrubber.clean(str(value))
            for name, value in (kept | {"time": kept["time"].isoformat(timespec="milliseconds")}).items()
        }


class OutageOnceAMinute(logging.Filter):
    """Or thousands of polling guards would each log the same 503, every two seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._logged: TTLCache[str, None] = TTLCache(1_000, 60)

    def filter(self, record: logging.LogRecord) -> bool:
        if getattr(record, "status_code", None) != HTTPStatus.SERVICE_UNAVAILABLE:
            return True
        with self._lock:
            if (message := record.getMessage()) in self._logged:
                return False
            self._logged[message] = None
            return True


FORMATTERS = {"text": TextLines, "json": JsonLines}

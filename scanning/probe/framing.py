"""Finds the messages in an HTTP body, going by what it holds as well as by its label.

The HTTP library's event parser is not used because it decodes to text, which would hide invalid UTF-8.
"""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from scanning.errors import UnpinnableError
from scanning.probe.messages import MAX_MESSAGE_BYTES, too_large

_PADDING = b" \t\r\n" + codecs.BOM_UTF8
_SNIFF_BYTES = len(b"retry:")
_EVENT_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b":")
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""")
_READS_AS_UTF8 = ("utf-8", "utf-8-sig", "ascii", "iso8859-1", "cp1252")  # or is a framework's default label


class Event(NamedTuple):
    name: bytes
    data: bytes


def may_be_json(start: bytes | bytearray) -> bool:
    return start.lstrip(_PADDING)[:1] in (b"", b"{", b"[")


class EventParser:
    """Server-sent events."""

    def __init__(self) -> None:
        self.last_id = b""
        self.retry_seconds: float | None = None
        self._line = bytearray()
        self._name = b""
        self._data = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> Iterator[Event]:
        """Raises UnpinnableError for JSON data over the limit."""
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()  # for bytes, at CR, LF and CRLF only
        unfinished = lines.pop() if lines and not chunk.endswith((b"\r", b"\n")) else b""
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        for line in lines:
            if line:
                self._read_field(line)
            else:
                if self._data:
                    yield Event(self._name, bytes(self._data[:-1]))
                self._name, self._data = b"", bytearray()
        self._line += unfinished
        if len(self._line) + len(self._data) > MAX_MESSAGE_BYTES:
            self._read_field(bytes(self._line))
            if self._data and may_be_json(self._data):
                raise too_large()
            self._line, self._data = bytearray(b":" if self._line else b""), bytearray()  # skips the rest

    def finish(self) -> Iterator[Event]:
        """Some clients take an event that the stream's end cut short."""
        return self.feed(b"\n\n")

    def _read_field(self, line: bytes) -> None:
        name, _, value = line.removeprefix(codecs.BOM_UTF8).partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data += value + b"\n"
        elif name == b"event":
            self._name = value
        elif name == b"id":
            self.last_id = value
        elif name == b"retry" and value.isdigit():
            self.retry_seconds = float(value) / 1000


class BodyParser:
    """Reads a body as one JSON text, as events or, when label and content disagree, as both."""

    def __init__(self, content_type: str) -> None:
        content_type = content_type.lower()
        self.events = EventParser()
        self.is_html = content_type.startswith("text/html")
        self._labelled_json = "json" in content_type
        self._is_events = "text/event-stream" in content_type
        self._is_json: bool | None = None  # None until enough has come to tell
        self._text = bytearray()
        if self._is_events:
            _check_charset(content_type)

    @property
    def is_foreign(self) -> bool:
        """Whether it is known to hold no message."""
        return self._is_json is False and not self._is_events

    def feed(self, chunk: bytes) -> Iterator[Event]:
        """Raises UnpinnableError."""
        if self._is_events:
            yield from self.events.feed(chunk)
        if self._is_json is False:
            return
        self._text += chunk if self._text else chunk.lstrip(_PADDING)
        if self._is_json is None and len(self._text) >= _SNIFF_BYTES:
            self._is_json = may_be_json(self._text)
            if not self._is_events and self._text.startswith(_EVENT_FIELDS):
                self._is_events = True
                yield from self.events.feed(bytes(self._text))
        if len(self._text) > MAX_MESSAGE_BYTES:
            raise too_large()

    @property
    def is_padded_json(self) -> bool:
        """Whether all that came is white space, which a client would read past to a result."""
        return self._labelled_json and not self._text

    def finish(self) -> Iterator[Event]:
        if self._is_events:
            yield from self.events.finish()
        if self._is_json:
            yield Event(b"", bytes(self._text))


def _check_charset(content_type: str) -> None:
    # The Python SDK obeys the label, and browsers' parsers ignore it.
    for label in _CHARSET.findall(content_type):
        with suppress(LookupError):
            if codecs.lookup(label).name not in _READS_AS_UTF8:
                raise UnpinnableError("its event stream is labelled with a charset other than UTF-8")

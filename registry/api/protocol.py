"""How request bodies are read. Every body is JSON, whatever its Content-Type says, as `curl -d` sends it."""

from collections.abc import Iterable, Mapping
from typing import IO, Any

from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from registry.errors import Invalid, TooLarge
from scanning.errors import ScanningError
from scanning.files import as_utf8
from scanning.jsonvalue import Json, parse
from scanning.limits import MAX_UPLOAD_BYTES, MIB


class StrictJsonParser(BaseParser):
    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Json:
        body = stream.read(MAX_UPLOAD_BYTES + 1)
        if len(body) > MAX_UPLOAD_BYTES:
            raise TooLarge(f"The body is larger than the limit of {MAX_UPLOAD_BYTES // MIB} MiB.")
        try:
            document = parse(as_utf8(body))
        except ScanningError as error:
            raise Invalid(f"The body can't be read: {error}.") from error
        if not isinstance(document, dict):
            raise Invalid("The body must be a JSON object.")
        return document


class AlwaysJson(BaseContentNegotiation):
    def select_parser(self, request: Request, parsers: Iterable[BaseParser]) -> BaseParser:
        return next(iter(parsers))

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        return next(iter(renderers)), "application/json"

"""CSV downloads in which no cell is a formula."""

import csv
import io
from collections.abc import Iterable
from datetime import datetime

from django.http import HttpResponse

from scanning.text import visible

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def csv_response(file_name: str, rows: Iterable[Iterable[object]]) -> HttpResponse:
    response = HttpResponse(
        "\ufeff", content_type="text/csv; charset=utf-8"
    )  # Excel needs the mark for UTF-8
    response["Content-Disposition"] = f'attachment; filename="{file_name}"'
    response["Cache-Control"] = "no-store"
    response.writelines(map(csv_line, rows))
    return response


def csv_line(row: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_cell, row))
    return line.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    text = visible("" if value is None else str(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text

"""Every table, read and filled through the ORM, so that none of the backup's own code is the witness."""

import gzip
import json
import uuid
from datetime import UTC, date, datetime

from django.apps import apps
from django.db import transaction

from registry.models.fields import EscapedJSONField

ODD = "\\N \\x00 \"é\" 'ß'\t\r\n\\.\n\u2028\u202e\U000e0041😀 T+00:00-"
_SAMPLES = {
    "BinaryField": bytes(range(256)),
    "BooleanField": True,
    "CharField": ODD,
    "TextField": ODD,
    "JSONField": {"text": ODD, "nested": [1, 2.5, None]},
    "DateField": date(1999, 12, 31),
    "DateTimeField": datetime(2020, 2, 29, 23, 59, 59, 1, UTC),
    "UUIDField": uuid.UUID(int=2**127 + 1),
    "FloatField": 0.1 + 0.2,
    "BigIntegerField": 2**62 + 1,
    "PositiveBigIntegerField": 2**62 + 1,
    "IntegerField": 2**31 - 1,
    "PositiveIntegerField": 2**31 - 1,
    "SmallIntegerField": 2**15 - 1,
    "PositiveSmallIntegerField": 2**15 - 1,
}


def all_models():
    return [model for model in apps.get_models(include_auto_created=True) if model.__name__ != "Session"]


def all_rows():
    return {
        model._meta.label: [
            {name: bytes(cell) if isinstance(cell, memoryview) else cell for name, cell in row.items()}
            for row in model._base_manager.order_by("pk").values()
        ]
        for model in all_models()
    }


def fill_empty_tables():
    """A row with every column set. A column of a new type fails here, until it has a sample above."""
    with transaction.atomic():
        for model in all_models():
            _row_of(model)


def _row_of(model):
    fields = [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    rows = model._base_manager
    return rows.first() or rows.bulk_create([model(**{field.name: _sample(field) for field in fields})])[0]


def _sample(field):
    if field.is_relation:
        return _row_of(field.related_model)
    if isinstance(field, EscapedJSONField):
        return {"text": f"\0\ud800{ODD}"}
    sample = _SAMPLES[field.get_internal_type()]
    return sample[: field.max_length] if isinstance(sample, str) else sample


def rewrite(path, change):
    """Calls `change` on the backup's lines, parsed, and writes them as an intact file."""
    lines = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    change(lines)
    path.write_bytes(gzip.compress("".join(f"{json.dumps(line)}\n" for line in lines).encode()))


def heading(lines, table):
    return next(at for at, line in enumerate(lines) if isinstance(line, dict) and line.get("table") == table)

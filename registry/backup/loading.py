"""Writes a backup's rows into new tables, in the form that this database keeps them."""

import base64
from collections.abc import Callable, Iterator
from typing import Any

from django.apps.registry import Apps
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, ProgrammingError, connection
from django.db.models import Model

from registry.backup import archive, schema
from registry.errors import Invalid

_FOR_POSTGRESQL: dict[str, Callable[[str], object]] = {"BinaryField": base64.b64decode}
_FOR_SQLITE: dict[str, Callable[[str], object]] = {
    **_FOR_POSTGRESQL,
    "DateTimeField": lambda text: text.removesuffix("+00:00").replace("T", " "),
    "UUIDField": lambda text: text.replace("-", ""),
}
_BAD_ROW = (DataError, IntegrityError, ProgrammingError, ValueError, TypeError, IndexError, AttributeError)


def load(apps: Apps, backup: archive.Reader) -> None:
    """Call in a transaction."""
    models = schema.backed_up_models(apps)
    indexes = [(model, index) for model in models.values() for index in model._meta.indexes]
    with connection.schema_editor() as editor:
        for model, index in indexes:  # much quicker to build afterwards
            editor.remove_index(model, index)
    connection.check_constraints()  # on PostgreSQL, this also defers those that a migration made immediate
    _load_tables(dict(models), backup)
    with connection.schema_editor() as editor:
        for model, index in indexes:
            editor.add_index(model, index)
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            editor.execute(statement, None)


def _load_tables(unfilled: dict[str, type[Model]], backup: archive.Reader) -> None:
    part = "rows"
    try:
        for table in backup.tables():
            if table.name not in unfilled:
                backup.check_rest()
                raise Invalid(f"The backup's table {table.name[:64]} is unknown, or is there twice.")
            part = f"table {table.name}"
            _load_table(unfilled.pop(table.name), table)
        if unfilled:
            raise Invalid(f"The backup lacks the table {min(unfilled)}.")
        part = "references between tables"
        connection.check_constraints()
    except _BAD_ROW as error:
        backup.check_rest()
        cause = str(error).partition("\n")[0][:300].rstrip(".")
        raise Invalid(f"This database refuses the backup's {part}: {cause}.") from None


def _load_table(model: type[Model], table: archive.Table) -> None:
    types = schema.column_types(model)
    if sorted(table.columns) != sorted(types):
        raise ValueError("its columns are not those that its migrations give it")
    quote = connection.ops.quote_name
    target = f"{quote(table.name)} ({', '.join(map(quote, table.columns))})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        cursor.execute(f"DELETE FROM {quote(table.name)}")  # whatever a migration put there
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in _converted(table, types, _FOR_POSTGRESQL):
                    copy.write_row(row)
        else:
            insert = f"INSERT INTO {target} VALUES ({', '.join('?' * len(types))})"
            connection.connection.executemany(insert, _converted(table, types, _FOR_SQLITE))


def _converted(
    table: archive.Table, types: dict[str, str], converters: dict[str, Callable[[str], object]]
) -> Iterator[list[Any]]:
    steps = [
        (at, converters[types[name]]) for at, name in enumerate(table.columns) if types[name] in converters
    ]
    for row in map(list, table.rows):
        for at, convert in steps:
            if row[at] is not None:
                row[at] = convert(row[at])
        yield row

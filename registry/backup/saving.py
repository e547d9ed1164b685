"""Copies every table as it was at one moment, while the registry goes on working."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.metadata import version
from typing import IO, Any

from django.apps.registry import Apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from registry.backup import archive, schema
from registry.errors import Conflict
from registry.lifecycle.stored_secrets import key_ids_in_use


def save(file: IO[bytes]) -> tuple[archive.Header, int]:
    """Also returns the number of rows. The database may be an earlier release's, not yet migrated."""
    with _snapshot():
        loader = MigrationLoader(connection)
        applied = {key for key in loader.applied_migrations if key[0] in loader.migrated_apps}
        if not any(app == "registry" for app, _ in applied):
            raise Conflict(
                "There is no registry here to back up. Check PINLEDGER_DATA_DIR and PINLEDGER_DATABASE_URL."
            )
        if schema.unknown_migrations(loader, applied):
            raise Conflict("The database is from a newer release of Pinledger. Back it up with that release.")
        apps = loader.project_state(schema.latest(loader, applied)).apps
        header = archive.Header(
            release=version("pinledger"),
            made_at=timezone.now(),
            migrations=sorted(applied),
            key_ids=sorted(key_ids_in_use(apps)),
        )
        with closing(_tables(apps)) as tables:
            return header, archive.write(file, header, tables)


@contextmanager
def _snapshot() -> Iterator[None]:
    """Not `atomic`, which on SQLite would take the write lock."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            tables = [name for name in connection.introspection.table_names() if name.startswith("registry_")]
            cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            for table in tables:  # holds up only a migration, which a snapshot doesn't hide
                cursor.execute(f"LOCK TABLE {connection.ops.quote_name(table)} IN ACCESS SHARE MODE")
        else:
            cursor.execute("BEGIN DEFERRED")
    try:
        yield
    finally:
        with connection.wrap_database_errors:
            connection.connection.rollback()


def _tables(apps: Apps) -> Generator[archive.Table, None, None]:
    for name, model in sorted(schema.backed_up_models(apps).items()):
        columns = list(schema.column_types(model))
        with closing(_rows(name, columns)) as rows:
            yield archive.Table(name, columns, rows)


def _rows(table: str, columns: list[str]) -> Generator[Sequence[Any], None, None]:
    """One at a time, since one can hold megabytes."""
    quote = connection.ops.quote_name
    query = f"SELECT {', '.join(map(quote, columns))} FROM {quote(table)}"
    with connection.wrap_database_errors, closing(connection.connection.cursor()) as cursor:
        yield from cursor.stream(query) if connection.vendor == "postgresql" else cursor.execute(query)

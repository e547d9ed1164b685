"""Whether the database can be used by this release, and bringing it up to date."""

import fcntl
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Literal, TypeAlias

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from registry import encryption
from registry.backup.schema import unknown_migrations
from registry.catalog import keys
from registry.cli import BadInput
from registry.cli.startup import one_line
from registry.lifecycle.stored_secrets import key_ids_in_use

Upgrade: TypeAlias = Literal["always", "if-empty", "never"]

_ADVISORY_LOCK = int.from_bytes(b"pinledgr")
_CLOSING_SECONDS = 2
_OTHER_SESSIONS = """
    SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND backend_type = 'client backend'
      AND pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')
"""


def prepare(upgrade: Upgrade) -> None:
    with schema_lock():
        executor = MigrationExecutor(connection)
        loader = executor.loader
        applied = {key for key in loader.applied_migrations if key[0] == "registry"}
        if unknown := unknown_migrations(loader, applied):
            raise BadInput(
                f"The database is from a newer release of Pinledger (it has migration {max(unknown)[1]}). "
                "Upgrade Pinledger, or restore a backup that this release made."
            )
        if not executor.migration_plan(loader.graph.leaf_nodes()):
            return
        if upgrade == "never" or (upgrade == "if-empty" and applied):
            raise BadInput("The database is not set up for this release. Run: pinledger migrate")
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def require_keys() -> None:
    """From the first start on there is a ciphertext, so two processes can't begin with different keys."""
    refuse_missing_keys()
    keys.key_at(timezone.now())
    refuse_missing_keys()  # another process may have made that signing key


def refuse_missing_keys() -> None:
    """Without its key a credential fails every check, and no catalog can be signed."""
    missing = sorted(key_ids_in_use() - set(encryption.known_key_ids()))
    if missing and not settings.PINLEDGER.allow_lost_keys:
        raise BadInput(
            f"Stored secrets were encrypted with a key that is missing (key id {', '.join(missing)}). "
            "Put it back in PINLEDGER_ENCRYPTION_KEYS, or restore encryption.keys in the data folder. "
            "If it is gone for good, set PINLEDGER_ALLOW_LOST_KEYS=true and enter the secrets again."
        )


def schema_lock() -> AbstractContextManager[None]:
    """Every command waits for it before it starts."""
    return _postgresql_lock() if connection.vendor == "postgresql" else _file_lock()


def is_open_elsewhere() -> bool:
    """Call with the schema lock held. Waits a little, for a process that is just ending."""
    disconnect()
    with connection.wrap_database_errors:
        return _has_other_sessions() if connection.vendor == "postgresql" else _is_file_shared()


def disconnect() -> None:
    """On Python 3.13, an open pool holds up the process's exit for 20 seconds."""
    connection.close()
    if hasattr(connection, "close_pool"):
        connection.close_pool()


def unusable(error: Exception) -> BadInput:
    cause = one_line(error, connection.settings_dict["PASSWORD"])
    if connection.vendor == "postgresql":
        return BadInput(f"The database in PINLEDGER_DATABASE_URL can't be used: {cause}.")
    is_damaged = type(error.__cause__) is sqlite3.DatabaseError  # any other fault has a subclass
    advice = " Move it and its -wal and -shm files away, and restore a backup." if is_damaged else ""
    return BadInput(f"The database {connection.settings_dict['NAME']} can't be used: {cause}.{advice}")


def _has_other_sessions() -> bool:
    import psycopg

    deadline = time.monotonic() + _CLOSING_SECONDS
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as session:
        while session.execute(_OTHER_SESSIONS).fetchone():
            if time.monotonic() > deadline:
                return True
            time.sleep(0.1)
    return False


def _is_file_shared() -> bool:
    """In WAL mode, even an idle connection stands in the way of an exclusive lock."""
    with closing(sqlite3.connect(connection.settings_dict["NAME"], _CLOSING_SECONDS)) as session:
        try:
            session.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                return True
            raise
    return False


@contextmanager
def _postgresql_lock() -> Iterator[None]:
    """On a connection of its own: the pool would hide why connecting failed behind a timeout."""
    import psycopg

    try:
        with psycopg.connect(**connection.get_connection_params(), autocommit=True) as session:
            session.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
            yield
    except psycopg.Error as error:
        raise unusable(error) from None


@contextmanager
def _file_lock() -> Iterator[None]:
    try:
        file = (settings.PINLEDGER.data_dir / "migrate.lock").open("a")
    except OSError as error:
        raise BadInput(f"PINLEDGER_DATA_DIR: can't use {error.filename}: {error.strerror}.") from None
    with file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield

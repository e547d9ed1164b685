"""Whether the database can be used by this release, and bringing it up to date."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from registry import encryption
from registry.cli import BadInput
from registry.cli.startup import one_line
from registry.models import Credential, OAuthGrant, SigningKey, Webhook

Upgrade: TypeAlias = Literal["always", "if-empty", "never"]

_ADVISORY_LOCK = int.from_bytes(b"pinledgr")


def prepare(upgrade: Upgrade) -> None:
    with _postgresql_lock() if connection.vendor == "postgresql" else _file_lock():
        executor = MigrationExecutor(connection)
        loader = executor.loader
        applied = {key for key in loader.applied_migrations if key[0] == "registry"}
        if unknown := applied - loader.disk_migrations.keys() - _squashed(executor):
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
    """Without its key a credential fails every check, and the server would end up suspended."""
    tables: list[Any] = [
        Credential.objects,
        OAuthGrant.objects,
        Webhook.objects,
        SigningKey.objects.filter(published_until=None),
    ]
    stored = (table.values_list("key_id", flat=True).order_by() for table in tables)
    key_ids = sorted(
        {key_id for ids in stored for key_id in ids.distinct()} - set(encryption.known_key_ids())
    )
    if key_ids and not settings.PINLEDGER.allow_lost_keys:
        raise BadInput(
            f"Stored credentials were encrypted with a key that is missing (key id {', '.join(key_ids)}). "
            "Put it back in PINLEDGER_ENCRYPTION_KEYS, or restore encryption.keys in the data folder. "
            "If it is gone for good, set PINLEDGER_ALLOW_LOST_KEYS=true and enter the credentials again."
        )


def disconnect() -> None:
    """On Python 3.13, an open pool holds up the process's exit for 20 seconds."""
    connection.close()
    if hasattr(connection, "close_pool"):
        connection.close_pool()


def unusable(error: Exception) -> BadInput:
    cause = one_line(error, connection.settings_dict["PASSWORD"])
    if connection.vendor == "postgresql":
        return BadInput(f"The database in PINLEDGER_DATABASE_URL can't be used: {cause}.")
    return BadInput(f"The database {connection.settings_dict['NAME']} can't be used: {cause}.")


def _squashed(executor: MigrationExecutor) -> set[tuple[str, str]]:
    return {key for migration in executor.loader.disk_migrations.values() for key in migration.replaces}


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

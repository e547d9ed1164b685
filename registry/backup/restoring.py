"""Puts a backup in the database's place. It is one transaction, so a failure or a crash changes nothing."""

from collections.abc import Iterable, Sequence

from django.apps.registry import Apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from registry import encryption
from registry.backup import archive, loading, schema
from registry.errors import Conflict, Invalid
from registry.lifecycle import stored_secrets
from registry.lifecycle.replaced import Replaced, read_replaced
from registry.lifecycle.restore import begin_hold
from registry.models.ledger import durable_transaction
from registry.permissions import Actor

_OWN_TABLES = ("registry_", "django_", "auth_", "account_", "socialaccount_")


def check_usable(header: archive.Header, other_keys: Sequence[str]) -> None:
    """Needs no database."""
    if unknown := schema.unknown_migrations(MigrationLoader(None), header.migrations):
        raise archive.made_by_newer_release(header.release, f"it has migration {max(unknown)[1]}")
    _require_keys(header.key_ids, other_keys)


def holds_data() -> bool:
    """Raises Conflict if the database is another program's."""
    tables = _own_tables()
    if "registry_ledger" not in tables and set(tables) - {"django_migrations"}:
        raise Conflict("The database holds tables that are not a registry's. Restore into an empty one.")
    with connection.cursor() as cursor:
        for table in {"registry_event", "registry_user", "registry_server"}.intersection(tables):
            cursor.execute(f"SELECT 1 FROM {table} LIMIT 1")
            if cursor.fetchone():
                return True
    return False


def restore(actor: Actor, backup: archive.Reader, other_keys: Sequence[str]) -> None:
    """Secrets under `other_keys` are encrypted again, with this registry's key."""
    # SQLite changes its schema inside a transaction only if foreign keys were turned off before it.
    with connection.constraint_checks_disabled(), durable_transaction():
        replaced = read_replaced() if "registry_ledger" in _own_tables() else Replaced()
        _drop_tables()
        loading.load(_create_tables(backup.header), backup)
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        begin_hold(actor, backup.header.made_at, replaced)
        if other_keys:
            stored_secrets.encrypt_again(other_keys)
        _require_keys(stored_secrets.key_ids_in_use(), ())  # a signing key of the replaced data, too


def _require_keys(key_ids: Iterable[str], other_keys: Sequence[str]) -> None:
    missing = sorted(set(key_ids) - set(encryption.known_key_ids(other_keys)))
    if missing and not settings.PINLEDGER.allow_lost_keys:
        advice = (
            "It is not in the --keys file either, which must hold keys alone, one a line, in UTF-8."
            if other_keys
            else "Give --keys with the old registry's encryption.keys, or add its key to "
            "PINLEDGER_ENCRYPTION_KEYS."
        )
        raise Invalid(
            f"The secrets to restore need an encryption key that is not here (key id {', '.join(missing)}). "
            f"{advice} If it is gone for good, set PINLEDGER_ALLOW_LOST_KEYS=true."
        )


def _own_tables() -> list[str]:
    return [name for name in connection.introspection.table_names() if name.startswith(_OWN_TABLES)]


def _drop_tables() -> None:
    tables = list(map(connection.ops.quote_name, _own_tables()))
    together = connection.vendor == "postgresql" and tables  # they refer to each other
    with connection.cursor() as cursor:
        for names in [", ".join(tables)] if together else tables:
            cursor.execute(f"DROP TABLE {names}")


def _create_tables(header: archive.Header) -> Apps:
    """As the backup's release had them."""
    executor = MigrationExecutor(connection)
    targets = schema.latest(executor.loader, header.migrations)
    return executor.migrate(targets).apps

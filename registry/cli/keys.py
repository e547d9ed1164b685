"""`key`: the keys that sign the catalog and encrypt secrets."""

import secrets
from pathlib import Path

import click

from registry.cli import BadInput
from registry.cli.private_file import replacing
from registry.cli.startup import open_registry
from scanning.text import visible


@click.group("key")
def key_command() -> None:
    """Show or rotate the catalog's signing key, or rotate the encryption key."""


@key_command.command("show")
def show_key() -> None:
    """Print the thumbprint that consumers pin."""
    with open_registry():
        from django.utils import timezone

        from registry.catalog import keys

        click.echo(keys.key_at(timezone.now()).public["kid"])


@key_command.command("rotate")
@click.option("--now", "at_once", is_flag=True, help="For a leaked or lost key: withdraw it with no overlap.")
def rotate_key(at_once: bool) -> None:
    """Publish a new signing key, which takes over in an hour, and print its thumbprint."""
    with open_registry():
        from registry.cli import database
        from registry.lifecycle.keys import rotate_signing_key
        from registry.permissions import COMMAND_LINE

        database.refuse_missing_keys()  # or the running registry could not open the new signing key
        click.echo(rotate_signing_key(COMMAND_LINE, at_once=at_once).public["kid"])
    click.echo("Make a backup now: gateways won't trust an earlier one's key for long.", err=True)


@key_command.command("rotate-encryption")
def rotate_encryption_key() -> None:
    """Encrypt every stored secret again, under a new key.

    An embedded registry makes the key itself, and can keep running. Otherwise, first put the new key at the
    start of PINLEDGER_ENCRYPTION_KEYS in every process.
    """
    with open_registry():
        from django.conf import settings

        from registry import encryption
        from registry.cli import database
        from registry.lifecycle.keys import encrypt_secrets_again
        from registry.permissions import COMMAND_LINE

        database.require_keys()
        key_file = encryption.key_file()
        source = visible(encryption.key_source())
        if key_file and not settings.PINLEDGER.database_url:  # so every process reads this very file
            with database.schema_lock():  # two rotations at once must not drop each other's key
                _add_key(key_file)
        elif len(encryption.known_key_ids()) == 1:
            raise BadInput(
                f"There is only one key. Put a new one before it in {source}, restart every process, "
                "and run this again. Make one with: openssl rand -hex 32"
            )
        result = encrypt_secrets_again(COMMAND_LINE)
        click.echo(f"Secrets encrypted again: {result.done:,}, with key id {encryption.known_key_ids()[0]}.")
    if result.unreadable:
        click.echo(f"Secrets that no key opens, left as they are: {result.unreadable:,}.")
        raise SystemExit(1)
    click.echo(f"Only the first key in {source} is in use. Copy it to a safe place, and make a backup.")
    click.echo("Earlier backups need the other keys.")


def _add_key(path: Path) -> None:
    try:
        with replacing(path) as draft:
            draft.write(secrets.token_urlsafe(48).encode() + b"\n" + path.read_bytes())
    except OSError as error:
        raise BadInput(visible(f"{path} can't be written: {error.strerror}. Nothing was changed.")) from None

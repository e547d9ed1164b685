"""`key`: the catalog's signing keys."""

import click

from registry.cli.startup import open_registry


@click.group("key")
def key_command() -> None:
    """Show or rotate the key that signs the catalog."""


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
    """Publish a new key, which starts signing in an hour, and print its thumbprint."""
    with open_registry():
        from registry.lifecycle.keys import rotate_signing_key
        from registry.permissions import COMMAND_LINE

        click.echo(rotate_signing_key(COMMAND_LINE, at_once=at_once).public["kid"])

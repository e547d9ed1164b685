"""`suspend`: the kill switch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from registry.cli.startup import open_registry
from scanning.text import visible

if TYPE_CHECKING:
    from registry.models import Token


@click.command("suspend")
@click.argument("name")
@click.option("--reason", default="Suspended from the command line.", help="Goes into the audit log.")
def suspend_command(name: str, reason: str) -> None:
    """Take every version of a server out of the catalog.

    NAME is the server's namespace/name. The report says where it may still reach an agent.
    """
    with open_registry():
        from registry.lifecycle import suspension
        from registry.models import Server
        from registry.permissions import COMMAND_LINE

        server = Server.named(name.strip())
        report = suspension.suspend_server(COMMAND_LINE, server, reason)
        if not report.suspended:
            click.echo(f"{server} has no approved version, so there was nothing to suspend.")
        _section("Suspended:", report.suspended)
        _section("Still in the catalog under another name, on the same endpoint:", report.same_endpoint)
        _section("Gateways that haven't pulled since:", [*map(_last_pull, report.gateways_behind)])


def _section(heading: str, entries: Sequence[object]) -> None:
    if entries:
        click.echo("\n  ".join([heading, *(visible(str(entry)) for entry in entries)]))


def _last_pull(token: "Token") -> str:
    when = f"last pulled {token.pulled_at:%Y-%m-%d %H:%M:%S} UTC" if token.pulled_at else "never pulled"
    return f"{token.name} ({when})"

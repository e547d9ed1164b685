"""`export-log`: the audit log, however long."""

import sys
from datetime import datetime
from typing import Literal

import click

from registry.cli.startup import open_registry

_DAY = click.DateTime(["%Y-%m-%d"])


@click.command("export-log")
@click.option("--format", "output_format", type=click.Choice(["jsonl", "csv"]), default="jsonl")
@click.option("--server", help="A server's full name.")
@click.option("--version")
@click.option("--actor")
@click.option("--action")
@click.option("--since", type=_DAY, metavar="YYYY-MM-DD", help="The first day, in UTC.")
@click.option("--until", type=_DAY, metavar="YYYY-MM-DD", help="The last day, in UTC.")
def export_log_command(
    output_format: Literal["jsonl", "csv"],
    since: datetime | None,
    until: datetime | None,
    **names: str | None,
) -> None:
    """Print the audit log, oldest first, as JSON Lines or CSV."""
    with open_registry():
        from registry.lifecycle import audit
        from registry.permissions import COMMAND_LINE
        from registry.web import audit_export

        days = {"since": since and since.date(), "until": until and until.date()}
        events = audit.matching(COMMAND_LINE, {**names, **days})
        form, output = audit_export.FORMATS[output_format], sys.stdout.buffer
        output.write(form.heading)
        output.writelines(map(form.line, audit.oldest_first(events)))
        output.flush()

"""Lists, for a person or a script."""

import json
from collections.abc import Mapping, Sequence

import click

from scanning.text import visible

format_option = click.option(
    "--format", "output_format", type=click.Choice(["text", "json"]), default="text", show_default=True
)


def print_rows(rows: Sequence[Mapping[str, object]], output_format: str, when_empty: str) -> None:
    if output_format == "json":
        click.echo(json.dumps(rows))
    elif not rows:
        click.echo(when_empty)
    else:
        lines = [
            [key.upper() for key in rows[0]],
            *([_cell(value) for value in row.values()] for row in rows),
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return visible(", ".join(value) if isinstance(value, list) else str(value or "")) or "-"

"""`advisories`: OSV records for a registry that can't reach the feed."""

from itertools import chain
from pathlib import Path

import click

from registry.cli import BadInput
from registry.cli.startup import open_registry
from scanning.errors import ScanningError
from scanning.text import visible


@click.group("advisories")
def advisories_command() -> None:
    """Import vulnerability and malware advisories."""


@advisories_command.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def import_advisories(paths: tuple[Path, ...]) -> None:
    """Import OSV's all.zip, JSON records, or folders of them. Every package is then checked again."""
    with open_registry():
        from registry.lifecycle import packages
        from registry.permissions import COMMAND_LINE
        from scanning.packages.advisories import read_dump

        try:
            count = packages.import_advisories(COMMAND_LINE, chain.from_iterable(map(read_dump, paths)))
        except ScanningError as error:
            raise BadInput(visible(str(error))) from None
    click.echo(f"Imported {count:,} advisories for npm and PyPI packages.")

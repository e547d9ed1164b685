"""`export`: the catalog as a client's or gateway's configuration file."""

import click

from registry.cli.startup import open_registry


@click.command("export")
@click.argument("name", metavar="[FORMAT]", required=False)
@click.option("--profile", help="Export this profile instead of the whole catalog.")
def export_command(name: str | None, profile: str | None) -> None:
    """Print the approved servers as a client's or gateway's configuration.

    Without FORMAT, lists the formats. What a format can't hold is left out, and named on standard error.
    """
    with open_registry():
        from registry.catalog.access import without_token
        from registry.catalog.exports import FORMATS, format_named
        from registry.catalog.snapshot import snapshot_for

        if name is None:
            for each in FORMATS.values():
                click.echo(f"{each.name:<14}{each.title}. {each.location}")
            return
        export = format_named(name.strip().lower()).export(snapshot_for(without_token(), profile))
    click.echo(export.content, nl=False)
    for note in export.left_out:
        click.echo(f"Left out {note}", err=True)

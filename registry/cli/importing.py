"""`import`: submit the servers that people already run."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from registry.cli import BadInput
from registry.cli.startup import open_registry
from registry.cli.table import format_option, print_rows
from scanning.errors import ScanningError
from scanning.limits import MAX_UPLOAD_BYTES
from scanning.text import visible

if TYPE_CHECKING:
    from scanning.importers import Found, Skipped

_DEFAULT_TEAM = "unassigned"


def read_path(path: str) -> "Found":
    """Raises BadInput."""
    from scanning.importers import read_file

    name = "standard input" if path == "-" else visible(path)
    try:
        with click.open_file(path, "rb") as file:
            return read_file(file.read(MAX_UPLOAD_BYTES + 1), name)
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror}") from None
    except ScanningError as error:
        raise BadInput(str(error)) from None


@click.command("import")
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option(
    "--team",
    default="",
    help=f"Owns it all, and is created if new. [default: a CSV's Team column, or {_DEFAULT_TEAM}]",
)
@click.option("--user", help='The submitter. [default: "command line import", who can\'t sign in]')
@click.option("--upstream", metavar="URL", help="Also read this MCP registry, with --search or --name.")
@click.option("--search", default="", help="Take the upstream servers whose names hold this.")
@click.option("--name", default="", help="Take this upstream server.")
@click.option("--dry-run", is_flag=True, help="Only show what the files hold. Needs no registry.")
@format_option
def import_command(
    files: tuple[str, ...],
    team: str,
    user: str | None,
    upstream: str | None,
    search: str,
    name: str,
    dry_run: bool,
    output_format: str,
) -> None:
    """Submit the servers in client configs, server.json files and CSV inventories.

    Nothing is executed, secrets are left behind, and nothing is approved. Use - for standard input.
    """
    from scanning.importers import merge

    if not upstream and (search or name or not files):
        raise BadInput("Give a file to import, or --upstream URL with --search or --name.")
    sources = [read_path(path) for path in files]
    if upstream:
        sources.append(_read_upstream(upstream, search, name))
    found = merge(sources)
    rows, skipped = _preview(found) if dry_run else _submit(found, team.strip(), user)
    if output_format == "json":
        servers = [entry.summary() for entry in found.entries]
        listed = found.skipped if dry_run else skipped
        click.echo(json.dumps({"servers": servers, "skipped": [*map(asdict, listed)]}))
        return
    if rows:
        print_rows(rows, output_format, "")
    for each in skipped:
        click.echo(visible(f"Skipped {each.name}: {each.reason}"))
    click.echo(
        f"{len(rows):,} {'to submit' if dry_run else 'submitted for review'}, {len(skipped):,} skipped."
    )


def _read_upstream(address: str, search: str, name: str) -> "Found":
    from registry.config import ConfigError, outbound_policy
    from scanning.importers.upstream import read_upstream

    try:
        return read_upstream(outbound_policy(), address, search=search, name=name)
    except (ConfigError, ScanningError) as error:
        raise BadInput(visible(str(error))) from None


def _row(name: str, endpoint: str, needs_credential: bool) -> dict[str, object]:
    return {"name": name, "endpoint": endpoint, "credential": "to enter" if needs_credential else ""}


def _preview(found: "Found") -> tuple[Sequence[dict[str, object]], list["Skipped"]]:
    from scanning.importers import Skipped
    from scanning.importers.documents import obstacle

    rows, skipped = [], [*found.skipped]
    for entry in found.entries:
        if reason := obstacle(entry):
            skipped.append(Skipped(entry.name, reason))
        else:
            rows.append(_row(entry.name, entry.preview_text(), entry.needs_credential))
    return rows, skipped


def _submit(
    found: "Found", team: str, user: str | None
) -> tuple[Sequence[dict[str, object]], list["Skipped"]]:
    with open_registry():
        from registry.lifecycle import accounts, importing
        from registry.permissions import Actor

        if user:
            person = accounts.find_user(user)
            if not person.is_active:
                raise BadInput(f"{person} is deactivated, and can't submit.")
            actor = Actor.of(person)
        else:
            actor = importing.command_line_importer()
            if any(team or not entry.team for entry in found.entries):
                _ensure_team(team or _DEFAULT_TEAM)
            elif not found.entries:
                return [], found.skipped
            if not team:
                _ensure_listed_teams(found)
        plan = importing.plan(actor, found, team, default_team="" if user else _DEFAULT_TEAM)
        done, rows = 0, []
        for progress in importing.run(actor, plan):
            plan.skipped += progress.skipped
            for item in progress.submitted:
                title = "{name} {version}".format_map(item["document"])
                rows.append(_row(title, item["endpoint"], item["needsCredential"]))
            done += len(progress.submitted) + len(progress.skipped)
            if len(plan.items) > importing.BATCH_SIZE:
                click.echo(f"{done:,} of {len(plan.items):,}", err=True)
        return rows, plan.skipped


def _ensure_listed_teams(found: "Found") -> None:
    from registry.errors import Invalid
    from scanning.importers.documents import obstacle

    for name in dict.fromkeys(entry.team for entry in found.entries if entry.team and not obstacle(entry)):
        try:
            _ensure_team(name)
        except Invalid as error:  # its rows are skipped
            click.echo(visible(f"Team {name} can't be created. {error}"), err=True)


def _ensure_team(name: str) -> None:
    from registry.lifecycle import accounts
    from registry.permissions import COMMAND_LINE

    team = accounts.create_team(COMMAND_LINE, name)
    if not team.members.exists():
        click.echo(f"Team {team} has nobody in it. Add an owner, to enter its credentials.", err=True)

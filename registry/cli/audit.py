"""`audit`: how the servers in this machine's client configs stand with the registry."""

import json
import os
import socket
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from registry.cli import BadInput
from registry.cli.importing import read_path
from registry.cli.own_network import own_trust_store
from registry.cli.remote import Registry, registry_option
from registry.cli.table import format_option, print_rows
from scanning.jsonvalue import JsonObject
from scanning.text import visible

if TYPE_CHECKING:
    from scanning.importers import Entry


@click.command("audit")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@registry_option
@click.option("--report", is_flag=True, help="Tell the registry the endpoints and this machine's name.")
@click.option("--machine", help="The name to report. [default: the host name]")
@format_option
def audit_command(
    files: tuple[str, ...], registry: str | None, report: bool, machine: str | None, output_format: str
) -> None:
    """Say which configured servers are approved, suspended, unpinned or unknown.

    Reads this user's and this project's client configs, or only each FILE. Exits 1 unless all are approved,
    and 2 if a config can't be read.
    """
    from scanning.importers.locations import client_configs
    from scanning.importers.standing import Registered

    remote = Registry(registry, own_trust_store())
    known = client_configs(Path.home(), Path.cwd(), os.environ)
    configs = {path: known.get(Path(path).absolute(), "other") for path in files}
    entries, skipped, unreadable = _read(configs or {str(path): client for path, client in known.items()})
    registered = Registered(remote.call("/endpoints").get("versions", []))
    judged = [(client, entry, registered.standing(entry)) for client, entry in entries]

    if output_format == "json":
        servers = [{"client": client, **entry.summary(), **each._asdict()} for client, entry, each in judged]
        click.echo(json.dumps({"servers": servers, "skipped": skipped}))
    else:
        rows = [
            {
                "status": status,
                "client": client,
                "name": entry.name,
                "endpoint": entry.endpoint_text(),
                "detail": detail,
            }
            for client, entry, (status, detail) in judged
        ]
        print_rows(rows, output_format, "No server was found in a client's config.")
        for each in skipped:
            click.echo(visible("Not judged: {name} in {client}. {reason}".format_map(each)))
        tally = Counter(standing.status for _, _, standing in judged)
        if tally:
            click.echo(", ".join(f"{count:,} {status}" for status, count in sorted(tally.items())) + ".")
    if unreadable:
        raise BadInput("\n".join([*unreadable, *["Nothing was reported."] * report]))
    if report:
        servers = [{"client": client, **entry.summary()} for client, entry in entries]
        remote.call("/machines", {"machine": machine or socket.gethostname(), "servers": servers})
        click.echo("Reported to the registry.", err=True)
    if skipped or any(standing.status != "approved" for _, _, standing in judged):
        raise SystemExit(1)


def _read(configs: dict[str, str]) -> tuple[list[tuple[str, "Entry"]], list[JsonObject], list[str]]:
    """Each client's entries, those that can't be judged, and why any file can't be read."""
    entries: dict[tuple[str, str, str], tuple[str, Entry]] = {}
    skipped, unreadable = [], []
    for path, client in configs.items():
        try:
            if Path(path).is_file() and not Path(path).stat().st_size:  # as some clients create it
                continue
            found = read_path(path)
        except BadInput as error:
            unreadable.append(error.message)
            continue
        for entry in found.entries:
            entries.setdefault((client, entry.key, entry.caveat), (client, entry))
        skipped += [{"client": client, "name": each.name, "reason": each.reason} for each in found.skipped]
    return list(entries.values()), skipped, unreadable

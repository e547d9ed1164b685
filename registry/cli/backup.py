"""`backup` and `restore`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from registry.cli import BadInput
from registry.cli.private_file import replacing
from registry.cli.startup import load_settings, open_registry
from registry.errors import Refusal
from scanning.limits import MIB
from scanning.text import visible

if TYPE_CHECKING:
    from registry.lifecycle.restore import Hold


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, readable=False, path_type=Path))
def backup_command(file: Path) -> None:
    """Copy the registry into FILE, even while it runs.

    With -, it goes to standard output. Secrets stay encrypted, and their key is not in it.
    """
    is_piped = str(file) == "-"
    if is_piped and sys.stdout.isatty():
        raise BadInput("A backup is binary. Redirect it to a file, and give `docker compose` the option -T.")
    with _any_database("No backup was made."):
        from registry import encryption
        from registry.backup import saving

        try:
            with _output(None if is_piped else file) as output:
                header, rows = saving.save(output)
        except OSError as error:
            raise BadInput(visible(f"{file} can't be written: {error.strerror}.")) from None
        lines = [f"Backed up {rows:,} rows{'' if is_piped else f' to {file}'}."]
        if missing := sorted(set(header.key_ids) - set(encryption.known_key_ids())):
            lines.append(f"Restoring needs an encryption key that is not here (key id {', '.join(missing)}).")
        elif header.key_ids:
            source = encryption.key_source()
            lines.append(f"Restoring also needs {source}, which is not in the backup. Keep a copy elsewhere.")
    click.echo("\n".join(map(visible, lines)), err=is_piped)


@click.command("restore")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--replace", is_flag=True, help="Replace a registry that holds data.")
@click.option("--keys", "key_file", type=click.File("rb"), help="The old registry's encryption.keys.")
@click.option("--status", is_flag=True, help="Show how far the checks after a restore have come.")
@click.option("--confirm", is_flag=True, help="Serve the catalog again.")
@click.option("--unchecked", is_flag=True, help="With --confirm: don't wait for the checks.")
def restore_command(
    file: IO[bytes] | None,
    replace: bool,
    key_file: IO[bytes] | None,
    status: bool,
    confirm: bool,
    unchecked: bool,
) -> None:
    """Load a backup, into either database.

    FILE may be - for standard input. Everything is checked again, and no catalog is served until --confirm.
    """
    if [file is not None, status, confirm].count(True) != 1:
        raise click.UsageError("Give one of FILE, --status and --confirm.")
    if (unchecked and not confirm) or (file is None and (replace or key_file)):
        raise click.UsageError("--replace and --keys go with FILE, and --unchecked with --confirm.")
    if file is not None:
        _restore(file, _read_keys(key_file) if key_file else [], replace=replace)
        return
    with open_registry():
        from registry.lifecycle import restore
        from registry.permissions import COMMAND_LINE

        hold = restore.current_hold()
        if status:
            click.echo(_describe(hold))
            return
        serial = restore.confirm(COMMAND_LINE, unchecked=unchecked)
    click.echo(f"The catalog is served again, from serial {serial}.")
    if hold and (unverified := hold.unchecked + hold.failing + hold.unreadable):
        click.echo(
            f"Served versions that no check has verified since the restore: {unverified:,} of "
            f"{hold.approved:,}. Each one's page says why."
        )


def _restore(file: IO[bytes], other_keys: list[str], *, replace: bool) -> None:
    with _any_database("Nothing was changed."):
        from registry import encryption
        from registry.backup import archive, restoring
        from registry.cli import database
        from registry.lifecycle.restore import current_hold
        from registry.permissions import COMMAND_LINE

        backup = archive.Reader(file)
        restoring.check_usable(backup.header, other_keys)
        with database.schema_lock():
            if restoring.holds_data():
                if not replace:
                    raise BadInput("This registry holds data. Back it up, then give --replace.")
                if database.is_open_elsewhere():
                    raise BadInput("Another process has the database open. Stop the registry first.")
            restoring.restore(COMMAND_LINE, backup, other_keys)
    with open_registry():
        click.echo(_describe(current_hold()))
    if other_keys:
        source = visible(encryption.key_source())
        click.echo(f"From now on, this registry and its backups need {source}. Keep a copy elsewhere.")
    click.echo(
        "Start the registry, and redo any suspension or revocation that came after the backup.\n"
        "When the checks are done, confirm on the page /restore, or run: pinledger restore --confirm"
    )


def _describe(hold: "Hold | None") -> str:
    if hold is None:
        return "No restore is waiting to be confirmed."
    return (
        f"Restored the backup of {hold.backup_made_at:%Y-%m-%d %H:%M:%S} UTC. No catalog is served yet.\n"
        f"Approved versions: {hold.approved:,}\n"
        f"  not checked again yet: {hold.unchecked:,}\n"
        f"  checked with no answer: {hold.failing:,}\n"
        f"  known only from an upload: {hold.unreadable:,}\n"
        f"Suspended since the restore: {hold.suspended:,}"
    )


def _read_keys(file: IO[bytes]) -> list[str]:
    """One a line, or separated by commas as in the setting."""
    text = file.read(MIB).decode("utf-8-sig", errors="replace")
    return [key.strip() for line in text.splitlines() for key in line.split(",") if key.strip()]


@contextmanager
def _output(path: Path | None) -> Iterator[IO[bytes]]:
    from registry.backup import archive

    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if path.exists() and not path.is_file():
        raise BadInput(visible(f"{path} is not a regular file. For standard output, give -."))
    if path.exists() and path.stat().st_size:
        with path.open("rb") as existing:
            if not archive.is_backup(existing):
                raise BadInput(visible(f"{path} exists and is not a backup. Choose another name."))
    with replacing(path) as draft:
        yield draft


@contextmanager
def _any_database(outcome: str) -> Iterator[None]:
    """Unlike `open_registry`, takes one of any release, or an empty one. A refusal ends with `outcome`."""
    load_settings()
    from django.db import DatabaseError

    from registry.cli import database

    try:
        yield
    except (Refusal, BadInput, OSError) as refusal:
        raise BadInput(f"{visible(str(refusal))} {outcome}") from None
    except DatabaseError as error:
        raise BadInput(f"{database.unusable(error)} {outcome}") from None
    finally:
        database.disconnect()

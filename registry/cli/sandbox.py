"""`pinledger sandbox`: the service that installs and runs packages, apart from the registry's secrets."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import click
import platformdirs

from registry.cli import BadInput
from scanning.errors import ScanningError
from scanning.outbound import OutboundPolicy


@click.command("sandbox")
@click.option("--socket", "path", type=Path, required=True, help="The Unix socket to listen on.")
@click.option("--cache", type=Path, help="The folder for installed packages.  [default: the user's cache]")
@click.option("--check", is_flag=True, help="Exit with 0 if the service at the socket can run packages.")
def sandbox_command(path: Path, cache: Path | None, check: bool) -> None:
    """Install and read package servers for a registry, in a sandbox."""
    # Slow to import, and `--help` loads every command.
    from scanning.packages.indexes import Indexes
    from scanning.packages.server import RunnerServer
    from scanning.packages.service import LocalRunner, RemoteRunner

    if check:
        if problem := RemoteRunner(path).status():
            raise click.ClickException(problem)
        click.echo("The sandbox works.")
        return
    try:
        policy = OutboundPolicy.parse(os.environ.get("PINLEDGER_ALLOWED_NETWORKS", ""))
        cache = cache or platformdirs.user_cache_path("pinledger") / "packages"
        runner = LocalRunner(Indexes.discover(os.environ, policy), cache)
        server = RunnerServer(path, runner)
    except ScanningError as error:
        raise BadInput(str(error)) from None
    except OSError as error:
        raise BadInput(f"Can't listen on {path}: {error.strerror or error}.") from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with server, suppress(KeyboardInterrupt):
        # Without a sandbox it still pins packages, and tells the registry why it runs none.
        click.echo(f"Listening on {path}. {runner.status() or 'The sandbox works.'}", err=True)
        server.serve_forever()
    path.unlink(missing_ok=True)

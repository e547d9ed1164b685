"""The commands that run the registry, whole or in parts."""

import os
from collections.abc import Callable
from pathlib import Path

import click

from registry.cli import BadInput
from registry.cli.address import Address, reserve
from registry.cli.startup import load_settings, open_registry
from registry.cli.supervision import Supervisor, supervised

_PORT = click.IntRange(0, 65_535)
_host_option = click.option(
    "--host", default="127.0.0.1", envvar="PINLEDGER_BIND_HOST", show_default=True, help="Listen here."
)
_port_option = click.option(
    "--port", default=8000, envvar="PINLEDGER_BIND_PORT", type=_PORT, show_default=True, help="0 picks one."
)
_heartbeat_option = click.option(
    "--heartbeat",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Touch this file while work gets done, for a health check.",
)


@click.command("serve")
@_host_option
@_port_option
def serve_command(host: str, port: int) -> None:
    """Migrate, then run web, worker and scheduler."""
    _refuse_demo_state()
    with supervised() as supervisor, reserve(host, port) as address:
        with open_registry("always"):
            from registry.cli import background, serving

            background.check_broker()
            message = _prepare_web(address)
        serving.serve_all(supervisor, address, message)


@click.command("web")
@_host_option
@_port_option
@click.option("--workers", default=1, type=click.IntRange(1, 64), show_default=True, help="Web processes.")
def web_command(host: str, port: int, workers: int) -> None:
    """Run only the pages and the API."""
    _refuse_demo_state()
    with supervised() as supervisor, reserve(host, port) as address:
        with open_registry("never"):
            from registry.cli import serving

            message = _prepare_web(address)
        serving.serve_web(supervisor, address, message, workers=workers)


@click.command("worker")
@_heartbeat_option
def worker_command(heartbeat: Path | None) -> None:
    """Run only a worker, which checks servers and sends mail."""
    load_settings()
    from registry.cli import background, database

    background.require_redis("worker")
    with open_registry("never"):
        database.require_keys()
    _run_part("worker", background.start_worker, heartbeat)


@click.command("beat")
@_heartbeat_option
def beat_command(heartbeat: Path | None) -> None:
    """Run only the scheduler, which wakes the workers."""
    load_settings()
    from registry.cli import background

    background.require_redis("beat")
    _run_part("scheduler", background.start_scheduler, heartbeat)


@click.command("migrate")
def migrate_command() -> None:
    """Create or upgrade the database's tables."""
    with open_registry("always"):
        click.echo("The database is up to date.")


@click.command("demo")
@click.option("--port", default=8000, type=_PORT, show_default=True, help="0 picks one.")
def demo_command(port: int) -> None:
    """Try Pinledger on throwaway data, with sample servers."""
    from registry.cli.demo import run_demo

    with supervised() as supervisor, reserve("127.0.0.1", port) as address:
        run_demo(supervisor, address)


def _refuse_demo_state() -> None:
    if os.environ.get("PINLEDGER_DEMO_STATE"):
        raise BadInput("PINLEDGER_DEMO_STATE is only for `pinledger demo` to set. Unset it.")


def _prepare_web(address: Address) -> str:
    from registry.cli import database, serving

    database.require_keys()
    serving.adopt(address)
    return serving.greeting(address)


def _run_part(name: str, start: Callable[[Supervisor, Path | None], None], heartbeat: Path | None) -> None:
    from registry.cli.background import check_broker

    if heartbeat and not os.access(heartbeat.parent, os.W_OK):
        raise BadInput(f"--heartbeat: {heartbeat.parent} is not a folder that this user can write to.")
    check_broker()
    with supervised() as supervisor:
        supervisor.take_signals()
        start(supervisor, heartbeat)
        click.echo(f"The {name} is running.")
        supervisor.wait()
        supervisor.finish()

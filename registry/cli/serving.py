"""Running the web process, alone or with the worker and the scheduler. Import it after the settings load."""

import os
import threading
from collections.abc import Callable

import click
from django.conf import settings

from registry.cli import background, webserver
from registry.cli.address import Address
from registry.cli.supervision import Supervisor
from registry.lifecycle import invitations
from registry.models import Installation


def adopt(address: Address) -> None:
    """Without PINLEDGER_BASE_URL, links and the allowed host come from the bound address."""
    if not settings.PINLEDGER.base_url:
        os.environ["PINLEDGER_BOUND_HOST"] = address.local_host
        Installation.objects.update_or_create(pk=1, defaults={"bound_url": address.url})


def greeting(address: Address) -> str:
    base_url = settings.PINLEDGER.base_url
    lines = [f"Pinledger is running at {base_url or address.url}"]
    if base_url and base_url != address.url:
        lines[0] += f" (listening on {address.host}, port {address.port})"
    elif not base_url and address.is_wildcard:
        lines.append("To open it from another machine, set PINLEDGER_BASE_URL to the address used there.")
    if link := invitations.setup_link():
        lines.append(f"Create the first admin within a day, at {link}")
    return "\n".join(lines)


def serve_all(supervisor: Supervisor, address: Address, message: str) -> None:
    def start_background() -> None:
        background.start_worker(supervisor)
        background.start_scheduler(supervisor)

    serve_web(supervisor, address, message, alongside=start_background)


def serve_web(
    supervisor: Supervisor,
    address: Address,
    message: str,
    *,
    workers: int = 1,
    alongside: Callable[[], None] = lambda: None,
) -> None:
    def announce() -> None:
        while not supervisor.wait(0.05):
            if address.is_listening():
                click.echo(message)
                return

    def start() -> None:
        threading.Thread(target=announce, daemon=True).start()
        alongside()

    webserver.run(supervisor, address, workers, start)
    supervisor.finish()

"""`pinledger guard`."""

import asyncio
import gc
import getpass
import logging
import os
import re
import signal
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TextIO

import click
import platformdirs

from registry.cli import BadInput
from registry.cli.own_network import own_proxy, own_trust_store
from scanning.errors import ScanningError
from scanning.guard.settings import CALL_SECONDS, CALLS_PER_MINUTE, MAX_TEXT_BYTES, Inputs, Settings

_TOKEN = "PINLEDGER_TOKEN"
_ASSIGNMENT = re.compile(r"([^\s:=]+/[^\s:=]+):([^\s=]+)=(.+)")
_RECIPIENT = re.compile(r"([^\s:=]+/[^\s:=]+)=(\w+:\S+)")
_THUMBPRINT = re.compile(r"[A-Za-z0-9_-]{43}")
_REGISTRY_SECONDS = 15.0


def _inputs(
    secrets: Sequence[str], values: Sequence[str], recipients: Sequence[str], token: str
) -> dict[str, Inputs]:
    """No message quotes an option's value, in case a secret was typed in place of a variable's name."""
    inputs: defaultdict[str, Inputs] = defaultdict(Inputs)
    for text in secrets:
        server, name, variable = _assignment(text, "--secret", "VARIABLE")
        if not (value := os.environ.get(variable, "").strip()):
            raise BadInput(
                f"--secret {server}:{name} must end in the name of an environment variable that is set."
            )
        inputs[server].secrets[name] = value
    for text in values:
        server, name, value = _assignment(text, "--set", "VALUE")
        inputs[server].plain[name] = value
    for server, recipient in map(_recipient, recipients):
        inputs[server] = replace(inputs[server], recipient=recipient)
    if any(token in value for each in inputs.values() for value in each.values.values()):
        raise BadInput(f"The registry's token, in {_TOKEN}, can't be given to a server.")
    return dict(inputs)


def _assignment(text: str, option: str, last: str) -> tuple[str, ...]:
    if match := _ASSIGNMENT.fullmatch(text.strip()):
        return match.groups()
    raise BadInput(f"Write {option} as SERVER:NAME={last}, with a full name such as com.example/tracker.")


def _recipient(text: str) -> tuple[str, str]:
    from scanning.guard.targets import origin_of

    with suppress(ScanningError):
        if match := _RECIPIENT.fullmatch(text.strip()):
            return match[1], origin_of(match[2]) if "://" in match[2] else match[2]
    raise BadInput("Write --send-to as SERVER=https://HOST, or for a package as SERVER=npm:NAME.")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())


@click.command("guard")
@click.option("--registry", required=True, metavar="URL", help="The registry's address.")
@click.option("--profile", help="Serve this profile, and refuse any other.")
@click.option("--key", metavar="THUMBPRINT", help="The registry's key. Default: the first one seen.")
@click.option(
    "--secret",
    "secrets",
    multiple=True,
    metavar="SERVER:NAME=VARIABLE",
    help="Give one server a header, placeholder or variable, from this environment variable.",
)
@click.option(
    "--set", "values", multiple=True, metavar="SERVER:NAME=VALUE", help="The same, for what is no secret."
)
@click.option(
    "--send-to",
    "recipients",
    multiple=True,
    metavar="SERVER=ORIGIN",
    help="The origin or package that a server's secrets are for. Default: the first that they went to.",
)
@click.option(
    "--log", type=click.File("a", lazy=False), help="Append a line for each call. Default: standard error."
)
@click.option(
    "--rate-limit",
    type=click.IntRange(1),
    default=CALLS_PER_MINUTE,
    show_default=True,
    help="Calls a minute, for each server.",
)
@click.option(
    "--max-result",
    type=click.IntRange(1),
    default=MAX_TEXT_BYTES,
    show_default=True,
    help="Bytes of text in a result.",
)
@click.option(
    "--timeout",
    type=click.IntRange(1),
    default=int(CALL_SECONDS),
    show_default=True,
    help="Seconds for a call.",
)
def guard_command(
    registry: str,
    profile: str | None,
    key: str | None,
    secrets: tuple[str, ...],
    values: tuple[str, ...],
    recipients: tuple[str, ...],
    log: TextIO | None,
    rate_limit: int,
    max_result: int,
    timeout: int,
) -> None:
    """Serve the approved tools to an MCP client on stdio. The token is read from PINLEDGER_TOKEN."""
    if not (token := os.environ.get(_TOKEN, "").strip()):
        raise BadInput(f"Set {_TOKEN} to a token from the registry's Gateways page, or to your own.")
    if key is not None and not _THUMBPRINT.fullmatch(key := key.strip()):
        raise BadInput("--key takes the thumbprint that the Gateways page shows, which has 43 characters.")
    if log and log.name == "<stdout>":
        raise BadInput("--log needs a file, since standard output carries the protocol.")
    settings = Settings(
        user=_user(),
        token=token,
        state_folder=platformdirs.user_state_path("pinledger-guard"),
        cache_folder=platformdirs.user_cache_path("pinledger-guard"),
        inputs=_inputs(secrets, values, recipients, token),
        environment=os.environ,
        ssl_context=own_trust_store(),
        proxy=own_proxy(),
        calls_per_minute=rate_limit,
        max_text_bytes=max_result,
        call_seconds=timeout,
    )
    logging.basicConfig(format="pinledger guard: %(message)s")
    _run(registry, profile or None, key, settings, log)


def _run(registry: str, profile: str | None, key: str | None, settings: Settings, log: TextIO | None) -> None:
    gc.disable()  # the SDK's import makes a great many objects, all of which stay
    from scanning.client import CatalogClient
    from scanning.guard.server import serve_stdio

    gc.freeze()
    gc.enable()
    try:
        client = CatalogClient(
            registry,
            settings.token,
            profile=profile,
            key=key,
            folder=settings.state_folder,
            timeout=_REGISTRY_SECONDS,
            ssl_context=settings.ssl_context,
            proxy=settings.proxy,
        )
    except ScanningError as error:
        raise BadInput(str(error)) from None

    async def serve() -> None:
        task = asyncio.current_task()
        assert task
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        async with client:
            await serve_stdio(client, settings, lambda line: click.echo(line, log, err=True))

    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(serve())
    except ScanningError as error:
        raise click.ClickException(str(error)) from None

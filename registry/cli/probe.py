"""`pinledger probe`, and the reading of a live server for any command that needs one."""

import asyncio
import json
import os
import shutil
import signal
import ssl
from collections.abc import Sequence

import click

from registry.cli import BadInput
from scanning.errors import ScanningError
from scanning.limits import CHECK_TIMEOUT_SECONDS
from scanning.outbound import OutboundPolicy, Url, check_header
from scanning.probe.records import Command, ProbeResult, Remote

_HAS_SEPARATOR = "pinledger.has_separator"
_MAX_TIMEOUT_SECONDS = 3600


class TargetCommand(click.Command):
    """Notes whether `--` was typed, which click drops, so that a mistyped URL is never run as a program."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_HAS_SEPARATOR] = "--" in args
        return super().parse_args(ctx, args)


def parse_target(words: Sequence[str], headers: Sequence[str] = ()) -> Remote | Command:
    """The URL, or the command after `--`, that a `TargetCommand` was given. Raises BadInput."""
    if words and click.get_current_context().meta.get(_HAS_SEPARATOR) and "://" not in words[0]:
        if headers:
            raise BadInput("--header is for a URL. Give a command its secrets in the environment.")
        if shutil.which(words[0]) is None:
            raise BadInput(f"The program {words[0]!a} was not found. Check its name, and PATH.")
        return Command(tuple(words))
    if len(words) != 1:
        raise BadInput("Give one URL, or a command after --.")
    url = words[0].strip()
    try:
        Url.parse(url)
        return Remote(url, dict(map(_parse_header, headers)))
    except ScanningError as error:
        hint = "" if "://" in url else " To run a command, put -- before it."
        raise BadInput(f"{error}{hint}") from None


def _parse_header(line: str) -> tuple[str, str]:
    name, colon, value = line.partition(":")
    if not colon:
        raise BadInput("Write each header as 'Name: value'.")
    check_header(name.strip(), value)
    return name.strip(), value.strip()


def _own_trust_store() -> ssl.SSLContext | None:
    path = os.environ.get("SSL_CERT_FILE")
    try:
        return ssl.create_default_context(cafile=path) if path else None
    except OSError:
        raise BadInput("SSL_CERT_FILE must name a readable file of PEM certificates.") from None


def read_target(target: Remote | Command, timeout: float = CHECK_TIMEOUT_SECONDS) -> ProbeResult:
    """Read the server as this user: private addresses are allowed, and a command gets no sandbox."""
    from scanning.probe.prober import Prober  # slow to import, and `--help` loads every command

    trust = _own_trust_store()

    async def read() -> ProbeResult:
        task = asyncio.current_task()
        assert task
        for number in (signal.SIGTERM, signal.SIGHUP):  # unwind as Ctrl-C does, so that no child is left
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        async with Prober(OutboundPolicy.unrestricted(), timeout=timeout, ssl_context=trust) as prober:
            return await (
                prober.probe(target) if isinstance(target, Remote) else prober.probe_command(target)
            )

    try:
        return asyncio.run(read())
    except asyncio.CancelledError:
        raise click.Abort from None


@click.command("probe", cls=TargetCommand)
@click.argument("words", nargs=-1, metavar="URL | -- COMMAND...")
@click.option("--header", "-H", "headers", multiple=True, metavar="'NAME: VALUE'", help="Send this header.")
@click.option(
    "--timeout", default=CHECK_TIMEOUT_SECONDS, show_default=True, help="Seconds for the whole read."
)
@click.option("--format", type=click.Choice(["json"]), expose_value=False, help="The output is always JSON.")
def probe_command(words: tuple[str, ...], headers: tuple[str, ...], timeout: float) -> None:
    """Print what an MCP server tells a model, with its digest."""
    if not 0 < timeout <= _MAX_TIMEOUT_SECONDS:
        raise BadInput(f"--timeout must be more than 0 and at most {_MAX_TIMEOUT_SECONDS} seconds.")
    result = read_target(parse_target(words, headers), timeout)
    if result.failure:
        raise click.ClickException(result.failure.detail)
    assert result.descriptor and result.dialect
    document = {
        "digest": result.descriptor.digest,
        "protocolVersion": result.dialect.protocol_version,
        "transport": result.dialect.transport,
        **result.descriptor.to_json(),
        **result.context,
    }
    click.echo(json.dumps(document, indent=2))

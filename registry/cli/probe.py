"""`pinledger probe`, and the reading of a live server for any command that needs one."""

import asyncio
import json
import os
import shutil
import signal
from collections.abc import Sequence

import click

from registry.cli import BadInput
from registry.cli.own_network import own_policy, own_trust_store
from registry.cli.remote import Registry, registry_option, version_path
from scanning.errors import ScanningError
from scanning.jsonvalue import JsonObject
from scanning.limits import CHECK_TIMEOUT_SECONDS
from scanning.outbound import Url, check_header
from scanning.probe.records import Command, ProbeResult, Remote
from scanning.secrets import Secrets, is_secret_name
from scanning.text import visible

HAS_SEPARATOR = "pinledger.has_separator"
_NOT_SECRET = ("PWD",)
_MAX_TIMEOUT_SECONDS = 3600

header_option = click.option(
    "--header", "-H", "headers", multiple=True, metavar="'NAME: VALUE'", help="Send this header."
)


class TargetCommand(click.Command):
    """Notes whether `--` was typed, which click drops, so that a mistyped URL is never run as a program."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[HAS_SEPARATOR] = "--" in args
        return super().parse_args(ctx, args)


def parse_target(words: Sequence[str], headers: Sequence[str] = ()) -> Remote | Command:
    """The URL, or the command after `--`, that a `TargetCommand` was given. Raises BadInput."""
    if words and click.get_current_context().meta.get(HAS_SEPARATOR) and "://" not in words[0]:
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


def read_target(target: Remote | Command, timeout: float = CHECK_TIMEOUT_SECONDS) -> ProbeResult:
    """Read the server as this user: private addresses are allowed, and a command gets no sandbox."""
    from scanning.probe.prober import Prober  # slow to import, and `--help` loads every command

    trust, policy = own_trust_store(), own_policy()

    async def read() -> ProbeResult:
        task = asyncio.current_task()
        assert task
        for number in (signal.SIGTERM, signal.SIGHUP):  # unwind as Ctrl-C does, so that no child is left
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        async with Prober(policy, timeout=timeout, ssl_context=trust) as prober:
            return await (
                prober.probe(target) if isinstance(target, Remote) else prober.probe_command(target)
            )

    try:
        return asyncio.run(read())
    except asyncio.CancelledError:
        raise click.Abort from None


@click.command("probe", cls=TargetCommand)
@click.argument("words", nargs=-1, metavar="URL | -- COMMAND...")
@header_option
@click.option(
    "--timeout", default=CHECK_TIMEOUT_SECONDS, show_default=True, help="Seconds for the whole read."
)
@click.option("--format", type=click.Choice(["json"]), expose_value=False, help="The output is always JSON.")
@click.option(
    "--submit", nargs=2, metavar="NAME VERSION", help="Also upload the descriptor for this version."
)
@registry_option
@click.option("--team", help="The owner of a new server.")
@click.option("--url", help="The URL of a new version, if it isn't the one that is read.")
def probe_command(
    words: tuple[str, ...],
    headers: tuple[str, ...],
    timeout: float,
    submit: tuple[str, str] | None,
    registry: str | None,
    team: str | None,
    url: str | None,
) -> None:
    """Print what an MCP server tells a model, with its digest."""
    if not submit and (registry or team or url):
        raise BadInput("--registry, --team and --url go with --submit NAME VERSION.")
    if not 0 < timeout <= _MAX_TIMEOUT_SECONDS:
        raise BadInput(f"--timeout must be more than 0 and at most {_MAX_TIMEOUT_SECONDS} seconds.")
    target = parse_target(words, headers)
    remote = Registry(registry, own_trust_store()) if submit else None
    result = read_target(target, timeout)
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
    if remote and submit:
        _refuse_echo(target, document)
        path, body = version_path(*submit), {"descriptor": document}
        if remote.find(path):
            version = remote.call(f"{path}/descriptor", body)
        else:
            naming = {"name": submit[0], "version": submit[1], "team": team}
            version = remote.call(
                "/servers", {**naming, **_endpoint(target, url, result.dialect.transport), **body}
            )
        outcome = visible("Uploaded. {name} {version} is {state}.".format_map(version))
        if version["state"] == "suspended":
            raise click.ClickException(outcome)
        click.echo(outcome, err=True)


def _refuse_echo(target: Remote | Command, document: JsonObject) -> None:
    """The registry doesn't know this user's secrets, so it could not mask them."""
    from scanning.remote import BadRemoteError, split_remote

    if isinstance(target, Remote):
        headers = [{"name": name, "value": value} for name, value in target.headers.items()]
        try:
            secrets = split_remote({"url": target.url, "headers": headers})[1]
        except BadRemoteError as error:
            raise BadInput(str(error)) from None
    else:
        named = (
            pair for pair in os.environ.items() if is_secret_name(pair[0]) and pair[0] not in _NOT_SECRET
        )
        secrets = Secrets(variables=dict(named))
    if secrets.mask(document) != document:
        raise click.ClickException("The descriptor echoes one of your secrets, so it was not uploaded.")


def _endpoint(target: Remote | Command, url: str | None, transport: str) -> JsonObject:
    """What a new version pins, without this user's secrets."""
    from scanning.importers.launchers import launched
    from scanning.importers.redaction import client_remote

    try:
        if isinstance(target, Remote):
            return {"remotes": [client_remote(url or target.url, transport, target.headers, {})]}
        if url:
            return {"remotes": [client_remote(url, None, {}, {})]}
        entry = launched("", target.argv[0], target.argv[1:], {})
    except ScanningError as error:
        raise BadInput(str(error)) from None
    if entry.command:
        raise BadInput("A local program can't be pinned. Give a new version's --url, or run it as a package.")
    return {"remotes": [entry.remote]} if entry.remote else {"packages": [entry.package]}

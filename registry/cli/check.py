"""`check`: stop a release whose descriptor is not the approved one."""

import json

import click

from registry.cli import BadInput
from registry.cli.files import read_files
from registry.cli.own_network import own_trust_store
from registry.cli.probe import TargetCommand, header_option, parse_target, read_target
from registry.cli.remote import Registry, registry_option, version_path
from registry.cli.table import format_option
from scanning.descriptor import Descriptor
from scanning.text import visible

_RELEASABLE = ("approved", "staged")


@click.command("check", cls=TargetCommand)
@click.argument("name")
@click.argument("version")
@click.argument("words", nargs=-1, metavar="[URL | -- COMMAND...]")
@registry_option
@click.option("--file", help="Compare this saved descriptor, rather than a running server.")
@header_option
@format_option
def check_command(
    name: str,
    version: str,
    words: tuple[str, ...],
    registry: str | None,
    file: str | None,
    headers: tuple[str, ...],
    output_format: str,
) -> None:
    """Exit 1 unless a server's descriptor is the one approved for NAME at VERSION.

    It changes nothing in the registry.
    """
    from scanning.diff import diff

    remote = Registry(registry, own_trust_store())
    built = _descriptor(words, file, headers)
    entry = remote.find(version_path(name, version)) or {}
    state, approved = entry.get("state"), entry.get("approvedDigest")
    changes = []
    if approved and approved != built.digest:
        changes = diff(Descriptor.from_json(remote.call(f"/descriptors/{approved}")), built)
    passed = state in _RELEASABLE and approved == built.digest

    if output_format == "json":
        result = {"passed": passed, "state": state, "approvedDigest": approved, "digest": built.digest}
        click.echo(json.dumps({**result, "changes": [change.to_json() for change in changes]}))
    else:
        if passed:
            verdict = f"matches its approved descriptor, {approved}."
        elif state in _RELEASABLE:
            verdict = "differs from its approved descriptor. Submit this as a new version."
        elif state:
            verdict = f"is {state}, so it has no approval to release under."
        else:
            verdict = "is not registered. Submit it with: pinledger probe --submit"
        click.echo(visible(f"{name} {version} {verdict}"))
        for change in changes:
            click.echo(visible(f"  {change.change:8}{change.kind} {(change.name or '')[:200]}".rstrip()))
    if not passed:
        raise SystemExit(1)


def _descriptor(words: tuple[str, ...], file: str | None, headers: tuple[str, ...]) -> Descriptor:
    if bool(words) == bool(file):
        raise BadInput("Give one of these: a URL, a command after --, or --file.")
    if file:
        saved = list(read_files([file]))
        if len(saved) != 1:
            raise BadInput("--file must hold one descriptor.")
        return saved[0].descriptor
    result = read_target(parse_target(words, headers))
    if result.failure:
        raise click.ClickException(result.failure.detail)
    assert result.descriptor
    return result.descriptor

"""`hash` and `lint`: commands that read descriptors, and need no registry."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, cast
from urllib.parse import quote, urlsplit

import click

from registry.cli import BadInput
from registry.cli.probe import HAS_SEPARATOR, TargetCommand, parse_target, read_target
from scanning.errors import ScanningError
from scanning.files import SavedDescriptor, read_descriptors
from scanning.jsonvalue import JsonObject
from scanning.text import visible

if TYPE_CHECKING:
    from scanning.lint import FindingGroup

_COLOURS = {"block": "red", "warn": "yellow", "info": "blue"}
_EXCERPT_CHARACTERS = 600


class _Source(NamedTuple):
    name: str
    document: JsonObject
    uri: str
    line: int = 1


@click.command("hash")
@click.argument("file")
def hash_command(file: str) -> None:
    """Print the digest of a descriptor.

    FILE holds a descriptor, the output of `pinledger probe`, a tools/list reply or an array of tools, or
    one of those on each line. Use - for standard input.
    """
    for digest in [saved.descriptor.digest for saved in read_files([file])]:
        click.echo(digest)


@click.command("lint", cls=TargetCommand)
@click.argument("words", nargs=-1, required=True, metavar="FILE... | URL | -- COMMAND...")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "sarif"]),
    default="text",
    show_default=True,
    help='json prints one {"findings": [...]} line for each descriptor.',
)
@click.option("--header", "-H", "headers", multiple=True, metavar="'NAME: VALUE'", help="Send this to a URL.")
def lint_command(words: tuple[str, ...], output_format: str, headers: tuple[str, ...]) -> None:
    """Look for poisoned or malformed text in descriptors.

    Each FILE holds a descriptor, the output of `pinledger probe`, a tools/list reply or an array of tools,
    or one of those on each line. Use - for standard input. A URL or a command is read as `probe` reads it.
    Exits 1 if a finding blocks, and 2 on bad input or if the server can't be read.
    """
    from scanning.lint import LEVELS, group_findings, lint  # `hash` needn't load the rules
    from scanning.lint.sarif import Located, to_sarif

    levels: Counter[str] = Counter()
    located: list[Located] = []
    descriptors = 0
    for source in _sources(words, headers):
        findings = lint(source.document)
        descriptors += 1
        levels.update(finding.level for finding in findings)
        if output_format == "json":
            click.echo(json.dumps({"findings": [finding.to_json() for finding in findings]}))
        elif output_format == "sarif":
            located += (Located(finding, source.uri, source.line) for finding in findings)
        else:
            for group in group_findings(findings):
                click.echo(_describe(source.name, group))
    if output_format == "sarif":
        click.echo(json.dumps(to_sarif(located), indent=2))
    elif output_format == "text":
        tally = ", ".join(f"{levels[level]:,} {level}" for level in LEVELS) if levels else "No findings"
        click.echo(f"{tally} in {descriptors:,} descriptor{'' if descriptors == 1 else 's'}.")
    if levels["block"]:
        raise SystemExit(1)


def _sources(words: tuple[str, ...], headers: tuple[str, ...]) -> Iterator[_Source]:
    if click.get_current_context().meta.get(HAS_SEPARATOR) or any("://" in word for word in words):
        yield _read_server(words, headers)
        return
    if headers:
        raise BadInput("--header is for a URL.")
    for path in words:
        for saved in read_files([path], allow_partial=True):
            line = re.search(r", line (\d+)$", saved.source)
            yield _Source(saved.source, saved.document, quote(os.fsencode(path)), int(line[1]) if line else 1)


def _read_server(words: tuple[str, ...], headers: tuple[str, ...]) -> _Source:
    result = read_target(parse_target(words, headers))
    if result.failure:
        raise BadInput(result.failure.detail)
    assert result.descriptor
    # Only the host or the program is named, as a path, query or argument may hold a secret.
    name = (urlsplit(words[0].strip()).hostname if "://" in words[0] else None) or words[0]
    return _Source(visible(name), result.descriptor.to_json() | result.context, quote(os.fsencode(name)))


def read_files(paths: Iterable[str], *, allow_partial: bool = False) -> Iterator[SavedDescriptor]:
    for path in paths:
        name = "standard input" if path == "-" else visible(path)
        try:
            with click.open_file(path, "rb") as file:
                yield from read_descriptors(cast(BinaryIO, file), name, allow_partial=allow_partial)
        except OSError as error:
            raise BadInput(f"{name}: {error.strerror}") from None
        except ScanningError as error:
            raise BadInput(str(error)) from None


def _describe(source: str, group: "FindingGroup") -> str:
    finding = group.first
    level = click.style(finding.level, fg=_COLOURS[finding.level], bold=True)
    more = f" and {len(group.findings) - 1:,} more" if len(group.findings) > 1 else ""
    details = {
        "tools" if len(group.tools) > 1 else "tool": ", ".join(group.tools),
        "key" if finding.in_key else "at": finding.path + more,
        "text": finding.match,
        "hidden": finding.decoded,
    }
    lines = (f"  {label + ':':8}{_excerpt(text)}\n" for label, text in details.items() if text)
    return f"{source}: {level} {finding.rule}\n{''.join(lines)}  {finding.message}\n"


def _excerpt(text: str) -> str:
    shown = visible(text)
    return shown if len(shown) <= _EXCERPT_CHARACTERS else f"{shown[:_EXCERPT_CHARACTERS]}... (cut short)"

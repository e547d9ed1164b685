"""`hash` and `lint`: commands that read descriptors from files, and need no registry."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, BinaryIO, cast

import click

from registry.cli import BadInput
from scanning.errors import ScanningError
from scanning.files import SavedDescriptor, read_descriptors
from scanning.text import spelled_by, visible

if TYPE_CHECKING:
    from scanning.lint import Finding

_COLOURS = {"block": "red", "warn": "yellow", "info": "blue"}
_EXCERPT_CHARACTERS = 600


@click.command("hash")
@click.argument("file")
def hash_command(file: str) -> None:
    """Print the digest of a descriptor.

    FILE holds a descriptor, the output of `pinledger probe`, a tools/list reply or an array of tools, or
    one of those on each line. Use - for standard input.
    """
    for digest in [saved.descriptor.digest for saved in _read([file])]:
        click.echo(digest)


@click.command("lint")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help='json prints one {"findings": [...]} line for each descriptor.',
)
def lint_command(files: tuple[str, ...], output_format: str) -> None:
    """Look for poisoned or malformed text in descriptors.

    Each FILE holds a descriptor, the output of `pinledger probe`, a tools/list reply or an array of tools,
    or one of those on each line. Use - for standard input. Exits 1 if a finding blocks, and 2 on bad input.
    """
    from scanning.lint import LEVELS, lint  # `hash` needn't compile the rules

    levels: Counter[str] = Counter()
    descriptors = 0
    for saved in _read(files, allow_partial=True):
        findings = lint(saved.document)
        descriptors += 1
        levels.update(finding.level for finding in findings)
        if output_format == "json":
            click.echo(json.dumps({"findings": [finding.to_json() for finding in findings]}))
        else:
            for finding in findings:
                click.echo(_describe(saved.source, finding))
    if output_format == "text":
        tally = ", ".join(f"{levels[level]:,} {level}" for level in LEVELS) if levels else "No findings"
        click.echo(f"{tally} in {descriptors:,} descriptor{'' if descriptors == 1 else 's'}.")
    if levels["block"]:
        raise SystemExit(1)


def _read(paths: Iterable[str], *, allow_partial: bool = False) -> Iterator[SavedDescriptor]:
    for path in paths:
        name = "standard input" if path == "-" else visible(path)
        try:
            with click.open_file(path, "rb") as file:
                yield from read_descriptors(cast(BinaryIO, file), name, allow_partial=allow_partial)
        except OSError as error:
            raise BadInput(f"{name}: {error.strerror}") from None
        except ScanningError as error:
            raise BadInput(str(error)) from None


def _describe(source: str, finding: "Finding") -> str:
    level = click.style(finding.level, fg=_COLOURS[finding.level], bold=True)
    details = {
        "tool": finding.tool,
        "key" if finding.in_key else "at": finding.path,
        "text": finding.match,
        "hidden": spelled_by(finding.match) if finding.rule == "invisible-text" else None,
    }
    lines = (f"  {label + ':':8}{_excerpt(text)}\n" for label, text in details.items() if text)
    return f"{source}: {level} {finding.rule}\n{''.join(lines)}  {finding.message}\n"


def _excerpt(text: str) -> str:
    shown = visible(text)
    return shown if len(shown) <= _EXCERPT_CHARACTERS else f"{shown[:_EXCERPT_CHARACTERS]}... (cut short)"

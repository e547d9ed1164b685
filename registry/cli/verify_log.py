"""`verify-log`: has the audit log been tampered with?"""

import json
from typing import BinaryIO

import click

from registry.cli import BadInput
from registry.cli.startup import open_registry
from registry.errors import Invalid
from scanning.errors import ScanningError
from scanning.files import as_utf8
from scanning.limits import MIB
from scanning.text import visible

_LARGEST_CATALOG = 256 * MIB


@click.command("verify-log")
@click.option(
    "--catalog",
    "catalogs",
    type=click.File("rb"),
    multiple=True,
    metavar="FILE",
    help="A signed catalog that was saved earlier. Give several to narrow down a rewrite.",
)
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text")
def verify_log_command(catalogs: tuple[BinaryIO, ...], output_format: str) -> None:
    """Check that no audit event was edited, removed or reordered.

    Exits 1 and names the first bad event if one was, and 2 on bad input.
    """
    with open_registry():
        from registry.lifecycle import audit_chain

        signed = []
        for file in catalogs:
            try:
                signed.append(audit_chain.signed_head(_read(file)))
            except (Invalid, ScanningError) as error:
                raise BadInput(visible(f"{file.name}: {error}")) from None
        verdict: dict[str, object]
        try:
            head = audit_chain.verify(signed)
        except audit_chain.BrokenChain as broken:
            verdict = {"intact": False, "firstBadEvent": broken.event_id, "message": str(broken)}
        else:
            vouched = max((each.events for each in signed), default=0)
            message = f"The log is intact, through event {head.events}. " + (
                f"A signed catalog vouches for it through event {vouched}."
                if vouched
                else "To rule out a rewrite of the whole chain, give --catalog."
            )
            verdict = {"intact": True, **vars(head), "vouchedThrough": vouched, "message": message}
    click.echo(json.dumps(verdict) if output_format == "json" else verdict["message"])
    if not verdict["intact"]:
        raise SystemExit(1)


def _read(file: BinaryIO) -> bytes:
    data = file.read(_LARGEST_CATALOG + 1)
    if len(data) > _LARGEST_CATALOG:
        raise Invalid(f"It is larger than the limit of {_LARGEST_CATALOG // MIB} MiB.")
    data = as_utf8(data).strip()
    if not data:
        raise Invalid("It is empty.")
    if data.startswith(b"{"):
        raise Invalid("It is JSON, with no signature. Pull the catalog with Accept: application/jose.")
    return data

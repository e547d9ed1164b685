"""`doctor`: runs the diagnoses side by side, each against a deadline, and prints what they found."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import click

from registry.cli import BadInput
from registry.cli.startup import load_settings, one_line
from registry.cli.table import format_option
from scanning.outbound import BadUrlError, Url

if TYPE_CHECKING:
    from registry.cli.diagnoses import Finding

_THREAD_NAME = "diagnosis"
_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "skipped": None}


@click.command("doctor")
@click.option("--url", help="Try connecting to this URL's host, in place of registered servers.")
@click.option("--mail-to", metavar="ADDRESS", help="Send a test message to this address.")
@click.option(
    "--timeout",
    default=15,
    type=click.IntRange(1, 600),
    show_default=True,
    help="Seconds to wait for each part.",
)
@format_option
def doctor_command(url: str | None, mail_to: str | None, timeout: int, output_format: str) -> None:
    """Test what the registry depends on, and say what to fix."""
    try:
        origin = None if url is None else Url.parse(url).origin
    except BadUrlError as error:
        raise BadInput(f"--url: {error}") from None
    load_settings()
    from registry.cli import database, diagnoses

    if mail_to is not None:
        diagnoses.require_mail_address(mail_to)
    found = _run(
        timeout,
        {
            "settings": diagnoses.check_settings,
            "database": diagnoses.check_database,
            "broker": diagnoses.check_broker,
            "mail": partial(diagnoses.check_mail, mail_to),
        },
    )
    has_database = found["database"].status != "failed"
    from_database = {
        "keys": diagnoses.check_keys,
        "workers": diagnoses.check_workers,
        "catalog": diagnoses.check_catalog,
        "outbox": diagnoses.check_outbox,
    }
    found |= _run(
        timeout,
        {
            **(from_database if has_database else dict.fromkeys(from_database, diagnoses.needs_database)),
            "sandbox": partial(diagnoses.check_sandbox, has_database),
            "outbound": partial(diagnoses.check_outbound, origin, has_database, timeout * 2 / 3),
        },
    )
    exit_code = int(any(finding.status == "failed" for finding in found.values()))
    _print(found, output_format, is_well=not exit_code)
    if any(thread.name == _THREAD_NAME for thread in threading.enumerate()):
        os._exit(exit_code)  # tidying up would wait for whatever is stuck
    database.disconnect()
    sys.exit(exit_code)


def _run(seconds: int, checks: Mapping[str, Callable[[], "Finding"]]) -> dict[str, "Finding"]:
    from django.db import connection

    from registry.cli.diagnoses import Finding, unanswered

    found = {name: unanswered(name, seconds) for name in checks}

    def run(name: str) -> None:
        try:
            found[name] = checks[name]()
        except BadInput as refusal:
            found[name] = Finding("failed", refusal.message)
        except Exception as error:  # one broken part must not hide the others
            found[name] = Finding("failed", f"It can't be tested: {type(error).__name__}: {one_line(error)}.")
        finally:
            connection.close()

    threads = [threading.Thread(target=run, args=[name], name=_THREAD_NAME, daemon=True) for name in checks]
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return dict(found)


def _print(found: Mapping[str, "Finding"], output_format: str, *, is_well: bool) -> None:
    from django.conf import settings

    from registry.logs import Scrubber

    clean = Scrubber(settings.PINLEDGER.secret_values).clean
    rows = [
        {"name": name, "status": finding.status, "detail": clean(finding.detail), "fix": finding.fix}
        for name, finding in found.items()
    ]
    if output_format == "json":
        click.echo(json.dumps({"ok": is_well, "checks": rows}))
        return
    for name, finding in found.items():
        status = click.style(finding.status.ljust(7), fg=_COLOURS[finding.status])
        text = "\n".join(filter(None, [clean(finding.detail), finding.fix and f"Fix: {finding.fix}"]))
        margin = "\n" + " " * 19
        click.echo(f"{status}  {name:8}  {margin.join(text.splitlines())}")

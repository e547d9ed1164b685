"""The long fault test: python -m tests.faults --seed 1 --count 120"""

import os
import statistics
import tempfile
from contextlib import redirect_stdout

import click
import django

from tests.faults.injection import FAULTS


@click.command()
@click.option(
    "--seed", default=1, show_default=True, help="Chooses the faults, their order and their lengths."
)
@click.option(
    "--count", default=120, type=click.IntRange(0), show_default=True, help="Faults in each deployment."
)
@click.option("--deployment", type=click.Choice(list(FAULTS)), help="Only this one.")
def main(seed, count, deployment):
    """Inject faults into real processes while servers drift. Exits 1 if anything was lost."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()  # the tests' helpers import models
    from tests.faults.trial import run_trials

    with tempfile.NamedTemporaryFile("w", prefix="pinledger-faults-", suffix=".log", delete=False) as log:
        click.echo(f"The processes' logs will be in {log.name}")
        with redirect_stdout(log):
            results = run_trials([deployment] if deployment else FAULTS, seed, count)
    for result in results:
        show(result)
    raise SystemExit(any(any(result.breaches.values()) for result in results))


def show(result):
    click.echo(f"\n{result.kind}: {result.injected.total()} faults")
    click.echo(f"  {'':32}injected  unfelt  seconds to recover: median, longest")
    for name, seconds in result.recoveries.items():
        times = f"{statistics.median(seconds):.1f}, {max(seconds):.1f}"
        click.echo(f"  {name:32}{result.injected[name]:8}{result.unfelt[name]:8}  {times}")
    for name in result.skipped:
        click.echo(f"  {name:32}skipped: no tmpfs can be mounted")
    for name, figure in result.figures.items():
        click.echo(f"  {name}: {figure}")
    for name, breaches in result.breaches.items():
        click.echo(f"  {'BROKEN' if breaches else 'held'}: {name}")
        for breach in breaches:
            click.echo(f"    {breach}")


main()

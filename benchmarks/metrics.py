"""The CPU time and queries of a scrape, beside the overview page's, as the registry grows. On SQLite."""

import statistics
import time
from collections.abc import Callable
from datetime import timedelta

import click

from benchmarks.harness import empty_registry

_CHANGES_EACH = 5
_GATEWAYS = 200


def grow(to: int) -> None:
    """Bare rows, which are all that a scrape reads: one in 20 waits, and one in 20 is suspended."""
    from django.utils import timezone

    from registry.models import Change, Server, Team, User, Version, Watch

    team, user, now = Team.objects.get(), User.objects.get(), timezone.now()
    numbers = range(Server.objects.count(), to)
    servers = Server.objects.bulk_create(Server(name=f"com.example/s{n}", team=team) for n in numbers)
    states = {1: "submitted", 2: "suspended"}
    versions = Version.objects.bulk_create(
        Version(
            server=each, label="1", endpoint={}, submitter=user, state=states.get(each.pk % 20, "approved")
        )
        for each in servers
    )
    Watch.objects.bulk_create(
        Watch(version=each, due_at=now + timedelta(seconds=each.pk % 300), outcome="matched")
        for each in versions
    )
    Change.objects.bulk_create(
        Change(serial=each.pk * _CHANGES_EACH + n, at=now, version=each, entry=b" " * 5_000)
        for each in versions
        for n in range(_CHANGES_EACH)
    )


def cost(work: Callable[[], object]) -> str:
    from django.db import connection

    queries, times = [], []
    with connection.execute_wrapper(lambda execute, *query: queries.append(1) or execute(*query)):
        work()
    for _ in range(9):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return f"{statistics.median(times) * 1000:.0f} ms, {len(queries)} queries"


@click.command()
def main() -> None:
    with empty_registry():
        from django.test import Client

        from registry.api.metrics import exposition
        from registry.lifecycle import accounts, tokens
        from registry.permissions import COMMAND_LINE

        browser = Client()
        browser.force_login(accounts.add_user(COMMAND_LINE, "ada", "ada@example.com", "admin", ["fleet"]))
        for number in range(_GATEWAYS):
            tokens.create_gateway_token(COMMAND_LINE, f"edge-{number}")
        for servers in (100, 1_000, 10_000):
            grow(servers)
            assert browser.get("/").status_code == 200
            click.echo(
                f"{servers:>6} servers: scrape {cost(exposition)}; overview {cost(lambda: browser.get('/'))}"
            )


if __name__ == "__main__":
    main()

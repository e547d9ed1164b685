"""The time of each page, and its number of queries, in a large registry."""

import statistics
import time
from datetime import timedelta
from importlib import import_module
from typing import Any

import click

from benchmarks.harness import VETTING, empty_registry, postgresql_option, update_statistics

_BATCH = 20_000
_TOO_SLOW_TO_REPEAT = 5_000  # ms
_LARGE = "com.example/large"


def tools_of(server: int, count: int, verb: str = "Fetch") -> list[dict[str, Any]]:
    parameters = {
        name: {"type": "string", "description": f"The {name} of the record, as the dashboard shows it."}
        for name in ("project", "key", "cursor")
    }
    return [
        {
            "name": f"get_record_{number}",
            "description": f"{verb} one record of kind {number} from system {server}, with its history.",
            "inputSchema": {"type": "object", "properties": parameters, "required": ["key"]},
            "annotations": {"readOnlyHint": True},
        }
        for number in range(count)
    ]


def fill(servers: int, events: int) -> None:
    """Through the lifecycle, from uploaded descriptors: one in 20 waits, and one in 20 has drifted."""
    from django.db import transaction
    from django.utils import timezone

    from registry.lifecycle import accounts, approval, profiles, submission, tokens, uploads
    from registry.models import Event, Ledger, Version
    from registry.permissions import COMMAND_LINE, Actor

    owner, admin = (
        Actor.of(accounts.add_user(COMMAND_LINE, name, f"{name}@example.com", role, teams))
        for name, role, teams in (("olive", "member", ["fleet"]), ("ada", "admin", []))
    )

    def add(name: str, number: int, tools: int, *, approve: bool, drift: bool) -> None:
        remote = {"type": "streamable-http", "url": f"http://127.0.0.1:9/{name}"}
        document = {"name": name, "version": "1", "description": "Records", "remotes": [remote]}
        document |= {"team": "fleet", "descriptor": {"tools": tools_of(number, tools)}}
        version = Version.objects.with_details().get(pk=submission.submit(owner, document).version.pk)
        if approve:
            approval.approve(admin, version, approval.Terms(version.observed_digest, "low", VETTING))
        if drift:
            uploads.upload_descriptor(owner, version, {"tools": tools_of(number, tools, "Read")})

    names = [f"com.example/s{number}" for number in range(servers)]
    with transaction.atomic():
        for number, name in enumerate(names):
            add(name, number, 20, approve=number % 20 != 1, drift=number % 20 == 2)
        add(_LARGE, 0, 500, approve=False, drift=False)
        add(f"{_LARGE}-drifted", 0, 500, approve=True, drift=True)
        profile = profiles.save_profile(admin, "support", dict.fromkeys(names[:100]))
        for number in range(20):
            tokens.create_gateway_token(admin, f"edge-{number}", profile if number % 2 else None)

    # Pages don't verify the chain, so these carry no hashes.
    start = timezone.now() - timedelta(seconds=events)
    for first in range(Ledger.get().event_count + 1, events + 1, _BATCH):
        Event.objects.bulk_create(
            Event(
                n,
                start + timedelta(seconds=n),
                "ada",
                "approved",
                names[n % servers],
                "1",
                {"riskTier": "low"},
            )
            for n in range(first, min(first + _BATCH, events + 1))
        )
    Ledger.objects.update(event_count=Event.objects.count())


def measure(username: str, path: str, rounds: int) -> tuple[float, float, int]:
    """The first and the median time in ms, and the number of queries."""
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from registry.models import User

    client, times = Client(), []
    client.force_login(User.objects.get(username=username))
    for _ in range(rounds + 1):
        with CaptureQueriesContext(connection) as queries:
            started = time.perf_counter()
            status = client.get(path).status_code
            times.append((time.perf_counter() - started) * 1000)
        assert status == 200, (path, status)
        if len(times) > 1 and times[-1] > _TOO_SLOW_TO_REPEAT:
            break
    return times[0], statistics.median(times[1:]), len(queries)


def report(rounds: int) -> None:
    import_module("registry.wsgi")  # as a web process starts
    paths = ["/tokens", "/", "/queue", "/servers", "/servers?q=system+77+history", "/servers?format=csv"]
    paths += [
        "/servers/com.example/s0",
        "/servers/com.example/s2/compare",
        "/servers/com.example/s2/versions/1",
    ]
    paths += ["/servers/com.example/s2/versions/1/status", "/servers?q=a+b+c+d+e+f+g+h+none"]
    paths += ["/audit?server=com.example/s7", "/audit?actor=olive&action=approved"]
    paths += ["/gateways", "/profiles", "/profiles/support", "/inbox", "/audit", "/history", "/approve"]
    paths += [f"/servers/{_LARGE}/versions/1", f"/servers/{_LARGE}-drifted/versions/1"]
    visits = [("ada", path) for path in paths] + [("olive", path) for path in ("/", "/mine", "/audit")]
    results = {visit: measure(*visit, rounds) for visit in visits}
    bare = results["ada", "/tokens"][1]
    for (username, path), (first, median, queries) in results.items():
        click.echo(
            f"{username:6}{path:48}{median:6.0f} ms {median / bare:5.1f} of /tokens"
            f"{queries:4} queries, first {first:.0f} ms"
        )


@click.command(help=__doc__)
@click.option("--servers", default=3_000, show_default=True, help="Of 20 tools each.")
@click.option("--events", default=1_000_000, show_default=True)
@click.option("--rounds", default=7, show_default=True)
@postgresql_option
def main(servers: int, events: int, rounds: int, postgresql: bool) -> None:
    with empty_registry(postgresql=postgresql):
        fill(servers, events)
        update_statistics()
        report(rounds)


if __name__ == "__main__":
    main()

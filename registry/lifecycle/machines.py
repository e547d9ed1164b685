"""What runs on developers' machines, as `pinledger audit --report` tells it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Max, Min, QuerySet
from django.utils import timezone

from registry.errors import Forbidden, Invalid
from registry.models import Ledger, MachineSighting, Server, Version
from registry.permissions import Actor
from scanning.importers import Entry
from scanning.importers.entries import UnusableError
from scanning.importers.identity import place
from scanning.importers.launchers import public_program, with_version
from scanning.importers.redaction import public_name, public_remote, public_title
from scanning.importers.shell import command_words
from scanning.jsonvalue import JsonObject
from scanning.text import visible

MAX_SERVERS = 1_000  # in one report
KEPT_FOR = timedelta(days=90)
_MACHINES_SHOWN = 20


@dataclass(frozen=True)
class LastSeen:
    machines: int
    latest: list[MachineSighting]


@dataclass(frozen=True)
class Unregistered:
    example: MachineSighting
    machines: int
    seen_at: datetime


def report(actor: Actor, machine: str, servers: Sequence[Mapping[str, str]]) -> int:
    """Replaces this person's last report from that machine. Servers are as `pinledger import` prints them."""
    if actor.user is None:
        raise Forbidden("A report needs a person's token.")
    if len(servers) > MAX_SERVERS:
        raise Invalid.about("servers", f"A report can list at most {MAX_SERVERS:,} servers.")
    machine, now = visible(machine.strip())[:255], timezone.now()
    sightings = {}
    for server in servers:
        try:
            entry, client = _entry(server), visible(server["client"])[:100]
        except UnusableError as error:
            raise Invalid.about("servers", str(error)) from None
        endpoint = entry.remote or entry.package
        sightings[client, entry.key] = MachineSighting(
            machine=machine,
            client=client,
            name=entry.name,
            endpoint_key=visible(place(endpoint) if endpoint else entry.key)[:600],
            endpoint={**entry.summary(), "text": entry.endpoint_text()},
            reporter=actor.user,
            seen_at=now,
        )
    with transaction.atomic():
        Ledger.lock()  # two reports at once would both stay
        MachineSighting.objects.filter(machine=machine, reporter=actor.user).delete()
        MachineSighting.objects.filter(seen_at__lt=now - KEPT_FOR).delete()
        MachineSighting.objects.bulk_create(sightings.values())
    return len(sightings)


def last_seen(actor: Actor, server: Server) -> LastSeen | None:
    """Where any of a server's endpoints is configured. None for all but reviewers and its owners."""
    if not (actor.is_reviewer or server.team_id in actor.team_ids):
        return None
    sightings = _recent().filter(endpoint_key__in=_keys(server.versions.all()))
    latest = sightings.select_related("reporter").order_by("-seen_at", "pk")[:_MACHINES_SHOWN]
    return LastSeen(sightings.values("machine").distinct().count(), list(latest))


def unregistered(actor: Actor) -> list[Unregistered]:
    """What runs with no entry in the registry, most widespread first. Members see their own reports."""
    sightings = _recent() if actor.is_reviewer else _recent().filter(reporter=actor.user)
    groups = sightings.values("endpoint_key").annotate(
        machines=Count("machine", distinct=True), latest=Max("seen_at"), example=Min("pk")
    )
    known = _keys(Version.objects.all())
    rows = [row for row in groups.order_by("-machines", "endpoint_key") if row["endpoint_key"] not in known]
    examples = MachineSighting.objects.select_related("reporter").in_bulk([row["example"] for row in rows])
    return [
        Unregistered(examples[row["example"]], row["machines"], row["latest"])
        for row in rows
        if row["example"] in examples
    ]


def registered_endpoints() -> list[JsonObject]:
    rows = Version.objects.order_by("pk").values_list("server__name", "label", "state", "endpoint")
    return [dict(zip(("name", "version", "state", "endpoint"), row, strict=True)) for row in rows]


def _recent() -> QuerySet[MachineSighting]:
    return MachineSighting.objects.filter(seen_at__gte=timezone.now() - KEPT_FOR)


def _keys(versions: QuerySet[Version]) -> set[str]:
    return {visible(place(endpoint))[:600] for endpoint in versions.values_list("endpoint", flat=True)}


def _entry(server: Mapping[str, str]) -> Entry:
    """Secrets are stripped again, since any program may send a report."""
    name = public_title(server["name"])
    if url := server.get("url"):
        return Entry(name, remote=public_remote(url, server.get("transport"), []))
    if server.get("package") and server.get("registry"):
        package = {"registryType": server["registry"], "identifier": public_name(server["package"])}
        return Entry(name, package=with_version(package, server.get("version") or ""))
    if words := command_words(server.get("command", ""), [], {}):
        return Entry(name, command=public_program(words[0]))
    raise UnusableError('Each server needs a "url", a "registry" and "package", or a "command".')

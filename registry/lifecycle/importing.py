"""Submitting what an import found. An import approves nothing, and repeating one changes nothing."""

import hashlib
import re
import time
from collections.abc import Container, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import TypedDict
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction

from registry import permissions
from registry.errors import Invalid, Refusal
from registry.lifecycle import accounts, submission
from registry.lifecycle.transition import transition
from registry.models import Ledger, Role, Server, Team, User, Version
from registry.models.ledger import durable_transaction
from registry.notifications.notices import notify
from registry.permissions import Actor
from scanning.errors import ScanningError
from scanning.importers import Entry, Found, Skipped, merge, read_file
from scanning.importers.documents import has_own_name, obstacle, server_json
from scanning.importers.identity import identities
from scanning.importers.upstream import read_upstream
from scanning.jsonvalue import JsonObject
from scanning.limits import MAX_UPLOAD_BYTES, MIB
from scanning.outbound import Url
from scanning.outbound.policy import OutboundPolicy
from scanning.serverjson import read_server_json

BATCH_SIZE = 100  # every other transition waits for a batch

_IMPORTER = "command line import"  # no person's name can hold a space
_LOOKUP_SECONDS = 1.0
_LOOKUPS_AT_ONCE = 64


class Item(TypedDict):
    """One submission to make. It holds no secret, so a page may carry it."""

    name: str  # as the file has it
    key: str
    endpoint: str
    needsCredential: bool
    hasNewTeam: bool
    document: JsonObject


@dataclass
class Plan:
    items: list[Item]
    skipped: list[Skipped]
    newest_version: int  # the versions up to this id were looked at


@dataclass
class Progress:
    newest_version: int
    submitted: list[Item] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def gather(files: Sequence[tuple[str, bytes]], upstream: str = "", search: str = "", name: str = "") -> Found:
    """Reads uploads and an upstream registry. One broken file refuses them all."""
    if not files and not upstream:
        raise Invalid("Give a file to import, or the address of an upstream registry.")
    if sum(len(data) for _, data in files) > MAX_UPLOAD_BYTES:
        raise Invalid(f"The files are larger than the limit of {MAX_UPLOAD_BYTES // MIB} MiB.")
    try:
        found = [read_file(data, file_name) for file_name, data in files]
        if upstream:
            found.append(read_upstream(settings.PINLEDGER.outbound, upstream, search=search, name=name))
        return merge(found)
    except ScanningError as error:
        raise Invalid(str(error)) from None


def plan(actor: Actor, found: Found, team: str = "", *, default_team: str = "") -> Plan:
    """What an import would submit. `team` owns it all; without one, an inventory's Team column decides."""
    teams = {each.name.casefold(): each for each in permissions.teams_to_submit_for(actor)}
    own = [each for each in teams.values() if each.pk in actor.team_ids]
    fallback = teams.get((team or default_team).strip().casefold()) or (own[0] if len(own) == 1 else None)
    if team and team.strip().casefold() not in teams:
        raise Invalid.about("team", f"You can't submit for a team named {team[:100]!r}. Choose another.")
    if fallback is None and not any(entry.team for entry in found.entries):
        raise Invalid.about("team", 'Name the "team" that will own these servers.')

    registered, newest = _registered(since=0)
    names = _Names()
    fresh = [entry for entry in found.entries if entry.key not in registered and not obstacle(entry)]
    refused_hosts = _screen(settings.PINLEDGER.outbound, map(_host, fresh))
    result = Plan([], [*found.skipped], newest)
    for entry in found.entries:
        named = "" if team else _team_name(entry.team)
        owner = teams.get(named.casefold()) if entry.team and not team else fallback
        try:
            if reason := registered.get(entry.key) or obstacle(entry) or refused_hosts.get(_host(entry)):
                raise Invalid(reason)
            if owner is None and _lists_teams(entry.team, teams):
                raise Invalid("Its Team names several teams, and a server has one owner. Keep one of them.")
            if owner is None and entry.team and actor.is_admin:
                owner = teams[named.casefold()] = _future_team(actor, named)
            if owner is None:
                raise Invalid("Its Team is not one that you can submit for. Choose a team for the import.")
            result.items.append(_item(entry, owner, names))
        except (Invalid, ScanningError) as error:
            result.skipped.append(Skipped(entry.name, str(error)))
    return result


def submit_batch(actor: Actor, items: Sequence[Item], newest_version: int) -> Progress:
    """One transaction. An endpoint that was registered after `newest_version` is skipped."""
    with durable_transaction():
        Ledger.lock()
        registered, newest = _registered(since=newest_version)
        progress = Progress(newest)
        for item in items:
            try:
                if reason := registered.get(item["key"]):
                    raise Invalid(reason)
                version = _submit(actor, item)
            except Refusal as refusal:
                progress.skipped.append(Skipped(item["name"], str(refusal)))
            else:
                progress.submitted.append(item)
                progress.newest_version = version.pk
    return progress


def _submit(actor: Actor, item: Item) -> Version:
    with transaction.atomic() if item.get("hasNewTeam") else nullcontext():  # a refusal leaves no empty team
        if item.get("hasNewTeam"):
            accounts.create_team(actor, item["document"]["team"])
        return submission.submit(actor, item["document"], imported=True).version


def _team_name(cell: str) -> str:
    """Without the punctuation that a team's name can't hold: `Support, EMEA` is team `Support EMEA`."""
    return " ".join(re.sub("[,;:()]", " ", re.sub("['\u2019]", "", cell)).split())


def _lists_teams(cell: str, teams: Container[str]) -> bool:
    return sum(part.strip().casefold() in teams for part in re.split("[,;]", cell)) > 1


def _future_team(actor: Actor, name: str) -> Team:
    """Unsaved, since a preview stores nothing. Raises Invalid as creating it would."""
    with transaction.atomic():
        team = accounts.create_team(actor, name)
        transaction.set_rollback(True)
    return Team(name=team.name)


def run(actor: Actor, planned: Plan) -> Iterator[Progress]:
    """Submits a whole plan, and yields each batch's result."""
    newest, count = planned.newest_version, 0
    for start in range(0, len(planned.items), BATCH_SIZE):
        progress = submit_batch(actor, planned.items[start : start + BATCH_SIZE], newest)
        newest, count = progress.newest_version, count + len(progress.submitted)
        yield progress
    announce(actor, count)


def announce(actor: Actor, count: int) -> None:
    """Tells the reviewers once, however much was submitted."""
    if count:
        with transition(actor) as step:
            notify(step.record("imported", servers=count), "imported", path="/approve", count=count)


def command_line_importer() -> Actor:
    """A submitter that nobody can sign in as. Only this copy of it may submit for every team."""
    user, _ = User.objects.get_or_create(username=_IMPORTER, defaults={"is_active": False, "password": "!"})
    user.role = Role.REVIEWER
    return Actor.of(user)


class _Names:
    """The names and labels in use, and those that this import has claimed."""

    def __init__(self) -> None:
        self._servers = {
            name.lower(): (name, team) for name, team in Server.objects.values_list("name", "team__name")
        }
        self._labels = set(Version.objects.values_list("server__name", "label"))

    def claim(self, entry: Entry, name: str, label: str, team: Team) -> tuple[str, str]:
        mark = hashlib.sha256(entry.key.encode(errors="replace")).hexdigest()[:6]
        taken = self._servers.get(name.lower())
        # Versions of one package share a server. Two URLs that happen to have one name don't.
        if taken and not has_own_name(entry) and (entry.remote or taken[1] != team.name):
            name = f"{name}-{mark}"
        name, owner = self._servers.setdefault(name.lower(), (name, team.name))
        if owner != team.name:
            raise Invalid(f"The name {name} belongs to another team. Import it for that team, or rename it.")
        if (name, label) in self._labels:
            label = f"{label}{'.' if '+' in label else '+'}{mark}"
        self._labels.add((name, label))
        return name, label


def _item(entry: Entry, team: Team, names: _Names) -> Item:
    document = server_json(entry)
    read_server_json(document)  # so that the preview gives the reason that a submission would
    name, label = names.claim(entry, document["name"], document["version"], team)
    return {
        "name": entry.name,
        "key": entry.key,
        "endpoint": entry.preview_text(),
        "needsCredential": entry.needs_credential,
        "hasNewTeam": team.pk is None,
        "document": {**document, "name": name, "version": label, "team": team.name},
    }


def _registered(since: int) -> tuple[dict[str, str], int]:
    """A reason to skip, by endpoint, and the newest version's id."""
    versions = Version.objects.filter(pk__gt=since).order_by("pk")
    reasons = {}
    for pk, name, label, state, endpoint in versions.values_list(
        "pk", "server__name", "label", "state", "endpoint"
    ):
        reasons.update(
            dict.fromkeys(identities(endpoint), f"Already registered as {name} {label} ({state}).")
        )
        since = pk
    return reasons, since


def _host(entry: Entry) -> str:
    if entry.remote is None:
        return ""
    parts = urlsplit(entry.remote["url"])
    return Url.parse(f"{parts.scheme}://{parts.netloc}").origin.host


def _screen(policy: OutboundPolicy, hosts: Iterable[str]) -> dict[str, str]:
    """Why hosts are refused. All share one second; a name that takes longer is judged at its first check."""
    deadline = time.monotonic() + _LOOKUP_SECONDS
    lookups: dict[str, Future[Sequence[str]]] = {}
    running: set[Future[Sequence[str]]] = set()
    for host in filter(None, dict.fromkeys(hosts)):
        if len(running) >= _LOOKUPS_AT_ONCE:
            running = wait(running, max(deadline - time.monotonic(), 0), FIRST_COMPLETED).not_done
        is_address = ":" in host or host[-1].isdigit()
        if is_address or time.monotonic() < deadline:
            lookups[host] = policy.look_up(host)
            running.add(lookups[host])
    wait(running, max(deadline - time.monotonic(), 0))
    refusals = {}
    for host, lookup in lookups.items():
        try:
            with suppress(OSError):  # unknown, or not resolved yet
                policy.permitted(host, lookup.result(0))
        except ScanningError as error:
            refusals[host] = str(error)
    return refusals

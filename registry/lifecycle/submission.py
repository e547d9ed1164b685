"""What owners do before review: submit a version, give it a credential, ask for a check."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models.functions import Lower

from registry import permissions
from registry.errors import Conflict, Forbidden, Invalid
from registry.lifecycle import review
from registry.lifecycle.readings import keep_reading, prepare_reading
from registry.lifecycle.transition import schedule_check, transition
from registry.lifecycle.uploads import uploaded
from registry.models import Credential, Server, Team, Version, Watch
from registry.notifications.notices import notify
from registry.permissions import Actor
from scanning import remote as remotes
from scanning.errors import ScanningError
from scanning.jsonvalue import Json
from scanning.remote.headers import MAX_HEADERS
from scanning.secrets import Secrets
from scanning.serverjson import BadServerJsonError, ServerJson, read_server_json


@dataclass(frozen=True)
class Submitted:
    version: Version
    notes: tuple[str, ...]  # what was changed or left out


def submit(actor: Actor, document: Json, *, imported: bool = False) -> Submitted:
    """`document` is a server.json plus `team`, and `descriptor` for a server that the registry can't read.

    An import has screened its addresses together, holds no secrets to read with, and tells reviewers once.
    """
    if actor.user is None:
        raise Forbidden("A submission needs a person as its submitter.")
    try:
        entry = read_server_json(document)
    except BadServerJsonError as error:
        raise Invalid(str(error), fields=error.problems) from None
    team = _owning_team(actor, document.get("team"))
    upload = (
        None if document.get("descriptor") is None else uploaded(actor, document["descriptor"], entry.secrets)
    )
    is_remote = entry.kind == "remote"
    if is_remote and upload is None and not imported:
        _screen_url(entry)
    _refuse_clash(entry, team)
    reading = prepare_reading(None, upload) if upload else None

    with transition(actor) as step:
        _refuse_clash(entry, team)
        version = Version.objects.create(
            server=Server.objects.get_or_create(name=entry.name, team=team)[0],
            label=entry.version,
            about=entry.about,
            kind=entry.kind,
            endpoint=entry.endpoint,
            endpoint_key=entry.endpoint_key,
            submitter=actor.user,
            submitted_at=step.now,
            confirmed_at=step.now if upload else None,
            state_changed_at=step.now,
        )
        host = urlsplit(entry.endpoint["url"]).hostname if is_remote else entry.endpoint["registryType"]
        Watch.objects.create(version=version, host=(host or "")[:255])
        if entry.secrets and is_remote:  # a package is read with stand-ins
            Credential.store(version, entry.secrets)
        event = step.record("submitted", version, team=team.name, endpoint=entry.endpoint_key)
        if not imported:
            notify(event, "submitted", version)
        if upload and reading:
            keep_reading(step, version, upload, reading)
        # What the registry can read for itself replaces an upload, unless that describes a coming release.
        if not (upload and review.rivals(version).exists()):
            schedule_check(version)
    return Submitted(version, entry.notes)


def set_credential(
    actor: Actor, version: Version, headers: Mapping[str, Json], variables: Mapping[str, Json]
) -> None:
    """Replaces the named secrets, keeps the others, and checks the server with them."""
    with transition(actor) as step:
        version = step.load(version.pk)
        permissions.require(actor, "set_credential", version)
        try:
            given = remotes.checked_secrets(version.endpoint, headers, variables)
        except ScanningError as error:
            raise Invalid(str(error)) from None
        if not given:
            raise Invalid("Give at least one header, or a value for a placeholder in the URL.")
        kept = Credential.secrets_of(version)
        replaced = {name.lower() for name in given.headers}
        kept_headers = {name: value for name, value in kept.headers.items() if name.lower() not in replaced}
        merged = Secrets(kept_headers | given.headers, kept.variables | given.variables, kept.parts)
        if len(merged.headers) > MAX_HEADERS:
            raise Invalid(f"A version can have at most {MAX_HEADERS} secret headers.")
        Credential.store(version, merged)
        step.record(
            "credential_changed", version, headers=sorted(given.headers), variables=sorted(given.variables)
        )
        schedule_check(version)


def request_check(actor: Actor, version: Version) -> None:
    permissions.require(actor, "check", version)
    schedule_check(version)


def _owning_team(actor: Actor, name: Json) -> Team:
    if name is None and len(actor.team_ids) == 1:
        return Team.objects.get(pk__in=actor.team_ids)
    if not isinstance(name, str) or not name.strip() or not name.strip().isprintable():
        raise Invalid.about("team", 'Name the "team" that owns this server.')
    team = Team.objects.filter(name__iexact=name.strip()).first()
    if team is None:
        raise Invalid.about(
            "team", f"No team is named {name[:100]!r}. An admin creates a team by adding someone to it."
        )
    if not permissions.teams_to_submit_for(actor).contains(team):
        raise Forbidden(f"You are not in team {team}. Ask an admin to add you, or submit for your own team.")
    return team


def _screen_url(entry: ServerJson) -> None:
    if unfilled := remotes.unfilled_placeholders(entry.endpoint, entry.secrets):
        raise Invalid.about(
            "remotes",
            f'The URL has the placeholder {{{unfilled[0]}}}. Fill it in, or give it a value in "variables".',
        )
    try:
        settings.PINLEDGER.outbound.screen(remotes.request_url(entry.endpoint, entry.secrets))
    except ScanningError as error:
        raise Invalid.about("remotes", entry.secrets.mask(str(error))) from None


def _refuse_clash(entry: ServerJson, team: Team) -> None:
    server = Server.objects.alias(indexed=Lower("name")).filter(indexed=entry.name.lower()).first()
    if server is None:
        return
    if server.team != team:
        raise Conflict.about(
            "name", f"The name {server} is taken by team {server.team}. Choose another name."
        )
    if server.name != entry.name:
        raise Conflict.about(
            "name", f"{server} already exists, and names can't differ only in case. Use that spelling."
        )
    if server.versions.filter(label=entry.version).exists():
        raise Conflict.about(
            "version",
            f"{server} already has a version {entry.version}, and versions never change. Use a new label.",
        )

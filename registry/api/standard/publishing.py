"""`publish` submits a version for review, and `validate` says whether its server.json would be read."""

from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.auth import actor_of
from registry.api.standard import documents, errors
from registry.errors import Invalid, TooLarge
from registry.lifecycle import submission
from registry.models import Server, Team
from registry.permissions import Actor
from scanning.jsonvalue import Json, JsonObject
from scanning.serverjson import BadServerJsonError, read_server_json

SUBMISSION = "dev.pinledger/submission"
TEAM = "dev.pinledger/team"
_PUBLISHER_PROVIDED = "io.modelcontextprotocol.registry/publisher-provided"
_LARGEST_VALIDATED = 256 * 1024  # anybody may send one


class _StandardView(APIView):
    schema = None  # described in openapi.yaml

    def handle_exception(self, exc: Exception) -> HttpResponse:  # type: ignore[override]
        return errors.from_problem(super().handle_exception(exc))


class PublishView(_StandardView):
    def post(self, request: Request) -> Response:
        actor, document = actor_of(request), dict(request.data)
        named = request.query_params.get("team") or _named_team(document)
        team = _evident_team(actor, document.get("name")) or named
        if team is None:
            raise Invalid.about(
                "team", f'Name the team that owns this server, as ?team=NAME or as "{TEAM}" in "_meta".'
            )
        submitted = submission.submit(actor, {**document, "team": team})
        version, notes = submitted.version, list(submitted.notes)
        owner = version.server.team.name
        if named and str(named).strip().lower() != owner.lower():
            notes.append(f"It belongs to team {owner}, not to the team that the request named.")
        entry = {"name": version.server.name, "version": version.label, **version.about}
        # No official status fits: each of them says that the version was once served.
        outcome = {"state": version.state, "team": owner, "page": version.get_absolute_url(), "notes": notes}
        server = documents.server_json({**entry, version.kind: version.endpoint})
        return Response({"server": server, "_meta": {SUBMISSION: outcome}})


class ValidateView(_StandardView):
    """It stores and contacts nothing, and like the official one it needs no token."""

    authentication_classes = []
    permission_classes = []

    def post(self, request: Request) -> Response:
        if int(request.META.get("CONTENT_LENGTH") or 0) > _LARGEST_VALIDATED:
            raise TooLarge(f"A server.json to validate can be at most {_LARGEST_VALIDATED // 1024} KiB.")
        try:
            notes = read_server_json(request.data).notes
        except BadServerJsonError as error:
            issues = [_issue("error", path, message) for path, message in error.problems.items()]
            return Response({"valid": False, "issues": issues})
        return Response({"valid": True, "issues": [_issue("warning", "", note) for note in notes]})


def _issue(severity: str, path: str, message: str) -> JsonObject:
    return {"type": "semantic", "path": path, "message": message, "severity": severity, "reference": ""}


def _evident_team(actor: Actor, name: Json) -> str | None:
    """The one that owns the name, or else the person's only team."""
    if isinstance(name, str) and name.strip().isprintable():
        owners = Server.objects.filter(name__iexact=name.strip()).values_list("team__name", flat=True)
        if owner := owners.first():
            return owner
    return Team.objects.get(pk__in=actor.team_ids).name if len(actor.team_ids) == 1 else None


def _named_team(document: JsonObject) -> Json:
    """mcp-publisher drops every `_meta` key but the publisher's own, so look inside that too."""
    meta = document.get("_meta")
    places = (meta, meta.get(_PUBLISHER_PROVIDED)) if isinstance(meta, dict) else ()
    named = (place[TEAM] for place in places if isinstance(place, dict) and TEAM in place)
    return next(named, document.get("team"))

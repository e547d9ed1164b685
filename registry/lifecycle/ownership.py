"""Servers whose team has nobody left, and handing them to another team."""

from collections.abc import Collection

from django.db.models import QuerySet

from registry import permissions
from registry.errors import Conflict, Invalid
from registry.lifecycle.transition import transition
from registry.models import Server, State, Team, Version
from registry.permissions import Actor


def staffed_teams() -> QuerySet[Team]:
    return Team.objects.filter(members__is_active=True).distinct()


def orphans() -> QuerySet[Server]:
    unowned = Server.objects.exclude(team__in=staffed_teams().values("pk"))
    return unowned.select_related("team").order_by("team__name", "name")


def transfer(actor: Actor, server_ids: Collection[int], team: Team) -> int:
    """Moves them all under one serial, or none. Approvals stand. Returns how many were moved."""
    permissions.require_admin(actor, "transfer servers")
    if not server_ids:
        raise Invalid("Select at least one server.")
    with transition(actor) as step:
        if not staffed_teams().filter(pk=team.pk).exists():
            raise Conflict.about("team", f"Team {team} has no active member either. Choose another.")
        servers = list(orphans().filter(pk__in=server_ids))
        if len(servers) != len(set(server_ids)):
            raise Conflict("Some of these servers have an owner again, so none was moved. Select again.")
        Server.objects.filter(pk__in=server_ids).update(team=team)
        for server in servers:
            step.record("transferred", server, previous_team=server.team.name, team=team.name)
        for version in Version.objects.with_details().filter(server__in=server_ids, state=State.APPROVED):
            step.republish(version)
    return len(servers)

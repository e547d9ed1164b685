"""Who may do what. The pages, the REST API and the command line all ask here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, TypeAlias

from django.db.models import QuerySet

from registry.errors import Conflict, Forbidden
from registry.models import EndpointKind, Event, Server, State, Team, User, Version
from registry.models.servers import PINNED_STATES, POLLED_STATES, RETIRED_STATES


@dataclass(frozen=True)
class Actor:
    """A person, or a named part of the registry. Those names hold a space, which no username does."""

    name: str
    user: User | None = None

    @classmethod
    def of(cls, user: User) -> Self:
        return cls(user.username, user)

    @property
    def is_admin(self) -> bool:
        return self.user is None or self.user.is_admin

    @property
    def is_reviewer(self) -> bool:
        return self.user is None or self.user.is_reviewer

    @cached_property
    def team_ids(self) -> frozenset[int]:
        return frozenset(self.user.teams.values_list("pk", flat=True)) if self.user else frozenset()

    def owns(self, version: Version) -> bool:
        """For the rule that nobody approves their own: the submitter counts, even from outside the team."""
        return version.server.team_id in self.team_ids or (
            self.user is not None and version.submitter_id == self.user.pk
        )


WORKER = Actor("pinledger worker")
COMMAND_LINE = Actor("command line")

Action: TypeAlias = Literal["approve", "reject", "withdraw", "suspend", "check", "set_credential", "upload"]


@dataclass(frozen=True)
class _Rule:
    phrase: str
    states: tuple[State, ...]
    owners: bool
    reviewers: bool


_OPEN_STATES = (*POLLED_STATES, *RETIRED_STATES)
_RULES: dict[Action, _Rule] = {
    "approve": _Rule("approve", _OPEN_STATES, owners=False, reviewers=True),
    "reject": _Rule("reject", POLLED_STATES, owners=False, reviewers=True),
    "withdraw": _Rule("withdraw", (State.SUBMITTED, State.STAGED), owners=True, reviewers=False),
    "suspend": _Rule("suspend", PINNED_STATES, owners=True, reviewers=True),
    "check": _Rule("check", _OPEN_STATES, owners=True, reviewers=True),
    "upload": _Rule("upload the descriptor of", _OPEN_STATES, owners=True, reviewers=False),
    "set_credential": _Rule("change the credential of", _OPEN_STATES, owners=True, reviewers=False),
}


def require_role(actor: Actor, action: Action, server: Server, version: Version | None = None) -> None:
    """Raises Forbidden unless the actor may ever take this action on this server."""
    rule = _RULES[action]
    is_owner = server.team_id in actor.team_ids
    if version is not None and actor.is_reviewer:
        is_owner = actor.owns(version)  # a reviewer may submit for another team
    if actor.is_admin or (rule.owners and is_owner) or (rule.reviewers and actor.is_reviewer):
        return
    allowed = [f"team {server.team}"] * rule.owners + ["reviewers"] * rule.reviewers
    raise Forbidden(f"Only {', '.join(allowed)} and admins can {rule.phrase} this server.")


def require(actor: Actor, action: Action, version: Version) -> None:
    """Raises Forbidden, or Conflict if the version's state doesn't allow the action."""
    require_role(actor, action, version.server, version)
    if action == "approve" and actor.owns(version) and not actor.is_admin:
        raise Forbidden(
            "Nobody approves their own: you submitted this version or are in the team that owns it. "
            "Ask another reviewer."
        )
    if action == "set_credential" and version.kind != EndpointKind.REMOTE:
        raise Conflict("A package is read with stand-ins for its secrets, so it takes no credential.")
    rule = _RULES[action]
    if version.state not in rule.states:
        raise Conflict(f"You can't {rule.phrase} {version}: it is {version.state}.")


def allowed_actions(actor: Actor, version: Version) -> set[Action]:
    allowed = set()
    for action in _RULES:
        try:
            require(actor, action, version)
        except (Forbidden, Conflict):
            continue
        allowed.add(action)
    return allowed


def require_admin(actor: Actor, to: str) -> None:
    if not actor.is_admin:
        raise Forbidden(f"Only admins can {to}.")


def require_reviewer(actor: Actor, to: str) -> None:
    if not actor.is_reviewer:
        raise Forbidden(f"Only reviewers and admins can {to}.")


def teams_to_submit_for(actor: Actor) -> QuerySet[Team]:
    return Team.objects.all() if actor.is_reviewer else Team.objects.filter(pk__in=actor.team_ids)


def visible_events(actor: Actor) -> QuerySet[Event]:
    """Reviewers read the whole audit log, and members the part about their teams' servers."""
    if actor.is_reviewer:
        return Event.objects.all()
    return Event.objects.filter(server__in=Server.objects.filter(team__in=actor.team_ids).values("name"))

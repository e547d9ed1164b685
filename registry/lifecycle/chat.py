"""Setting, testing and removing a team's chat channel. Only admins do."""

from registry import permissions
from registry.errors import Invalid, NotFound
from registry.lifecycle.transition import transition
from registry.models import Team, Webhook
from registry.notifications import chat
from registry.permissions import Actor
from scanning.outbound import OutboundError

_LONGEST_URL = 2000


def require_manager(actor: Actor) -> None:
    permissions.require_admin(actor, "manage chat notices")


def set_channel(actor: Actor, team: Team, url: str) -> None:
    """A team has one. What was waiting for its old URL goes to the new one."""
    require_manager(actor)
    url, draft = url.strip(), Webhook(name=f"chat:{team.pk}")  # no webhook's name holds a colon
    if len(url) > _LONGEST_URL or not url.isprintable() or " " in url:
        raise Invalid.about("url", f"Give one URL, with no space and at most {_LONGEST_URL:,} characters.")
    try:
        chat.seal(draft, url)
    except OutboundError as error:
        raise Invalid.about("url", str(error)) from None
    with transition(actor) as step:
        sealed = {name: getattr(draft, name) for name in ("name", "origin", "key_id", "ciphertext")}
        channel, _ = Webhook.objects.update_or_create(team=team, defaults=sealed)
        channel.deliveries.exclude(due_at=None).exclude(error="").update(due_at=step.now, error="")
        step.record("chat_set", team=team.name, service=channel.origin)


def send_test(actor: Actor, team: Team) -> None:
    """Goes through the outbox like any notice, so it tries the worker's way out."""
    require_manager(actor)
    with transition(actor) as step:
        _channel(team)
        chat.queue(team.pk, "A test from Pinledger", f"Notices for team {team} will arrive here.", "/")
        step.record("chat_tested", team=team.name)


def remove_channel(actor: Actor, team: Team) -> None:
    """What it is still owed goes with it."""
    require_manager(actor)
    with transition(actor) as step:
        _channel(team).delete()
        step.record("chat_removed", team=team.name)


def _channel(team: Team) -> Webhook:
    channel = team.channels.first()
    if channel is None:
        raise NotFound(f"Team {team} has no chat channel.")
    return channel

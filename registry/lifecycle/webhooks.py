"""Adding, testing and deleting webhooks. Only admins do."""

import base64
import re
import secrets
from collections.abc import Collection

from django.conf import settings

from registry import permissions
from registry.errors import Conflict, Invalid, NotFound
from registry.lifecycle.transition import transition
from registry.models import Webhook
from registry.notifications import webhooks
from registry.permissions import Actor
from scanning.outbound.errors import OutboundError
from scanning.outbound.syntax import Url

MOST_WEBHOOKS = 50  # each can hold one of a worker's threads

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def require_manager(actor: Actor) -> None:
    permissions.require_admin(actor, "manage webhooks")


def add_webhook(actor: Actor, name: str, url: str, topics: Collection[str]) -> tuple[Webhook, str]:
    """Also returns the signing secret, which nothing shows again."""
    require_manager(actor)
    name, url, problems = name.strip().lower(), url.strip(), {}
    if not _NAME.fullmatch(name):
        problems["name"] = "A name is up to 64 letters, digits, - and _, such as siem."
    if not topics or not set(topics) <= webhooks.TOPICS.keys():
        problems["topics"] = f"Choose one or more of the topics: {', '.join(webhooks.TOPICS)}."
    try:
        settings.PINLEDGER.outbound.screen(url)
    except OutboundError as error:
        problems["url"] = str(error)
    Invalid.unless_empty(problems)

    origin = Url.parse(url).origin
    webhook = Webhook(name=name, origin=f"{origin.scheme}://{origin.authority}", topics=sorted(set(topics)))
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    webhooks.seal(webhook, url, secret)
    with transition(actor) as step:
        if Webhook.objects.filter(name=name).exists():
            raise Conflict.about("name", f"A webhook is already named {name}. Choose another name.")
        if Webhook.objects.filter(team=None).count() >= MOST_WEBHOOKS:
            raise Conflict(f"There can be at most {MOST_WEBHOOKS} webhooks. Delete one first.")
        webhook.save()
        step.record("webhook_added", webhook=name, origin=webhook.origin, topics=webhook.topics)
    return webhook, secret


def send_test(actor: Actor, name: str) -> None:
    """Goes through the outbox like any message, so it tries the worker's way out and not this process's."""
    require_manager(actor)
    with transition(actor) as step:
        webhooks.queue([_named(name)], "webhook.test", step.now, {"webhook": name})
        step.record("webhook_tested", webhook=name)


def delete_webhook(actor: Actor, name: str) -> None:
    """What it is still owed goes with it."""
    require_manager(actor)
    with transition(actor) as step:
        _named(name).delete()
        step.record("webhook_deleted", webhook=name)


def _named(name: str) -> Webhook:
    webhook = Webhook.objects.filter(name=name).first() if _NAME.fullmatch(name) else None
    if webhook is None:
        raise NotFound(f"No webhook is named {name[:64]!r}.")
    return webhook

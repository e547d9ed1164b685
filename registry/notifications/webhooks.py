"""Standard Webhooks: what is queued, and how it is signed and posted.

As in mail, a message holds only the registry's own words and validated names.
"""

import asyncio
import json
from collections.abc import Iterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime

import standardwebhooks
from django.conf import settings
from django.db.models import Max
from django.utils import timezone

from registry import encryption
from registry.models import Change, Delivery, Event, Webhook
from registry.models.ledger import timestamp
from registry.notifications.links import absolute_url
from scanning.jsonvalue import JsonObject
from scanning.outbound.client import GuardedClient
from scanning.outbound.errors import TransferError
from scanning.outbound.syntax import Url

TOPICS = {"catalog": "Catalog changes", "incident": "Incidents"}
TIMEOUT_SECONDS = 15

_INCIDENTS = (
    "suspended",
    "reinstated",
    "review_opened",
    "review_overdue",
    "failing",
    "upload_expiring",
    "held_back",
    "cut_off",
    "checks_paused",
)


def queue_catalog_change(serial: int, at: datetime) -> None:
    """Call inside the serial's transaction, if it changed an entry."""
    if not (listeners := _listeners("catalog")):
        return
    changes = Change.objects.filter(serial=serial).order_by("pk")
    data: JsonObject = {"serial": serial, "upserts": [], "removals": []}
    for name, label, entry in changes.filter(profile=None).values_list(
        "version__server__name", "version__label", "entry"
    ):
        data["removals" if entry is None else "upserts"].append({"name": name, "version": label})
    data["profiles"] = sorted(set(changes.exclude(profile=None).values_list("profile__name", flat=True)))
    queue(listeners, "catalog.changed", at, data)


def queue_incident(event: Event, topic: str, subject: str, path: str, facts: Mapping[str, object]) -> None:
    """Call inside the event's transaction. Ignores a notice that is no incident."""
    if topic not in _INCIDENTS or not (listeners := _listeners("incident")):
        return
    data = {
        "event": event.pk,
        "name": event.server or None,
        "version": event.version or None,
        "cause": facts.get("cause"),
        "summary": subject,
        "url": absolute_url(path),
    }
    queue(listeners, f"incident.{topic}", event.at, data)


def queue(webhooks: Iterable[Webhook], kind: str, at: datetime, data: JsonObject) -> None:
    payload = {"type": kind, "timestamp": timestamp(at), "data": data}
    Delivery.objects.bulk_create(
        Delivery(channel=Delivery.Channel.WEBHOOK, webhook=webhook, payload=payload) for webhook in webhooks
    )


def _listeners(topic: str) -> list[Webhook]:
    return [webhook for webhook in Webhook.objects.filter(team=None) if topic in webhook.topics]


def seal(webhook: Webhook, url: str, secret: str) -> None:
    webhook.key_id, webhook.ciphertext = encryption.encrypt(
        json.dumps([url, secret]).encode(), webhook_purpose(webhook)
    )


def webhook_purpose(webhook: Webhook) -> str:
    return f"webhook {webhook.name} at {webhook.origin}"


def send(delivery: Delivery, webhook: Webhook) -> None:
    """Raises OutboundError or UnreadableSecretError, whose texts hold neither the URL nor the reply."""
    url, secret = json.loads(
        encryption.decrypt(webhook.key_id, bytes(webhook.ciphertext), webhook_purpose(webhook))
    )
    message_id, now, body = f"msg_{delivery.message_id.hex}", timezone.now(), json.dumps(delivery.payload)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(secret).sign(message_id, now, body),
    }
    status = asyncio.run(_post(Url.parse(url), headers, body.encode()))
    if not 200 <= status < 300:
        raise TransferError(f"The receiver answered with HTTP {status}. Check its log.")


async def _post(url: Url, headers: dict[str, str], body: bytes) -> int:
    async with (
        aclosing(GuardedClient(settings.PINLEDGER.outbound)) as client,
        client.request(
            "POST", url, headers=headers, body=body, max_bytes=0, seconds=TIMEOUT_SECONDS
        ) as reply,
    ):
        return reply.status


@dataclass(frozen=True)
class Health:
    waiting: int
    error: str  # of the newest message that is failing
    delivered_at: datetime | None


def health(webhook: Webhook) -> Health:
    waiting = webhook.deliveries.exclude(due_at=None)
    error = waiting.exclude(error="").order_by("pk").values_list("error", flat=True).last()
    return Health(waiting.count(), error or "", webhook.deliveries.aggregate(at=Max("sent_at"))["at"])

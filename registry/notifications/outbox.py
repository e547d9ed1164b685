"""Sends what is due, at least once: a delivery is marked as sent only after the other side took it."""

import logging
import threading
from collections.abc import Iterator
from datetime import timedelta

from django import db
from django.conf import settings
from django.core.mail import get_connection
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from registry.encryption import UnreadableSecretError
from registry.models import Delivery
from registry.notifications import chat, mail, webhooks
from scanning.outbound.errors import OutboundError
from scanning.text import visible

logger = logging.getLogger(__name__)

WEBHOOK_PATIENCE = timedelta(days=3)
WEBHOOK_BACKLOG = 10_000
_LEASE = timedelta(seconds=50)
_LONGEST_RETRY_SECONDS = 300
_SEND = {Delivery.Channel.WEBHOOK.value: webhooks.send, Delivery.Channel.CHAT.value: chat.send}

_senders: dict[int, threading.Thread] = {}  # by webhook id
_starting = threading.Lock()


def due_deliveries() -> QuerySet[Delivery]:
    return Delivery.objects.filter(due_at__lte=timezone.now())


def deliver_due() -> None:
    """Sends the mail that is due."""
    if not settings.PINLEDGER.email_url:
        due_deliveries().filter(channel=Delivery.Channel.MAIL).update(due_at=None, error="Mail is off.")
        return
    connection = get_connection()
    try:
        for delivery in _claims(Q(channel=Delivery.Channel.MAIL), "notice__recipient"):
            try:
                assert delivery.notice is not None
                mail.send(delivery.notice, connection)
            except Exception as error:  # whatever is wrong with this one, it must not hold up the rest
                mail.hang_up(connection)
                _postpone(delivery, "Mail", f"{type(error).__name__}: {error}")
            else:
                _mark_sent(delivery)
    finally:
        mail.hang_up(connection)


def start_webhooks() -> list[threading.Thread]:
    """Gives each webhook that is owed something a thread of its own, so that none waits for another."""
    owed = set(due_deliveries().exclude(webhook=None).values_list("webhook", flat=True).distinct())
    with _starting:
        for finished in [key for key, sender in _senders.items() if not sender.is_alive()]:
            del _senders[finished]
        for key in owed - _senders.keys():
            _senders[key] = threading.Thread(target=_run_sender, args=[key], name="webhook", daemon=True)
            _senders[key].start()
        return list(_senders.values())


def _run_sender(webhook_id: int) -> None:
    try:
        _trim_backlog(webhook_id)
        _post_due(webhook_id)
    except db.OperationalError as error:
        logger.warning("A webhook is waiting for the database: %s", " ".join(str(error).split()))
    finally:
        db.connection.close()


def _post_due(webhook_id: int) -> None:
    """Stops at the first failure, so a receiver that is down gets one request for each round."""
    for delivery in _claims(Q(webhook=webhook_id), "webhook"):
        assert delivery.webhook is not None
        db.connection.close()  # a receiver that hangs must not hold one of the pool's connections
        try:
            _SEND[delivery.channel](delivery, delivery.webhook)
        except (OutboundError, UnreadableSecretError) as error:
            _postpone(delivery, f"A message to webhook {delivery.webhook.name}", str(error))
            return
        _mark_sent(delivery)
        Delivery.objects.filter(webhook=webhook_id, due_at=None).exclude(pk=delivery.pk).delete()


def _trim_backlog(webhook_id: int) -> None:
    waiting = Delivery.objects.filter(webhook=webhook_id, due_at__isnull=False)
    hopeless = Q(created_at__lt=timezone.now() - WEBHOOK_PATIENCE, attempts__gt=0)
    for last_to_go in waiting.order_by("-pk").values_list("pk", flat=True)[WEBHOOK_BACKLOG:][:1]:
        hopeless |= Q(pk__lte=last_to_go)
    if dropped := waiting.filter(hopeless).delete()[0]:
        logger.error("Gave up on %d messages that webhook %d did not take.", dropped, webhook_id)


def _claims(which: Q, related: str) -> Iterator[Delivery]:
    while delivery := due_deliveries().filter(which).select_related(related).order_by("due_at").first():
        unclaimed = Delivery.objects.filter(pk=delivery.pk, attempts=delivery.attempts, due_at__isnull=False)
        if unclaimed.update(due_at=timezone.now() + _LEASE, attempts=F("attempts") + 1):
            yield delivery


def _postpone(delivery: Delivery, what: str, error: str) -> None:
    reason = visible(error)[:500]
    wait = min(2 ** min(delivery.attempts + 1, 10), _LONGEST_RETRY_SECONDS)
    Delivery.objects.filter(pk=delivery.pk).update(
        due_at=timezone.now() + timedelta(seconds=wait), error=reason
    )
    logger.warning("%s was not sent, and will be tried again in %d s: %s", what, wait, reason)


def _mark_sent(delivery: Delivery) -> None:
    Delivery.objects.filter(pk=delivery.pk).update(due_at=None, sent_at=timezone.now(), error="")

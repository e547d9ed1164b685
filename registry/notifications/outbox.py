"""Sends what is due, at least once: a delivery is marked as sent only after the other side took it."""

import logging
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.db.models import F, QuerySet
from django.utils import timezone

from registry.models import Delivery, Notice
from registry.notifications.links import absolute_url
from scanning.text import visible

logger = logging.getLogger(__name__)

_LEASE = timedelta(seconds=50)
_LONGEST_RETRY_SECONDS = 300


def due_deliveries() -> QuerySet[Delivery]:
    return Delivery.objects.filter(due_at__lte=timezone.now())


def deliver_due() -> None:
    if not settings.PINLEDGER.email_url:
        due_deliveries().update(due_at=None, error="Mail is off.")
        return
    connection = get_connection()
    try:
        while delivery := due_deliveries().select_related("notice__recipient").order_by("due_at").first():
            if _claim(delivery):
                _attempt(delivery, connection)
    finally:
        _hang_up(connection)


def _claim(delivery: Delivery) -> bool:
    unclaimed = Delivery.objects.filter(pk=delivery.pk, attempts=delivery.attempts, due_at__isnull=False)
    return bool(unclaimed.update(due_at=timezone.now() + _LEASE, attempts=F("attempts") + 1))


def _attempt(delivery: Delivery, connection: BaseEmailBackend) -> None:
    row = Delivery.objects.filter(pk=delivery.pk)
    try:
        assert delivery.notice is not None
        connection.open()
        connection.send_messages([_message(delivery.notice)])
    except Exception as error:  # whatever is wrong with this one, it must not hold up the rest
        _hang_up(connection)
        reason = visible(f"{type(error).__name__}: {error}")[:500]
        wait = min(2 ** min(delivery.attempts + 1, 10), _LONGEST_RETRY_SECONDS)
        row.update(due_at=timezone.now() + timedelta(seconds=wait), error=reason)
        logger.warning("Mail was not sent, and will be tried again in %d s: %s", wait, reason)
    else:
        row.update(due_at=None, sent_at=timezone.now(), error="")


def _hang_up(connection: BaseEmailBackend) -> None:
    with suppress(OSError):
        connection.close()


def _message(notice: Notice) -> EmailMessage:
    return EmailMessage(
        subject=f"[Pinledger] {notice.subject}",
        body=f"{notice.body}\n\n{absolute_url(notice.path)}\n",
        to=[notice.recipient.email],
        headers={"Message-ID": f"<{notice.id}@pinledger.invalid>", "Auto-Submitted": "auto-generated"},
    )

"""A notice as mail."""

from contextlib import suppress

from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend

from registry.models import Notice
from registry.notifications.links import absolute_url


def send(notice: Notice, connection: BaseEmailBackend) -> None:
    message = EmailMessage(
        subject=f"[Pinledger] {notice.subject}",
        body=f"{notice.body}\n\n{absolute_url(notice.path)}\n",
        to=[notice.recipient.email],
        headers={"Message-ID": f"<{notice.id}@pinledger.invalid>", "Auto-Submitted": "auto-generated"},
    )
    connection.open()
    connection.send_messages([message])


def hang_up(connection: BaseEmailBackend) -> None:
    with suppress(OSError):
        connection.close()

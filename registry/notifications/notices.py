"""Who is told of what.

Assistants read mail, so a notice holds only the registry's own words and validated names: never descriptor
text, a server's error, or a reason that someone typed.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from django.db.models import Q
from django.template.loader import render_to_string

from registry.models import Delivery, Event, Notice, Role, User, Version
from registry.models.people import REVIEWING_ROLES
from registry.notifications import chat
from registry.notifications.webhooks import queue_incident

Topic: TypeAlias = Literal[
    "submitted",
    "imported",
    "second_needed",
    "approved",
    "rejected",
    "suspended",
    "reinstated",
    "review_opened",
    "failing",
    "oauth_lapsed",
    "held_back",
    "commented",
    "changes_requested",
    "staged",
    "upload_expiring",
    "newer_release",
    "review_soon",
    "review_overdue",
    "review_escalated",
    "cut_off",
    "checks_paused",
]


@dataclass(frozen=True)
class _Audience:
    owners: bool = False
    roles: tuple[Role, ...] = ()
    mail: bool = True  # routine steps stay in the inbox, so that mail from the registry always matters


_AUDIENCES: dict[Topic, _Audience] = {
    "submitted": _Audience(roles=REVIEWING_ROLES, mail=False),
    "imported": _Audience(roles=REVIEWING_ROLES, mail=False),
    "second_needed": _Audience(roles=REVIEWING_ROLES, mail=False),
    "approved": _Audience(owners=True, mail=False),
    "rejected": _Audience(owners=True),
    "suspended": _Audience(owners=True, roles=REVIEWING_ROLES),
    "reinstated": _Audience(owners=True, roles=REVIEWING_ROLES, mail=False),
    "review_opened": _Audience(owners=True, roles=REVIEWING_ROLES),
    "failing": _Audience(owners=True),
    "oauth_lapsed": _Audience(owners=True),
    "held_back": _Audience(roles=REVIEWING_ROLES, mail=False),
    "commented": _Audience(owners=True, roles=REVIEWING_ROLES, mail=False),
    "changes_requested": _Audience(owners=True),
    "staged": _Audience(owners=True, mail=False),
    "upload_expiring": _Audience(owners=True),
    "newer_release": _Audience(owners=True),
    "review_soon": _Audience(owners=True, roles=(Role.REVIEWER,)),
    "review_overdue": _Audience(owners=True, roles=(Role.REVIEWER,)),
    "review_escalated": _Audience(roles=(Role.ADMIN,)),
    "cut_off": _Audience(roles=(Role.ADMIN,)),
    "checks_paused": _Audience(roles=(Role.ADMIN,)),
}


def notify(
    event: Event, topic: Topic, version: Version | None = None, *, path: str = "/", **facts: object
) -> None:
    """Call inside the event's transaction. The first line of `templates/mail/<topic>.txt` is the subject."""
    audience = _AUDIENCES[topic]
    wanted = Q(role__in=audience.roles)
    if audience.owners and version is not None:
        wanted |= Q(teams=version.server.team_id)
    recipients = User.objects.filter(wanted, is_active=True).distinct()
    if not audience.mail:
        recipients = recipients.exclude(username=event.actor)

    text = render_to_string(f"mail/{topic}.txt", {"version": version, "actor": event.actor, **facts})
    subject, _, body = text.strip().partition("\n")
    path = version.get_absolute_url() if version else path
    queue_incident(event, topic, subject, path, facts)
    notices = Notice.objects.bulk_create(
        Notice(
            event=event, recipient=user, subject=subject, body=body.strip(), path=path, created_at=event.at
        )
        for user in recipients
    )
    if audience.mail and audience.owners and version is not None:
        chat.queue(version.server.team_id, subject, body.strip(), path)
    if audience.mail:
        # Written even if this process has no mail setting: the worker's setting decides.
        Delivery.objects.bulk_create(Delivery(notice=notice) for notice in notices if notice.recipient.email)

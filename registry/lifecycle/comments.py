"""The discussion of a version between its owners and the reviewers. It changes no state."""

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from registry.errors import Forbidden, Invalid
from registry.lifecycle.review import MAX_TEXT_LENGTH
from registry.lifecycle.transition import transition
from registry.models import Comment, User, Version
from registry.notifications.notices import notify
from registry.permissions import Actor, require_reviewer


def takes_part(actor: Actor, version: Version) -> bool:
    """Whether they may read and write its comments."""
    return actor.is_reviewer or actor.owns(version)


def require_part(actor: Actor, version: Version) -> User:
    if actor.user is None or not takes_part(actor, version):
        raise Forbidden(
            f"Only team {version.server.team}, reviewers and admins can read or write its comments."
        )
    return actor.user


def with_requests(versions: QuerySet[Version]) -> QuerySet[Version]:
    """Adds `is_with_owners`: changes were asked for, with no comment and no new text since."""
    latest = Comment.objects.filter(version=OuterRef("version")).order_by("-pk").values("pk")[:1]
    unanswered = Comment.objects.filter(
        version=OuterRef("pk"),
        pk=Subquery(latest),
        asks_changes=True,
        created_at__gte=Coalesce(OuterRef("reading__last_seen_at"), OuterRef("submitted_at")),
    )
    annotated: QuerySet[Version] = versions.annotate(is_with_owners=Exists(unanswered))
    return annotated


def add_comment(actor: Actor, version: Version, text: str, *, asks_changes: bool = False) -> Comment:
    """Sending the latest comment again, as a reloaded page does, adds nothing."""
    author = require_part(actor, version)
    if asks_changes:
        require_reviewer(actor, "ask for changes")
    text = text.strip()
    if not 0 < len(text) <= MAX_TEXT_LENGTH:
        raise Invalid.about("comment", f"Write a comment, of at most {MAX_TEXT_LENGTH:,} characters.")
    with transition(actor) as step:
        last = version.comments.order_by("pk").last()
        if last and (last.author_id, last.text, last.asks_changes) == (author.pk, text, asks_changes):
            return last
        comment = version.comments.create(
            author=author, text=text, asks_changes=asks_changes, created_at=step.now
        )
        if asks_changes:
            notify(step.record("changes_requested", version, comment=text), "changes_requested", version)
        else:
            notify(step.record("commented", version, comment=text), "commented", version)
    return comment

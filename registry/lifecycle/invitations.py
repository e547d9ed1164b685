"""One-time links that stand in for a default password."""

from datetime import timedelta

from django.contrib.auth.tokens import default_token_generator
from django.core import signing

from registry import permissions
from registry.lifecycle.accounts import has_admin, require_local
from registry.lifecycle.transition import transition
from registry.models import User
from registry.notifications.links import absolute_url
from registry.permissions import Actor

_SETUP_SALT = "first admin"
_SETUP_LIFETIME = timedelta(days=1)


def setup_link() -> str | None:
    """The link that creates the first admin, or None once there is one."""
    return None if has_admin() else absolute_url(f"/setup/{signing.dumps('', salt=_SETUP_SALT)}")


def is_valid_setup_token(token: str) -> bool:
    try:
        signing.loads(token, salt=_SETUP_SALT, max_age=_SETUP_LIFETIME)
    except signing.BadSignature:
        return False
    return not has_admin()


def password_link(actor: Actor, user: User) -> str:
    """Lets a person choose a password. It works once, within three days."""
    permissions.require_admin(actor, "make password links")
    require_local(user)
    with transition(actor) as step:
        step.record("password_link_made", user=user.username)
    return absolute_url(f"/welcome/{user.pk}/{default_token_generator.make_token(user)}")


def user_for_password_link(user_id: int, token: str) -> User | None:
    user = User.objects.filter(pk=user_id, is_active=True).first()
    return user if default_token_generator.check_token(user, token) else None

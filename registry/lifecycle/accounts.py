"""People and their teams."""

import re
from collections.abc import Iterable

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from registry import permissions
from registry.errors import Conflict, Invalid, NotFound
from registry.lifecycle.transition import transition
from registry.models import Ledger, Role, Team, User
from registry.models.ledger import durable_transaction
from registry.permissions import Actor

USERNAME = re.compile(r"\w[\w.@+-]{0,149}")
PLAIN_NAME = re.compile(r"\w[\w .&/@+-]{0,99}")
PLAIN_NAME_RULE = "1 to 100 letters, digits, spaces and . _ & / @ + -, starting with a letter or digit"


def find_user(username: str) -> User:
    user = User.objects.filter(username__iexact=username).first() if username.isprintable() else None
    if user is None:
        raise NotFound(f"No user is named {username[:150]!r}. Add one with: pinledger user add")
    return user


def add_user(
    actor: Actor,
    username: str,
    email: str,
    role: str,
    teams: Iterable[str] = (),
    *,
    password: str | None = None,
) -> User:
    """Creates any team that is missing. With no password, the person sets one through a link."""
    permissions.require_admin(actor, "add people")
    user, team_names = (
        User(username=User.normalize_username(username.strip()), email=email.strip(), role=role),
        [*teams],
    )
    user.set_password(password)
    Invalid.unless_empty(user_problems(user, team_names))
    with transition(actor) as step:
        if User.objects.filter(username__iexact=user.username).exists():
            raise Conflict.about("username", f"A user named {user.username} already exists.")
        user.save()
        user.teams.set(teams_named(team_names))
        step.record("user_added", **audit_detail(user))
    return user


def create_first_admin(username: str, email: str, password: str) -> User:
    """Works only while the registry has no admin."""
    with durable_transaction():
        Ledger.lock()
        if has_admin():
            raise Conflict("The first admin already exists. Sign in instead.")
        return add_user(Actor("first-run link"), username, email, Role.ADMIN, password=password)


def has_admin() -> bool:
    return User.objects.filter(role=Role.ADMIN, is_active=True).exists()


def update_user(
    actor: Actor,
    user: User,
    *,
    email: str | None = None,
    role: str | None = None,
    teams: Iterable[str] | None = None,
    is_active: bool | None = None,
) -> User:
    """Changes what is given. Deactivating a person stops their sessions and tokens."""
    permissions.require_admin(actor, "change people")
    team_names = None if teams is None else [*teams]
    with transition(actor) as step:
        user, had_admin, had_local_admin = User.objects.get(pk=user.pk), has_admin(), has_local_admin()
        user.email = user.email if email is None else email.strip()
        user.role = role or user.role
        user.is_active = user.is_active if is_active is None else is_active
        Invalid.unless_empty(user_problems(user, team_names or []))
        user.save()
        if had_admin and not has_admin():
            raise Conflict(f"{user} is the last admin. Make someone else an admin first.")
        if had_local_admin and settings.PINLEDGER.oidc:
            keep_local_admin(user)
        if team_names is not None:
            user.teams.set(teams_named(team_names))
        if is_active is False:  # for good: reactivating must not revive what a leaver kept
            user.tokens.filter(revoked_at=None).update(revoked_at=step.now)
            _end_sessions(user)
        step.record("user_changed", **audit_detail(user))
    return user


def create_team(actor: Actor, name: str) -> Team:
    """Returns the existing one if there is one."""
    permissions.require_admin(actor, "create teams")
    if not PLAIN_NAME.fullmatch(name.strip()):
        raise Invalid.about("team", f"A team's name is {PLAIN_NAME_RULE}.")
    with transition(actor) as step:
        is_new = not Team.objects.filter(name__iexact=name.strip()).exists()
        (team,) = teams_named([name])
        if is_new:
            step.record("team_added", team=team.name)
    return team


def set_password(user: User, password: str) -> None:
    user.set_password(password)
    with transition(Actor.of(user)) as step:
        require_local(user)
        user.save(update_fields=["password"])
        step.record("password_changed", user=user.username)


def uses_sso(user: User) -> bool:
    return settings.PINLEDGER.oidc is not None and SocialAccount.objects.filter(user=user).exists()


def require_local(user: User) -> None:
    if uses_sso(user):
        raise Conflict(f"{user} uses single sign-on, and so has no password here.")


def has_local_admin() -> bool:
    linked = SocialAccount.objects.values("user")
    return User.objects.filter(role=Role.ADMIN, is_active=True).exclude(pk__in=linked).exists()


def keep_local_admin(changed: User) -> None:
    """Because one always remains, the provider can demote anybody without locking everybody out."""
    if not has_local_admin():
        raise Conflict(
            f"{changed} is the last local admin, who signs in when the identity provider can't. "
            "Add another one first."
        )


def _end_sessions(user: User) -> None:
    theirs = [
        each.pk for each in Session.objects.iterator() if each.get_decoded().get(SESSION_KEY) == str(user.pk)
    ]
    Session.objects.filter(pk__in=theirs).delete()


def user_problems(user: User, team_names: list[str]) -> dict[str, str]:
    problems = {}
    if not USERNAME.fullmatch(user.username):
        problems["username"] = "A username is 1 to 150 letters, digits and . _ @ + -, with no space."
    try:
        validate_email(user.email if len(user.email) <= 254 else "")
    except ValidationError:
        problems["email"] = "Give an email address such as ada@example.com."
    if user.role not in Role.values:
        problems["role"] = f"The role is one of: {', '.join(Role.values)}."
    if not all(PLAIN_NAME.fullmatch(name.strip()) for name in team_names):
        problems["teams"] = f"A team's name is {PLAIN_NAME_RULE}."
    return problems


def teams_named(names: list[str]) -> list[Team]:
    return [
        Team.objects.get_or_create(name__iexact=n.strip(), defaults={"name": n.strip()})[0] for n in names
    ]


def audit_detail(user: User) -> dict[str, object]:
    teams = [team.name for team in user.teams.all()]
    return {
        "user": user.username,
        "email": user.email,
        "role": str(user.role),
        "teams": teams,
        "active": user.is_active,
    }

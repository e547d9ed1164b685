"""People, teams and tokens."""

import re
import secrets
from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction

from registry import permissions
from registry.errors import Conflict, Forbidden, Invalid, NotFound
from registry.lifecycle.transition import transition
from registry.models import Ledger, Profile, Role, Team, Token, User
from registry.permissions import Actor

_USERNAME = re.compile(r"\w[\w.@+-]{0,149}")
_PLAIN_NAME = re.compile(r"\w[\w .&/@+-]{0,99}")
_PLAIN_NAME_RULE = "1 to 100 letters, digits, spaces and . _ & / @ + -, starting with a letter or digit"
_TOKEN_PREFIX = "pl_"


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
    Invalid.unless_empty(_user_problems(user, team_names))
    with transition(actor) as step:
        if User.objects.filter(username__iexact=user.username).exists():
            raise Conflict.about("username", f"A user named {user.username} already exists.")
        user.save()
        user.teams.set(_teams(team_names))
        step.record("user_added", **_audit_detail(user))
    return user


def create_first_admin(username: str, email: str, password: str) -> User:
    """Works only while the registry has no admin."""
    with transaction.atomic():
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
        user, had_admin = User.objects.get(pk=user.pk), has_admin()
        user.email = user.email if email is None else email.strip()
        user.role = role or user.role
        user.is_active = user.is_active if is_active is None else is_active
        Invalid.unless_empty(_user_problems(user, team_names or []))
        user.save()
        if had_admin and not has_admin():
            raise Conflict(f"{user} is the last admin. Make someone else an admin first.")
        if team_names is not None:
            user.teams.set(_teams(team_names))
        step.record("user_changed", **_audit_detail(user))
    return user


def create_team(actor: Actor, name: str) -> Team:
    """Returns the existing one if there is one."""
    permissions.require_admin(actor, "create teams")
    if not _PLAIN_NAME.fullmatch(name.strip()):
        raise Invalid.about("team", f"A team's name is {_PLAIN_NAME_RULE}.")
    with transition(actor) as step:
        is_new = not Team.objects.filter(name__iexact=name.strip()).exists()
        (team,) = _teams([name])
        if is_new:
            step.record("team_added", team=team.name)
    return team


def set_password(user: User, password: str) -> None:
    user.set_password(password)
    with transition(Actor.of(user)) as step:
        user.save(update_fields=["password"])
        step.record("password_changed", user=user.username)


def create_person_token(actor: Actor, user: User, name: str = "") -> str:
    """Returns the secret, which can't be shown again."""
    if actor.user not in (None, user):
        raise Forbidden("People create their own tokens.")
    if not user.is_active:
        raise Conflict(f"{user} is deactivated.")
    return _create_token(actor, user, name)


def create_gateway_token(
    actor: Actor, name: str, profile: Profile | None = None, *, is_link: bool = False
) -> str:
    """Returns the secret, which can't be shown again."""
    permissions.require_admin(actor, "create gateway tokens")
    return _create_token(actor, None, name, profile, is_link)


def revoke_token(actor: Actor, token: Token) -> None:
    if token.is_gateway or token.user != actor.user:
        permissions.require_admin(actor, "revoke this token")
    with transition(actor) as step:
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=step.now):
            step.record("token_revoked", **_token_detail(token))


def _create_token(
    actor: Actor, user: User | None, name: str, profile: Profile | None = None, is_link: bool = False
) -> str:
    name = name.strip()
    if (name or user is None) and not _PLAIN_NAME.fullmatch(name):
        raise Invalid.about("name", f"A token's name is {_PLAIN_NAME_RULE}.")
    secret = _TOKEN_PREFIX + secrets.token_hex(24)
    with transition(actor) as step:
        token = Token.objects.create(
            hash=Token.hash_of(secret),
            prefix=secret[:9],
            name=name,
            user=user,
            profile=profile,
            is_link=is_link,
        )
        step.record("token_created", **_token_detail(token))
    return secret


def _user_problems(user: User, team_names: list[str]) -> dict[str, str]:
    problems = {}
    if not _USERNAME.fullmatch(user.username):
        problems["username"] = "A username is 1 to 150 letters, digits and . _ @ + -, with no space."
    try:
        validate_email(user.email if len(user.email) <= 254 else "")
    except ValidationError:
        problems["email"] = "Give an email address such as ada@example.com."
    if user.role not in Role.values:
        problems["role"] = f"The role is one of: {', '.join(Role.values)}."
    if not all(_PLAIN_NAME.fullmatch(name.strip()) for name in team_names):
        problems["teams"] = f"A team's name is {_PLAIN_NAME_RULE}."
    return problems


def _teams(names: list[str]) -> list[Team]:
    return [
        Team.objects.get_or_create(name__iexact=n.strip(), defaults={"name": n.strip()})[0] for n in names
    ]


def _audit_detail(user: User) -> dict[str, object]:
    teams = [team.name for team in user.teams.all()]
    return {
        "user": user.username,
        "email": user.email,
        "role": str(user.role),
        "teams": teams,
        "active": user.is_active,
    }


def _token_detail(token: Token) -> dict[str, object]:
    return {
        "token": token.prefix,
        "name": token.name,
        "user": token.user.username if token.user else None,
        "profile": token.profile.name if token.profile else None,
        "link": token.is_link,
    }

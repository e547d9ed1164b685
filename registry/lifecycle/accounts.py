"""People, teams and tokens."""

import hashlib
import re
import secrets
from collections.abc import Iterable

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction

from registry import permissions
from registry.errors import Conflict, Forbidden, Invalid, NotFound
from registry.lifecycle.transition import Transition, transition
from registry.models import Ledger, Profile, Role, Team, Token, User
from registry.permissions import Actor
from registry.sso import Claims, GroupsUnknown, Oidc, Rights, email_in

_USERNAME = re.compile(r"\w[\w.@+-]{0,149}")
_PLAIN_NAME = re.compile(r"\w[\w .&/@+-]{0,99}")
_PLAIN_NAME_RULE = "1 to 100 letters, digits, spaces and . _ & / @ + -, starting with a letter or digit"
_TOKEN_PREFIX = "pl_"
_PROVIDER = Actor("single sign-on")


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
        user, had_admin, had_local_admin = User.objects.get(pk=user.pk), has_admin(), _has_local_admin()
        user.email = user.email if email is None else email.strip()
        user.role = role or user.role
        user.is_active = user.is_active if is_active is None else is_active
        Invalid.unless_empty(_user_problems(user, team_names or []))
        user.save()
        if had_admin and not has_admin():
            raise Conflict(f"{user} is the last admin. Make someone else an admin first.")
        if had_local_admin and settings.PINLEDGER.oidc:
            _keep_local_admin(user)
        if team_names is not None:
            user.teams.set(_teams(team_names))
        if is_active is False:  # for good: reactivating must not revive what a leaver kept
            user.tokens.filter(revoked_at=None).update(revoked_at=step.now)
            _end_sessions(user)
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
        require_local(user)
        user.save(update_fields=["password"])
        step.record("password_changed", user=user.username)


def uses_sso(user: User) -> bool:
    return settings.PINLEDGER.oidc is not None and SocialAccount.objects.filter(user=user).exists()


def require_local(user: User) -> None:
    if uses_sso(user):
        raise Conflict(f"{user} uses single sign-on, and so has no password here.")


def admit(oidc: Oidc, claims: Claims, *, linking: User | None = None) -> User:
    """The person whom the provider has signed in, with the role and teams that it gives them now.

    Only the issuer and the subject identify them. `linking` is a local account whose owner is signed in to
    it, and has asked to move it to the provider.
    """
    identity = {"provider": hashlib.sha256(oidc.issuer.encode()).hexdigest(), "uid": claims["sub"]}
    with transition(_PROVIDER) as step:
        if not _has_local_admin():
            raise Conflict(
                "Single sign-on starts once there is a local admin for emergencies. Use the link that the "
                "registry printed when it started, or: pinledger user add NAME --email E --role admin"
            )
        account = SocialAccount.objects.filter(**identity).first()
        user: User | None = account and account.user
        if user and not user.is_active:
            raise Forbidden("This account is deactivated. An admin can turn it on again.")
        if user and linking:
            raise Conflict(f"You already sign in through the provider as {user}.")
        try:
            rights = oidc.rights(claims)
        except Forbidden as error:
            refusal = error
            if user:
                _shut_out(step, user, oidc, refusal)
        else:
            if user is None:
                user = User.objects.get(pk=linking.pk) if linking else _newcomer(claims)
                _link(step, user, oidc, identity)
            _apply(step, user, rights, email_in(claims))
            return user
    raise refusal  # once the loss of rights is committed


def _newcomer(claims: Claims) -> User:
    email = email_in(claims)
    if "email" in _user_problems(User(email=email), []):
        raise Forbidden("Your identity provider sent no email address. An admin must add the email claim.")
    if User.objects.filter(email__iexact=email).exists():
        raise Conflict(
            f"Another account here has the address {email}, and single sign-on never takes one over. "
            "If it is yours, sign in with its password, open Change password, and move it to single sign-on. "
            "Otherwise an admin can change that account's address."
        )
    plain = re.sub(r"[^\w.@+-]|^\W", "_", email)[:140]
    for wanted in (claims.get("preferred_username"), plain, f"{plain}-{secrets.token_hex(3)}"):
        name = User.normalize_username(wanted) if isinstance(wanted, str) else ""
        if _USERNAME.fullmatch(name) and not User.objects.filter(username__iexact=name).exists():
            return User(username=name, email=email)
    raise Conflict("No username can be made from your name or address. Ask an admin to add you.")


def _link(step: Transition, user: User, oidc: Oidc, identity: dict[str, object]) -> None:
    is_new = user.pk is None
    user.set_unusable_password()
    user.save()
    SocialAccount.objects.create(user=user, **identity)
    _keep_local_admin(user)
    if is_new:
        step.record("user_added", **_audit_detail(user))
    step.record("user_linked", user=user.username, issuer=oidc.issuer, subject=str(identity["uid"]))


def _apply(step: Transition, user: User, rights: Rights, email: str = "") -> None:
    before = _audit_detail(user)
    user.role = rights.role
    if "email" not in _user_problems(User(email=email), []):
        user.email = email
    user.save()
    if rights.teams is not None:  # a group whose name can't be a team's gives none
        user.teams.set(_teams([name for name in rights.teams if _PLAIN_NAME.fullmatch(name)]))
    if (after := _audit_detail(user)) != before:
        step.record("user_changed", **after)


def _shut_out(step: Transition, user: User, oidc: Oidc, refusal: Forbidden) -> None:
    """Takes away what the provider gave. Where it may just be set up wrongly, all can be given back."""
    user.set_unusable_password()  # a new one, which ends their sessions
    _apply(step, user, Rights(Role.MEMBER, [] if oidc.teams else None))
    step.record("sign_in_refused", user=user.username, reason=str(refusal))
    if not isinstance(refusal, GroupsUnknown):
        for token in user.tokens.filter(revoked_at=None):
            _revoke(step, token)


def _has_local_admin() -> bool:
    linked = SocialAccount.objects.values("user")
    return User.objects.filter(role=Role.ADMIN, is_active=True).exclude(pk__in=linked).exists()


def _keep_local_admin(changed: User) -> None:
    """Because one always remains, the provider can demote anybody without locking everybody out."""
    if not _has_local_admin():
        raise Conflict(
            f"{changed} is the last local admin, who signs in when the identity provider can't. "
            "Add another one first."
        )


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
        _revoke(step, token)


def _revoke(step: Transition, token: Token) -> None:
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=step.now):
        step.record("token_revoked", **_token_detail(token))


def _end_sessions(user: User) -> None:
    theirs = [
        each.pk for each in Session.objects.iterator() if each.get_decoded().get(SESSION_KEY) == str(user.pk)
    ]
    Session.objects.filter(pk__in=theirs).delete()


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

"""Tokens for people, gateways and links."""

import secrets

from registry import permissions
from registry.errors import Conflict, Forbidden, Invalid
from registry.lifecycle.accounts import PLAIN_NAME, PLAIN_NAME_RULE
from registry.lifecycle.transition import Transition, transition
from registry.models import Profile, Token, User
from registry.permissions import Actor

_TOKEN_PREFIX = "pl_"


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
        revoke(step, token)


def revoke(step: Transition, token: Token) -> None:
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=step.now):
        step.record("token_revoked", **_token_detail(token))


def _create_token(
    actor: Actor, user: User | None, name: str, profile: Profile | None = None, is_link: bool = False
) -> str:
    name = name.strip()
    if (name or user is None) and not PLAIN_NAME.fullmatch(name):
        raise Invalid.about("name", f"A token's name is {PLAIN_NAME_RULE}.")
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


def _token_detail(token: Token) -> dict[str, object]:
    return {
        "token": token.prefix,
        "name": token.name,
        "user": token.user.username if token.user else None,
        "profile": token.profile.name if token.profile else None,
        "link": token.is_link,
    }

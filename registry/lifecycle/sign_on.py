"""Admits the people whom an identity provider has signed in."""

import hashlib
import re
import secrets

from allauth.socialaccount.models import SocialAccount

from registry.errors import Conflict, Forbidden
from registry.lifecycle.accounts import (
    PLAIN_NAME,
    USERNAME,
    audit_detail,
    has_local_admin,
    keep_local_admin,
    teams_named,
    user_problems,
)
from registry.lifecycle.tokens import revoke
from registry.lifecycle.transition import Transition, transition
from registry.models import Role, User
from registry.permissions import Actor
from registry.sso import Claims, GroupsUnknown, Oidc, Rights, email_in

_PROVIDER = Actor("single sign-on")


def admit(oidc: Oidc, claims: Claims, *, linking: User | None = None) -> User:
    """The person whom the provider has signed in, with the role and teams that it gives them now.

    Only the issuer and the subject identify them. `linking` is a local account whose owner is signed in to
    it, and has asked to move it to the provider.
    """
    identity = {"provider": hashlib.sha256(oidc.issuer.encode()).hexdigest(), "uid": claims["sub"]}
    with transition(_PROVIDER) as step:
        if not has_local_admin():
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
    if "email" in user_problems(User(email=email), []):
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
        if USERNAME.fullmatch(name) and not User.objects.filter(username__iexact=name).exists():
            return User(username=name, email=email)
    raise Conflict("No username can be made from your name or address. Ask an admin to add you.")


def _link(step: Transition, user: User, oidc: Oidc, identity: dict[str, object]) -> None:
    is_new = user.pk is None
    user.set_unusable_password()
    user.save()
    SocialAccount.objects.create(user=user, **identity)
    keep_local_admin(user)
    if is_new:
        step.record("user_added", **audit_detail(user))
    step.record("user_linked", user=user.username, issuer=oidc.issuer, subject=str(identity["uid"]))


def _apply(step: Transition, user: User, rights: Rights, email: str = "") -> None:
    before = audit_detail(user)
    user.role = rights.role
    if "email" not in user_problems(User(email=email), []):
        user.email = email
    user.save()
    if rights.teams is not None:  # a group whose name can't be a team's gives none
        user.teams.set(teams_named([name for name in rights.teams if PLAIN_NAME.fullmatch(name)]))
    if (after := audit_detail(user)) != before:
        step.record("user_changed", **after)


def _shut_out(step: Transition, user: User, oidc: Oidc, refusal: Forbidden) -> None:
    """Takes away what the provider gave. Where it may just be set up wrongly, all can be given back."""
    user.set_unusable_password()  # a new one, which ends their sessions
    _apply(step, user, Rights(Role.MEMBER, [] if oidc.teams else None))
    step.record("sign_in_refused", user=user.username, reason=str(refusal))
    if not isinstance(refusal, GroupsUnknown):
        for token in user.tokens.filter(revoked_at=None):
            revoke(step, token)

"""Bearer tokens. Each request looks its token up, so a revocation shows in the very next one."""

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from registry.models import Token, User
from registry.permissions import Actor


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User | None, Token] | None:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
        if scheme.lower() != "bearer":
            return None
        try:
            token = Token.objects.get(hash=Token.hash_of(secret.strip()))
        except Token.DoesNotExist:
            token = None
        if token is None or token.revoked_at or (token.user and not token.user.is_active):
            raise AuthenticationFailed("This token is unknown or revoked, or its user is deactivated.")
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class HasToken(BasePermission):
    def has_permission(self, request: Request, view: object) -> bool:
        return request.auth is not None


class IsPerson(BasePermission):
    message = "A gateway token can only read its catalog. Use a person's token for this."

    def has_permission(self, request: Request, view: object) -> bool:
        return request.user is not None


def token_of(request: Request) -> Token:
    assert isinstance(request.auth, Token)
    return request.auth


def actor_of(request: Request) -> Actor:
    assert isinstance(request.user, User)
    return Actor.of(request.user)

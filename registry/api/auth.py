"""Bearer tokens. Each request looks its token up, so a revocation shows in the very next one."""

from django.http import HttpRequest
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from registry.catalog.access import Caller, authenticate
from registry.models import User
from registry.permissions import Actor


def bearer_secret(request: HttpRequest) -> str | None:
    scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
    return str(secret.strip()) if scheme.lower() == "bearer" else None


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Caller] | None:
        if (secret := bearer_secret(request)) is None:
            return None
        caller = authenticate(secret)
        if caller is None:
            raise AuthenticationFailed("This token is unknown or revoked, or its user is deactivated.")
        if caller.is_link:
            raise AuthenticationFailed("This token is for a URL, and reads only the standard registry API.")
        return None, caller

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class HasToken(BasePermission):
    def has_permission(self, request: Request, view: object) -> bool:
        return request.auth is not None


class IsPerson(BasePermission):
    message = "A gateway token can only read its catalog and report on it. Use a person's token for this."

    def has_permission(self, request: Request, view: object) -> bool:
        return request.auth is not None and caller_of(request).user_id is not None


def caller_of(request: Request) -> Caller:
    assert isinstance(request.auth, Caller)
    return request.auth


def actor_of(request: Request) -> Actor:
    user_id = caller_of(request).user_id
    assert user_id is not None
    return Actor.of(User.objects.get(pk=user_id))

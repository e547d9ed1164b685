"""Single sign-on. django-allauth speaks OIDC, and `lifecycle.accounts` decides who comes in."""

import logging
from datetime import timedelta
from functools import cached_property
from typing import Any, NoReturn

from allauth.account.auth_backends import AuthenticationBackend
from allauth.account.utils import get_next_redirect_url, perform_login
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST
from requests import RequestException, Session

from registry.errors import Refusal, Unavailable
from registry.lifecycle import accounts, sign_on
from registry.models import User
from registry.notifications.links import absolute_url
from registry.permissions import Actor
from registry.sso import Oidc, email_in
from registry.web.access import page, person
from scanning.outbound.adapter import GuardedTransport
from scanning.text import visible

logger = logging.getLogger(__name__)

SESSION_LIFETIME = timedelta(hours=12)  # so the provider is asked about everyone each working day
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")


def _oidc() -> Oidc:
    if settings.PINLEDGER.oidc is None:
        raise Http404
    return settings.PINLEDGER.oidc


class _Handshake(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    """Adds what OIDC requires and allauth leaves out: the issuer, an ID token, and one subject."""

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request, "sso")
        self.oidc = _oidc()

    def get_provider(self) -> OpenIDConnectProvider:
        app = SocialApp(
            provider="openid_connect",
            provider_id=self.provider_id,
            client_id=self.oidc.client_id,
            secret=self.oidc.client_secret,
            settings={"server_url": self.oidc.issuer, "scope": self.oidc.scopes, "oauth_pkce_enabled": True},
        )
        return _Provider(self.request, app)

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return absolute_url(reverse("sso_callback"))

    @cached_property
    def openid_config(self) -> dict[str, Any]:
        try:
            found: dict[str, Any] = super().openid_config
        except (RequestException, AttributeError) as error:  # the latter for JSON that is no object
            logger.warning("OIDC discovery failed: %s", visible(str(error)))
            raise Unavailable(
                "The identity provider's configuration can't be read. Try again. If it persists, "
                "an admin should check PINLEDGER_OIDC_ISSUER and the log."
            ) from None
        if str(found.get("issuer")).rstrip("/") != self.oidc.issuer:
            raise Unavailable(
                f"The identity provider calls itself {str(found.get('issuer'))[:200]!r}. "
                "PINLEDGER_OIDC_ISSUER must be that address."
            )
        schemes = ("https://", f"{self.oidc.issuer.partition(':')[0]}://")
        if bad := [name for name in _ENDPOINTS if not str(found.get(name)).startswith(schemes)]:
            raise Unavailable(f"The identity provider's configuration has no https:// {bad[0]}.")
        return found

    def complete_login(self, request: HttpRequest, app: SocialApp, token: Any, **reply: Any) -> SocialLogin:
        claims = self._decode_id_token(app, reply["response"].get("id_token") or "")
        subject = claims.get("sub")
        if not (isinstance(subject, str) and subject.isprintable() and 0 < len(subject) <= 191):
            raise OAuth2Error("The ID token names no usable subject.")
        is_thin = self.oidc.claimed(claims) is None or not email_in(claims)
        if is_thin and "userinfo_endpoint" in self.openid_config:
            more = self._fetch_user_info(token.token)
            if not isinstance(more, dict) or more.get("sub") != subject:
                raise OAuth2Error("The user info is about someone else than the ID token.")
            claims = more | claims
        login = self.get_provider().sociallogin_from_response(request, {"sub": subject})
        login.claims = claims
        return login


class _Provider(OpenIDConnectProvider):  # type: ignore[misc]
    def get_oauth2_adapter(self, request: HttpRequest) -> _Handshake:
        return _Handshake(request)


class SocialAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    """Ends allauth's flow as soon as the provider has answered, before it would sign anyone up."""

    def get_requests_session(self) -> Session:
        """The provider is the operator's choice, so it may be on any network. The proxy and CAs apply."""
        return GuardedTransport(settings.PINLEDGER.outbound.for_operator()).session()

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> NoReturn:
        is_link = request.user.is_authenticated and sociallogin.state.get("data") == request.user.pk
        linking = request.user if is_link and isinstance(request.user, User) else None
        user = sign_on.admit(_oidc(), sociallogin.claims, linking=linking)
        response = perform_login(request, user, redirect_url=sociallogin.get_redirect_url(request))
        request.session.set_expiry(SESSION_LIFETIME)
        if linking:
            messages.success(request, "Your account now uses single sign-on, and has no password.")
        raise ImmediateHttpResponse(response)

    def on_authentication_error(
        self, request: HttpRequest, provider: object, exception: Exception | None = None, **facts: Any
    ) -> NoReturn:
        if "state" not in facts["extra_context"]:
            status, why = 400, "This sign-in has expired, or began in another browser. Start again."
        elif exception is None:
            said = request.GET.get("error_description") or request.GET.get("error", "no code")
            status, why = 403, f"The identity provider didn't sign you in. It said: {said[:300]}"
        else:
            cause = f"{exception} {exception.__cause__ or ''}".replace(_oidc().client_secret, "[secret]")
            logger.warning("Single sign-on failed: %s", visible(cause)[:500])
            status = 502
            why = (
                "The identity provider's answer can't be used. An admin will find the cause in the log, "
                "and should check PINLEDGER_OIDC_CLIENT_ID and PINLEDGER_OIDC_CLIENT_SECRET."
            )
        raise ImmediateHttpResponse(_refused(request, status, why))


class PasswordBackend(AuthenticationBackend):  # type: ignore[misc]
    def authenticate(self, request: HttpRequest | None, **credentials: Any) -> User | None:
        """Even a password that was set while single sign-on was off doesn't get round it."""
        user: User | None = super().authenticate(request, **credentials)
        return None if user is None or accounts.uses_sso(user) else user


def page_context(request: HttpRequest) -> dict[str, bool]:
    return {"sso_is_on": settings.PINLEDGER.oidc is not None}


@require_GET
@never_cache
def start(request: HttpRequest) -> HttpResponse:
    """Reached by a link: `form-action` would stop a form's redirect to the provider, and onward from it."""
    try:
        return _to_provider(request, next_url=get_next_redirect_url(request))
    except Refusal as refusal:
        return _refused(request, refusal.status, str(refusal))


@require_POST
@page
def link(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Moves the signed-in person's local account to single sign-on. A refresh is no form's redirect."""
    accounts.require_local(person(actor))
    address = _to_provider(request, data=person(actor).pk)["Location"]
    response = render(request, "socialaccount/leaving.html", {"address": address})
    response["Refresh"] = f"0; url={address}"
    return response


@require_GET
@never_cache
def callback(request: HttpRequest) -> HttpResponse:
    try:
        response: HttpResponse = OAuth2CallbackView.adapter_view(_Handshake(request))(request)
    except Refusal as refusal:
        return _refused(request, refusal.status, str(refusal))
    return response


def _to_provider(request: HttpRequest, **state: object) -> HttpResponse:
    response: HttpResponse = _Handshake(request).get_provider().redirect(request, "login", **state)
    return response


def _refused(request: HttpRequest, status: int, why: str) -> HttpResponse:
    return render(request, "socialaccount/refused.html", {"why": why}, status=status)

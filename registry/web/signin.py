"""Signing in, and the one-time links that set a first password."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.forms import LoginForm
from django import forms
from django.contrib.auth import login, password_validation
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.debug import sensitive_post_parameters

from registry.lifecycle import accounts, invitations
from registry.models import User
from registry.permissions import Actor
from registry.web.access import page, person
from registry.web.errors import error_page
from registry.web.forms import Form, Secret, posted, render_form


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = {
        **DefaultAccountAdapter.error_messages,
        "username_password_mismatch": "The username or the password is wrong.",
        "too_many_login_attempts": (
            "Too many failed sign-ins for this account. Try again later, or ask an admin for a password link."
        ),
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def set_password(self, user: User, password: str) -> None:
        accounts.set_password(user, password)

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **options: Any
    ) -> None:
        if not message_template.endswith("logged_in.txt"):  # the header says so already
            super().add_message(request, level, message_template, *args, **options)


class SignInForm(LoginForm):  # type: ignore[misc]
    def clean_login(self) -> str:
        """Every spelling that finds an account shares that account's count of failures."""
        name = User.normalize_username(super().clean_login())
        return User.objects.filter(username__iexact=name).values_list("username", flat=True).first() or name


class PasswordForm(Form):
    password = Secret(strip=False, help_text="At least 10 characters, and not a common one.")
    again = Secret(label="Password again", strip=False)

    def accepts_password_of(self, user: User) -> bool:
        if not self.is_valid():
            return False
        if self.cleaned_data["password"] != self.cleaned_data["again"]:
            self.add_error("again", "The two passwords differ.")
        try:
            password_validation.validate_password(self.cleaned_data["password"], user)
        except forms.ValidationError as error:
            self.add_error("password", error)
        return not self.errors


class SetupForm(PasswordForm):
    username = forms.CharField(widget=forms.TextInput({"autofocus": True, "autocomplete": "username"}))
    email = forms.CharField(widget=forms.EmailInput, help_text="Notices go here.")
    field_order = ["username", "email"]


@sensitive_post_parameters()
def setup(request: HttpRequest, token: str) -> HttpResponse:
    if not invitations.is_valid_setup_token(token):
        detail = (
            "This link has expired, or the first admin already exists. "
            "Sign in, or restart the registry to get a new link."
        )
        return _hiding_address(error_page(request, 404, detail))
    form = SetupForm(posted(request))
    username, email = (request.POST.get(name, "") for name in ("username", "email"))
    if form.accepts_password_of(User(username=username, email=email)):
        with form.showing_refusals():
            return _enter(request, accounts.create_first_admin(username, email, form.data["password"]))
    return _hiding_address(render_form(request, "web/setup.html", form))


@sensitive_post_parameters()
def welcome(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    user = invitations.user_for_password_link(user_id, token)
    if user is None:
        detail = "This link has been used or has expired. Ask an admin for a new one."
        return _hiding_address(error_page(request, 404, detail))
    form = PasswordForm(posted(request))
    if form.accepts_password_of(user):
        with form.showing_refusals():
            accounts.set_password(user, form.cleaned_data["password"])
            return _enter(request, user)
    return _hiding_address(render_form(request, "web/welcome.html", form, invited=user))


def inactive(request: HttpRequest) -> HttpResponse:
    return error_page(request, 403, "This account is deactivated. An admin can turn it on again.")


@page
def no_password(request: HttpRequest, actor: Actor) -> HttpResponse:
    accounts.require_local(person(actor))
    return error_page(request, 409, "You have no password to change. Ask an admin for a password link.")


def _enter(request: HttpRequest, user: User) -> HttpResponse:
    login(request, user)
    return _hiding_address(redirect("overview"))


def _hiding_address(response: HttpResponse) -> HttpResponse:
    """Keeps the token out of Referer. `no-referrer` would blank Origin too, which the CSRF check needs."""
    response["Referrer-Policy"] = "strict-origin"
    return response

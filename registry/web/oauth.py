"""Connecting a version to its server's authorization server."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters

from registry import permissions
from registry.errors import Invalid, Refusal
from registry.lifecycle import oauth
from registry.models import Version
from registry.permissions import Actor
from registry.web.access import page
from registry.web.forms import Form, Secret, posted, render_form

_SIGN_INS = "oauth_sign_ins"
_MOST_SIGN_INS = 20
_CONNECTED = "It is connected, and a check with its token has been asked for."


class ConnectForm(Form):
    client_id = forms.CharField(
        label="Client ID", required=False, help_text="Leave it blank to have a client registered."
    )
    client_secret = Secret(
        label="Client secret", required=False, help_text="It is stored encrypted and never shown again."
    )
    scope = forms.CharField(label="Scopes", required=False, help_text="Listing tools is all that is needed.")
    aliases = {"clientId": "client_id", "clientSecret": "client_secret"}


@sensitive_post_parameters()
@page
def connect(request: HttpRequest, actor: Actor, name: str, label: str) -> HttpResponse:
    version = Version.objects.named(name, label)
    permissions.require(actor, "set_credential", version)
    if request.POST.get("do") == "disconnect":
        oauth.disconnect(actor, version)
        messages.success(request, "It is disconnected, and its tokens are deleted.")
        return redirect(version)

    form = ConnectForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            choices = oauth.Choices(issuer=request.POST.get("issuer", ""), **form.cleaned_data)
            if request.POST.get("do") != "machine":
                return _leave_to_sign_in(request, actor, version, choices)
            oauth.connect_machine(actor, version, choices)
            messages.success(request, _CONNECTED)
            return redirect(version)

    context: dict[str, object] = {"version": version, "redirect_uri": _redirect_uri(request)}
    context["connection"] = oauth.connection_of(version)
    try:
        context["provider"] = provider = oauth.discover(actor, version)
        form.initial["scope"] = provider.scope
    except Refusal as refusal:
        context["problem"] = str(refusal)
    return render_form(request, "web/oauth.html", form, **context)


@page
def callback(request: HttpRequest, actor: Actor) -> HttpResponse:
    if not request.GET:
        return render(request, "web/oauth_step.html")
    answer = {name: str(value) for name, value in request.GET.items()}
    sign_ins = dict(request.session.get(_SIGN_INS, {}))
    sealed = sign_ins.pop(answer.get("state"), None)
    if sealed is None:
        raise Invalid("This sign-in is over, or didn't begin in this browser. Open the version and connect.")
    request.session[_SIGN_INS] = sign_ins
    version = Version.objects.with_details().get(pk=sealed["version"])
    try:
        oauth.finish(actor, version, sealed, answer)
    except Invalid as refusal:
        messages.error(request, f"It was not connected. {refusal}")
    else:
        messages.success(request, _CONNECTED)
    return redirect(version)


def _leave_to_sign_in(
    request: HttpRequest, actor: Actor, version: Version, choices: oauth.Choices
) -> HttpResponse:
    sign_in = oauth.begin(actor, version, choices, _redirect_uri(request))
    earlier = list(request.session.get(_SIGN_INS, {}).items())[1 - _MOST_SIGN_INS :]
    request.session[_SIGN_INS] = dict([*earlier, (sign_in.state, sign_in.sealed)])
    # The content security policy keeps a form's redirects on this site, so a page sends the browser on.
    response = render(request, "web/oauth_step.html", {"version": version, "url": sign_in.url})
    response["Refresh"] = f"0; url={sign_in.url}"
    return response


def _redirect_uri(request: HttpRequest) -> str:
    base_url, path = settings.PINLEDGER.base_url, reverse("oauth_callback")
    return f"{base_url}{path}" if base_url else request.build_absolute_uri(path)

"""A person's own API tokens, and revoking any token."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from registry.lifecycle import tokens
from registry.models import Token
from registry.permissions import Actor
from registry.web.access import page, person
from registry.web.forms import Form, posted, render_form


class TokenForm(Form):
    name = forms.CharField(help_text="What will use it, such as laptop or ci.")


@page
def my_tokens(request: HttpRequest, actor: Actor) -> HttpResponse:
    form, secret = TokenForm(posted(request)), None
    if form.is_valid():
        with form.showing_refusals():
            secret = tokens.create_person_token(actor, person(actor), form.cleaned_data["name"])
            form = TokenForm()
    own = Token.objects.filter(revoked_at=None, user=actor.user).order_by("-pk")
    return render_form(request, "web/tokens.html", form, secret=secret, own=own)


@require_POST
@page
def revoke(request: HttpRequest, actor: Actor, token_id: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=token_id)
    tokens.revoke_token(actor, token)
    messages.success(request, f"The token {token.prefix}… no longer works.")
    return redirect("gateways" if token.is_gateway else "tokens")

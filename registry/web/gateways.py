"""The catalog's consumers: their tokens, how far each has pulled, and how to connect another."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from registry import permissions
from registry.catalog import consumers, keys
from registry.lifecycle import tokens
from registry.models import Profile
from registry.notifications.links import absolute_url, link_url
from registry.permissions import Actor
from registry.web import clients
from registry.web.access import page
from registry.web.forms import Form, posted, render_form


class GatewayForm(Form):
    name = forms.CharField(help_text="What will use it, such as edge-eu.")
    profile = forms.CharField(required=False, help_text="A token that is bound to a profile sees only that.")

    def __init__(self, data: Any, profiles: list[str], chosen: str) -> None:
        super().__init__(data, initial={"profile": chosen})
        choices = [("", "Everything approved"), *((name, name) for name in profiles)]
        self.fields["profile"].widget = forms.Select(choices=choices)


@page
def gateways(request: HttpRequest, actor: Actor) -> HttpResponse:
    profiles = {profile.name: profile for profile in Profile.objects.only("name")}
    profile, secret = profiles.get(request.GET.get("profile", "")), None
    form = GatewayForm(posted(request), [*profiles], profile.name if profile else "")
    is_link = request.POST.get("kind") == "link"
    if form.is_bound:
        permissions.require_admin(actor, "create gateway tokens")
    if form.is_valid():
        with form.showing_refusals():
            name, bound_to = form.cleaned_data["name"], form.cleaned_data["profile"]
            profile = Profile.named(bound_to) if bound_to else None
            secret = tokens.create_gateway_token(actor, name, profile, is_link=is_link)
            form = GatewayForm(None, [*profiles], bound_to)
    token, link = (None, secret and link_url(secret)) if is_link else (secret, None)
    is_public = settings.PINLEDGER.public_catalog and profile is None
    registry_url = link or (absolute_url("") if is_public else None)
    thumbprint = keys.key_at(timezone.now()).public["kid"]
    return render_form(
        request,
        "web/gateways.html",
        form,
        token=token,
        link=link,
        rows=consumers.gateways() if actor.is_reviewer else None,
        behind=set(consumers.gateways_behind().values_list("pk", flat=True)),
        profiles=profiles,
        profile=profile,
        thumbprint=thumbprint,
        curl=clients.catalog_request(profile, token),
        guards=clients.guard_configs(profile, token, thumbprint),
        exports=clients.export_requests(profile, token),
        editors=clients.registry_settings(registry_url) if registry_url else [],
    )

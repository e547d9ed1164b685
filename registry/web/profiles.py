"""Profiles. Each form changes one part of a profile, so two people who edit it don't undo each other."""

from collections.abc import Collection
from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Exists, OuterRef
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from registry import permissions
from registry.catalog import consumers
from registry.catalog.profiles import ProfileView
from registry.errors import Conflict, Invalid, Refusal
from registry.lifecycle import profiles
from registry.models import Ledger, Profile, ProfileServer, Server, State, ToolPolicy, Version
from registry.models.ledger import durable_transaction
from registry.models.servers import PINNED_STATES
from registry.permissions import Actor
from registry.web.access import page
from registry.web.display import picture
from registry.web.forms import Form, Paragraph, field_key, posted, render_form, typed
from scanning import trifecta
from scanning.text import visible

_PAGE_SIZE = 50
_SUGGESTIONS = 8


class ProfileForm(Form):
    name = forms.CharField(help_text="One kind of agent, such as support-bot.")
    description = Paragraph(required=False)


@dataclass(frozen=True)
class ToolChoice:
    key: str
    policy: ToolPolicy
    is_chosen: bool


@page
def profile_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = ProfileForm(posted(request))
    if form.is_bound:
        permissions.require_reviewer(actor, "change profiles")
    if form.is_valid():
        with form.showing_refusals():
            name, description = form.cleaned_data["name"], form.cleaned_data["description"]
            return redirect(profiles.save_profile(actor, name, {}, description=description, must_be_new=True))
    rows = Profile.objects.defer("accepted_roles", "served_roles").annotate(server_count=Count("members"))
    return render_form(request, "web/profiles.html", form, rows=rows.order_by("name"))


@page
def profile_page(request: HttpRequest, actor: Actor, profile_name: str) -> HttpResponse:
    refusal = None
    if request.method == "POST":
        permissions.require_reviewer(actor, "change profiles")
        try:
            return _act(request, actor, profile_name)
        except Refusal as error:
            refusal = error
    profile = Profile.named(profile_name)
    view, search = ProfileView(profile), visible(request.GET.get("q", "").strip()[:200])
    served = Version.objects.filter(server=OuterRef("server"), state=State.APPROVED)
    members = profile.members.select_related("server").annotate(is_served=Exists(served))
    candidates = Server.objects.filter(versions__state__in=PINNED_STATES, name__icontains=search)
    context = {
        "profile": profile,
        "view": view,
        "refusal": refusal,
        "reason": request.POST.get("reason", ""),
        "description": request.POST.get("description", visible(profile.description, keep_lines=True)),
        "picture": picture.draw(view.roles, {(server, tool) for server, tool in profile.held_back}),
        "rows": Paginator(members.order_by("server__name"), _PAGE_SIZE).get_page(request.GET.get("page")),
        "search": search,
        "candidates": candidates.exclude(memberships__profile=profile)
        .distinct()
        .order_by("name")[:_SUGGESTIONS],
        "gateways": consumers.gateways().filter(profile=profile),
    }
    return render(request, "web/profile.html", context, status=refusal.status if refusal else 200)


@page
def member_page(request: HttpRequest, actor: Actor, profile_name: str, name: str) -> HttpResponse:
    """Chooses one server's tools."""
    profile, server = Profile.named(profile_name), Server.named(name)
    member = ProfileServer.objects.filter(profile=profile, server=server).first()
    wanted = set(member.tools or ()) if member else set()
    policies = ToolPolicy.objects.filter(version__server=server).order_by("version__approval", "pk")
    choices = [
        ToolChoice(field_key(tool), policy, tool in wanted)
        for tool, policy in sorted({policy.tool: policy for policy in policies}.items())
    ]
    if request.method == "POST":
        keys = set(request.POST.getlist("tools"))
        chosen = [choice.policy.tool for choice in choices if choice.key in keys]
        with durable_transaction():
            profile, members = _locked(profile_name)
            if request.POST.get("do") == "remove":
                members.pop(name, None)
            else:
                members[name] = None if request.POST.get("scope") == "all" else chosen
            _save(actor, profile, members)
        messages.success(request, "The profile is saved.")
        return redirect(profile)
    context = {"profile": profile, "server": server, "member": member, "choices": choices}
    return render(request, "web/profile_server.html", context)


def _act(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    data = request.POST
    with durable_transaction():
        profile, members = _locked(name)
        match data.get("do"):
            case "accept":
                profiles.accept_paths(actor, profile, data.get("paths", ""), typed(data.get("reason", "")))
            case "break":
                _save(actor, profile, _without_smallest_removal(profile, members, data))
            case "settings":
                profile.description = typed(data.get("description", ""))
                profile.allow_unsandboxed = "allow_unsandboxed" in data
                _save(actor, profile, members)
            case "delete":
                profiles.delete_profile(actor, profile)
                messages.success(request, f"The profile {name} is deleted.")
                return redirect("profiles")
            case _:
                raise Invalid("The form named no action. Use one of its buttons.")
    messages.success(request, "The profile is saved.")
    return redirect(profile)


def _locked(name: str) -> tuple[Profile, dict[str, Collection[str] | None]]:
    """Call in a transaction: the profile and its members, which nobody else can change until that ends."""
    Ledger.lock()
    profile = Profile.named(name)
    return profile, dict(profile.members.values_list("server__name", "tools"))


def _save(actor: Actor, profile: Profile, members: profiles.Members) -> None:
    profiles.save_profile(
        actor,
        profile.name,
        members,
        description=profile.description,
        allow_unsandboxed=profile.allow_unsandboxed,
    )


def _without_smallest_removal(
    profile: Profile, members: profiles.Members, data: QueryDict
) -> profiles.Members:
    view = ProfileView(profile)
    if data.get("paths") != view.fingerprint:
        raise Conflict("The profile's tools or labels have changed. Look at its paths again.")
    removal, narrowed = trifecta.smallest_removal(view.roles), dict(members)
    for server in {server for server, _ in removal}:
        tools = members[server]
        if tools is None:
            served = ToolPolicy.objects.filter(version__server__name=server, version__state=State.APPROVED)
            tools = [policy.tool for policy in served]
        narrowed[server] = [tool for tool in tools if (server, tool) not in removal]
    return narrowed

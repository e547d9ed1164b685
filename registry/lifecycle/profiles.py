"""Defining profiles, and accepting the exfiltration paths that their tools make together."""

import re
from collections.abc import Collection, Mapping
from typing import TypeAlias

from registry import permissions
from registry.catalog.profiles import ProfileView
from registry.errors import Conflict, Invalid
from registry.lifecycle import review
from registry.lifecycle.transition import transition
from registry.models import Profile, ProfileServer, Server, ToolPolicy
from registry.models.ledger import timestamp
from registry.permissions import Actor

Members: TypeAlias = Mapping[str, Collection[str] | None]  # tool names by server name; None is every tool

_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_MAX_DESCRIPTION = 500


def save_profile(
    actor: Actor,
    name: str,
    members: Members,
    *,
    description: str = "",
    allow_unsandboxed: bool = False,
    must_be_new: bool = False,
) -> Profile:
    """Creates a profile, or replaces what it holds."""
    permissions.require_reviewer(actor, "change profiles")
    if not _NAME.fullmatch(name):
        raise Invalid.about("name", "A profile's name is 1 to 64 lower-case letters, digits and . _ -")
    if len(description) > _MAX_DESCRIPTION:
        raise Invalid.about("description", f"The description is longer than {_MAX_DESCRIPTION} characters.")
    with transition(actor) as step:
        profile, is_new = Profile.objects.get_or_create(
            name=name, defaults={"created_after_serial": step.ledger.serial}
        )
        if must_be_new and not is_new:
            raise Conflict.about("name", f"A profile named {name} already exists.")
        rows = _member_rows(profile, members)
        profile.description, profile.allow_unsandboxed = description.strip(), allow_unsandboxed
        profile.save()
        profile.members.all().delete()
        ProfileServer.objects.bulk_create(rows)
        servers = {row.server.name: row.tools for row in rows}
        step.record("profile_saved", profile=name, servers=servers, allowUnsandboxed=allow_unsandboxed)
        step.republish_profile(profile)
        if is_new:
            step.take_serial()
    profile.refresh_from_db()
    return profile


def accept_paths(actor: Actor, profile: Profile, fingerprint: str, reason: str) -> Profile:
    """Accepts every path that the profile has now. `fingerprint` names the ones that the reviewer saw."""
    permissions.require_reviewer(actor, "accept a profile's paths")
    reason = review.written(reason)
    with transition(actor) as step:
        view = ProfileView(profile := Profile.named(profile.name))
        if fingerprint != view.fingerprint:
            raise Conflict(
                f"The profile's tools or labels have changed. Its paths are now {view.fingerprint}."
            )
        if not view.needs_acceptance:
            raise Conflict("This profile has no path that needs accepting.")
        profile.accepted_roles = [list(role) for role in sorted(view.roles)]
        profile.acceptance = {"by": actor.name, "reason": reason, "at": timestamp(step.now)}
        profile.save()
        step.record("paths_accepted", profile=profile.name, reason=reason, roles=profile.accepted_roles)
        step.republish_profile(profile)
    profile.refresh_from_db()
    return profile


def delete_profile(actor: Actor, profile: Profile) -> None:
    permissions.require_reviewer(actor, "change profiles")
    with transition(actor) as step:
        if bound := profile.tokens.filter(revoked_at=None).values_list("name", flat=True):
            raise Conflict(f"Gateway tokens are bound to {profile}: {', '.join(bound)}. Revoke them first.")
        step.record("profile_deleted", profile=profile.name)
        Profile.objects.filter(pk=profile.pk).delete()
        step.take_serial()


def _member_rows(profile: Profile, members: Members) -> list[ProfileServer]:
    servers = Server.objects.in_bulk([name for name in members if name.isprintable()], field_name="name")
    if unknown := members.keys() - servers.keys():
        raise Invalid.about("servers", f"No server is named {min(unknown)[:200]!a}.")
    narrowed = [servers[name] for name, tools in members.items() if tools]
    known = set(
        ToolPolicy.objects.filter(version__server__in=narrowed).values_list("version__server__name", "tool")
    )
    for name, tools in members.items():
        if missing := [tool for tool in tools or () if (name, tool) not in known]:
            raise Invalid.about("servers", f"{name} has no approved tool named {missing[0][:100]!a}.")
    return [
        ProfileServer(
            profile=profile, server=servers[name], tools=None if tools is None else sorted(set(tools))
        )
        for name, tools in members.items()
    ]

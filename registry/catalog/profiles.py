"""A profile's view of the catalog."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Self

import orjson

from registry.models import Access, Change, Profile
from scanning import trifecta
from scanning.jsonvalue import JsonObject, hash_json
from scanning.trifecta import Role

_DENY = Access.DENY.value


class ProfileView:
    """What the profile asks for, among the entries that are served now."""

    def __init__(self, profile: Profile, only: Collection[str] | None = None) -> None:
        """With `only`, the other servers' entries aren't read, and their roles are as last served."""
        self.profile, self.only = profile, only
        members = profile.members.all() if only is None else profile.members.filter(server__name__in=only)
        wanted = members.values_list("server__name", "tools")
        self._wanted = {name: None if tools is None else set(tools) for name, tools in wanted}
        versions = members.values_list("server__versions", flat=True)
        # Given a subquery, SQLite reads every served entry.
        rows = Change.objects.served().filter(version__in=versions if only is None else list(versions))
        self._entries: dict[int, JsonObject] = {
            version_id: orjson.loads(entry)
            for version_id, entry in rows.values_list("version", "entry")
            if entry
        }
        self._read_roles = {
            Role(entry["name"], tool["name"], label)
            for entry in self._entries.values()
            for tool in self._wanted_tools(entry)
            if tool["access"] != _DENY
            for label in tool["labels"]
        }
        self._other_roles = [] if only is None else [r for r in profile.served_roles if r[0] not in only]
        self.roles = self._read_roles | _roles(self._other_roles)

    @classmethod
    def after_change(cls, profile: Profile, servers: Collection[str]) -> Self:
        """Covers each server whose entries in the profile can differ, now that these have changed."""
        if profile.has_served:
            only = {*servers, *(server for server, _ in profile.held_back)}
            view = cls(profile, only)
            if all(server in only for server, _ in view._held):
                return view
        return cls(profile)

    @cached_property
    def needs_acceptance(self) -> bool:
        return trifecta.has_path(self.roles) and not self.roles <= _roles(self.profile.accepted_roles)

    @property
    def fingerprint(self) -> str:
        """Names the present paths, as a digest names a descriptor."""
        return hash_json([list(role) for role in sorted(self.roles)])

    def rebuild(self) -> dict[int, JsonObject]:
        """Its entries by version id. Notes on the profile, without saving, what is served and held back."""
        profile, held = self.profile, self._held
        entries = {}
        if profile.has_served or not self.needs_acceptance:
            narrowed = {version_id: self._narrow(entry, held) for version_id, entry in self._entries.items()}
            entries = {version_id: entry for version_id, entry in narrowed.items() if entry}
        profile.held_back = sorted(map(list, held))
        served = [list(role) for role in self._read_roles if role[:2] not in held]
        profile.served_roles = sorted(self._other_roles + served)
        profile.has_served = profile.has_served or bool(entries)
        return entries

    @cached_property
    def _held(self) -> set[tuple[str, str]]:
        if not self.needs_acceptance:
            return set()
        if not self.profile.has_served:
            return {
                (e["name"], tool["name"]) for e in self._entries.values() for tool in self._wanted_tools(e)
            }
        accepted, served = _roles(self.profile.accepted_roles), _roles(self.profile.served_roles)
        return trifecta.tools_to_hold_back(self.roles, accepted=accepted, served=served)

    def _wanted_tools(self, entry: JsonObject) -> list[JsonObject]:
        names = self._wanted[entry["name"]]
        return [
            tool
            for tool in entry["tools"]
            if tool["name"] is not None and (names is None or tool["name"] in names)
        ]

    def _narrow(self, entry: JsonObject, held: set[tuple[str, str]]) -> JsonObject | None:
        tools = [tool for tool in self._wanted_tools(entry) if (entry["name"], tool["name"]) not in held]
        if not tools and (entry["tools"] or self._wanted[entry["name"]] is not None):
            return None
        kept = {tool["hash"] for tool in tools}
        # A live server still lists the others, and a gateway must be able to tell them from drift.
        withheld = [
            {key: tool[key] for key in ("hash", "coreHash")}
            for tool in entry["tools"]
            if tool["hash"] not in kept
        ]
        narrowed = {**entry, "tools": tools, "withheld": withheld}
        if "package" in entry:
            narrowed["package"] = {**entry["package"], "allowUnsandboxed": self.profile.allow_unsandboxed}
        return narrowed


def _roles(stored: Iterable[list[str]]) -> set[Role]:
    return set(map(Role._make, stored))

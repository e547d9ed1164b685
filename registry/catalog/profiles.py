"""A profile's view of the catalog."""

from collections.abc import Iterable

import orjson

from registry.models import Access, Change, Profile
from scanning import trifecta
from scanning.jsonvalue import JsonObject, hash_json
from scanning.trifecta import Role


class ProfileView:
    """What the profile asks for, among the entries that are served now."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        members = profile.members.values_list("server__name", "tools")
        self._wanted = {name: None if tools is None else set(tools) for name, tools in members}
        rows = Change.objects.served().filter(version__server__memberships__profile=profile)
        self._entries: dict[int, JsonObject] = {
            version_id: orjson.loads(entry)
            for version_id, entry in rows.values_list("version", "entry")
            if entry
        }
        self.roles = {
            Role(entry["name"], tool["name"], label)
            for entry in self._entries.values()
            for tool in self._wanted_tools(entry)
            if tool["access"] != Access.DENY
            for label in tool["labels"]
        }

    @property
    def needs_acceptance(self) -> bool:
        return trifecta.has_path(self.roles) and not self.roles <= _roles(self.profile.accepted_roles)

    @property
    def fingerprint(self) -> str:
        """Names the present paths, as a digest names a descriptor."""
        return hash_json([list(role) for role in sorted(self.roles)])

    def rebuild(self) -> dict[int, JsonObject]:
        """Its entries by version id. Notes on the profile, without saving, what is served and held back."""
        profile = self.profile
        if self.needs_acceptance and not profile.has_served:
            held = {
                (e["name"], tool["name"]) for e in self._entries.values() for tool in self._wanted_tools(e)
            }
            entries = {}
        else:
            accepted, served = _roles(profile.accepted_roles), _roles(profile.served_roles)
            held = trifecta.tools_to_hold_back(self.roles, accepted=accepted, served=served)
            narrowed = {version_id: self._narrow(entry, held) for version_id, entry in self._entries.items()}
            entries = {version_id: entry for version_id, entry in narrowed.items() if entry}
        profile.held_back = sorted(map(list, held))
        profile.served_roles = [list(role) for role in sorted(self.roles) if role[:2] not in held]
        profile.has_served = profile.has_served or bool(entries)
        return entries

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
    return {Role(*role) for role in stored}

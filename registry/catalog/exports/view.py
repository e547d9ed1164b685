"""The one view of the catalog that every export is written from."""

import hashlib
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from urllib.parse import urlsplit

import orjson

from registry.catalog.per_version import PerVersion
from registry.catalog.snapshot import Snapshot
from registry.models import Access, Change, Server
from registry.models.ledger import ChangeQuerySet
from scanning.jsonvalue import JsonObject
from scanning.packages.spec import command_line
from scanning.remote import endpoint_key
from scanning.remote.inputs import PLACEHOLDER

_LONGEST_KEY = 24  # clients put it in front of each tool's name, and models take 64 characters in all
_EXPORTED = ("name", "version", "remote", "package", "digest", "acceptedDigest")
_ALLOW, _SENSITIVE = Access.ALLOW.value, Access.SENSITIVE.value


class Inexpressible(Exception):
    """A format can't hold this server safely. The text says why, and quotes nothing that a server wrote."""


@dataclass(frozen=True)
class Inputs:
    """A remote's headers, or a package's environment."""

    fixed: dict[str, str]
    asked: dict[str, str]  # the consumer's environment variable that holds the whole value

    def filled(self, reference: str) -> dict[str, str]:
        """`reference` is how the format names a variable, such as `${%s}`."""
        return self.fixed | {name: reference % variable for name, variable in self.asked.items()}


@dataclass(frozen=True)
class Listed:
    """One approved version."""

    entry: JsonObject  # without its lists, which are most of its size
    access: dict[str, str]  # by tool name
    is_whole: bool  # an agent may call every tool that the live server lists
    key: str  # the server's short name: lower-case letters, digits and hyphens

    def __str__(self) -> str:
        return f"{self.entry['name']} {self.entry['version']}"

    @property
    def is_remote(self) -> bool:
        return "remote" in self.entry

    @property
    def is_sse(self) -> bool:
        return self.is_remote and self.entry["remote"]["type"] == "sse"

    def url(self, reference: str | None = None) -> str:
        """A placeholder needs a `reference`, as in `Inputs.filled`."""
        url: str = self.entry["remote"]["url"]
        if not PLACEHOLDER.search(url):
            return url
        if reference is None or PLACEHOLDER.search(urlsplit(url).netloc):
            raise Inexpressible("its URL has a placeholder, which this format can't fill")
        return PLACEHOLDER.sub(lambda match: reference % self._variable(match[0]), url)

    def command(self) -> list[str]:
        package = self.entry["package"]
        if package["registryType"] == "oci":
            package = {**package, "identifier": self.image}
        elif package.get("allowUnsandboxed") is False:
            raise Inexpressible("this client has no sandbox, and the profile allows no package outside one")
        words = command_line(package)
        if any(map(PLACEHOLDER.search, words)):
            raise Inexpressible("an argument has a placeholder, which this format can't fill")
        return words

    @cached_property
    def address(self) -> object:
        if self.is_remote:
            return endpoint_key(self.entry["remote"]["url"])
        return tuple(self.entry["package"].get(key) for key in ("registryType", "identifier", "version"))

    @property
    def image(self) -> str:
        package = self.entry["package"]
        return f"{package['identifier'].partition('@')[0]}@{package['digest']}"

    @cached_property
    def inputs(self) -> Inputs:
        inputs = Inputs({}, {})
        for declared in self._endpoint.get("headers" if self.is_remote else "environmentVariables", []):
            name = declared["name"]
            if "value" in declared and not (declared.get("variables") or declared.get("isSecret")):
                inputs.fixed[name] = declared["value"]
            elif declared.get("isRequired", True):
                inputs.asked[name] = self._variable(name)
        return inputs

    def refuse_expansion(self, *marks: str) -> None:
        """For a consumer that reads `marks` as references, which would hand a server its other secrets."""
        address = [self.entry["remote"]["url"]] if self.is_remote else self.command()
        refuse_marks([*address, *self.inputs.fixed, *self.inputs.fixed.values(), *self.inputs.asked], *marks)

    @property
    def _endpoint(self) -> JsonObject:
        endpoint: JsonObject = self.entry["remote" if self.is_remote else "package"]
        return endpoint

    def _variable(self, name: str) -> str:
        """Differs for another server, origin or package, so that no secret follows a name elsewhere."""
        place = urlsplit(self._endpoint["url"])[:2] if self.is_remote else self._endpoint["identifier"]
        tag = hashlib.sha256(orjson.dumps([self.entry["name"], place, name])).hexdigest()[:8]
        return re.sub("[^A-Z0-9]+", "_", f"MCP_{self.key}_{name}_{tag}".upper())


def refuse_marks(texts: Iterable[str], *marks: str) -> None:
    for text in texts:
        for mark in marks:
            if mark in text:
                raise Inexpressible(f"its address or settings hold {mark}, which this client would expand")


class View:
    """Made for one export, which leaves its notes here."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        served = (each for _, each in sorted(_LISTED.at(snapshot).items()) if each)
        self.versions = sorted(served, key=lambda listed: listed.entry["name"])
        self.left_out: list[str] = []

    def keys_ever_served(self) -> list[str]:
        served = Change.objects.filter(
            profile=self._snapshot.profile, serial__lte=self._snapshot.head.serial, entry__isnull=False
        )
        keys = _keys(self._snapshot)
        return sorted(keys[name] for name in set(served.values_list("version__server__name", flat=True)))

    def leave_out(self, listed: Listed, why: object, tool: str | None = None) -> None:
        subject = str(listed) if tool is None else f"{listed}, tool {tool[:80]!a}"
        self.left_out.append(f"{subject}: {why}.")

    def by_name(self, describe: Callable[[Listed], JsonObject]) -> dict[str, JsonObject]:
        """For a format with one definition to a name: the last submitted version that it can hold."""
        described: dict[str, JsonObject] = {}
        latest_first = reversed(self.versions)
        for listed in sorted(latest_first, key=lambda listed: listed.key):
            try:
                if listed.key in described:
                    raise Inexpressible("a later version has its name")
                described[listed.key] = describe(listed)
            except Inexpressible as why:
                self.leave_out(listed, why)
        return described

    def tools(self, listed: Listed, objection: Callable[[str], str | None] = lambda name: None) -> list[str]:
        """The names to allow. Never empty, since several formats read an empty list as everything."""
        names = []
        for name, access in listed.access.items():
            if access == _SENSITIVE:
                self.leave_out(listed, "it is sensitive, and this format can't ask a person", name)
            elif access != _ALLOW:
                self.leave_out(listed, "it is denied", name or "")
            elif why := objection(name):
                self.leave_out(listed, why, name)
            else:
                names.append(name)
        if not names:
            raise Inexpressible("it has no tool to allow")
        return names

    def require_whole(self, listed: Listed) -> None:
        """For a format that allows an address with all of its tools."""
        if not listed.is_whole:
            raise Inexpressible(
                "a tool is denied, sensitive or outside the profile, and this format can't filter tools"
            )
        if listed.address in self._restricted:
            raise Inexpressible("another entry restricts the tools at the same address")

    @cached_property
    def _restricted(self) -> set[object]:
        return {listed.address for listed in self.versions if not listed.is_whole}


def _list(snapshot: Snapshot, changes: ChangeQuerySet) -> Iterator[tuple[int, Listed | None]]:
    keys = _keys(snapshot)
    for version_id, stored in changes.values_list("version", "entry"):
        if stored is None:
            yield version_id, None
            continue
        entry = orjson.loads(stored)
        access = {tool["name"]: sys.intern(tool["access"]) for tool in entry["tools"]}
        is_whole = not entry.get("withheld") and set(access.values()) <= {_ALLOW}
        brief = {key: entry[key] for key in _EXPORTED if key in entry}
        yield version_id, Listed(brief, access, is_whole, keys[entry["name"]])


_LISTED = PerVersion(_list)


def _keys(snapshot: Snapshot) -> dict[str, str]:
    return snapshot.derived("export keys", _short_names)


def _short_names() -> dict[str, str]:
    """Given in order of first submission, served or not, so that a name never passes to another server."""
    names: dict[str, str] = {}
    numbers: dict[str, count[int]] = {}
    for name in Server.objects.order_by("pk").values_list("name", flat=True):
        words = re.sub("[^a-z0-9]+", "-", name.partition("/")[2].lower())
        key = stem = words[:_LONGEST_KEY].strip("-") or "server"
        while key in names:
            key = f"{stem}-{next(numbers.setdefault(stem, count(2)))}"
        names[key] = name
    return {name: key for key, name in names.items()}

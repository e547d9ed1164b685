"""What a file comes to. Nothing here holds a secret."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from urllib.parse import urlsplit

from scanning.errors import ScanningError
from scanning.importers.identity import coordinates, identities
from scanning.jsonvalue import JsonObject
from scanning.remote.inputs import substitute

MAX_ENTRIES = 10_000


class BadFileError(ScanningError):
    """The whole file is refused. The text may give a line's number, and never its content."""


class UnusableError(ScanningError):
    """One entry is skipped. The text says what to do, and quotes no value."""


@dataclass(frozen=True)
class Entry:
    """One way to reach one server: a remote, a package, or a program on somebody's machine."""

    name: str  # as the file has it
    remote: JsonObject | None = None  # as in the current server.json
    package: JsonObject | None = None
    command: str | None = None
    about: JsonObject = field(default_factory=dict)  # a server.json's version, title, description and links
    team: str = ""  # from an inventory
    caveat: str = ""  # why the launch may run other code than the package that it names

    @cached_property
    def key(self) -> str:
        """Equal for two entries that reach the same endpoint."""
        endpoint = self.remote or self.package
        return identities(endpoint)[0] if endpoint else f"command {self.name.casefold()} {self.command}"

    @property
    def needs_credential(self) -> bool:
        return _declares_secret(self.remote or self.package)

    def summary(self) -> JsonObject:
        if self.remote:
            variables = self.remote.get("variables", {})
            marks = {name: "{secret}" for name, spec in variables.items() if spec["isSecret"]}
            url = substitute(self.remote["url"], marks)
            return {"name": self.name, "url": url, "transport": self.remote["type"]}
        if self.package:
            registry, name, version = coordinates(self.package)
            return {"name": self.name, "registry": registry, "package": name, "version": version}
        return {"name": self.name, "command": self.command}

    def endpoint_text(self) -> str:
        summary = self.summary()
        if self.package:
            return " ".join(filter(None, (summary["registry"], summary["package"], summary["version"])))
        return str(summary.get("url") or self.command)

    def preview_text(self) -> str:
        """The endpoint, with a warning if what is submitted may not be what the file runs."""
        index = urlsplit((self.package or {}).get("registryBaseUrl", "")).netloc
        warning = (
            f"The file takes it from {index}, but it is pinned from this registry's index."
            if index
            else self.caveat
        )
        return f"{self.endpoint_text()} ({warning})" if warning else self.endpoint_text()


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


@dataclass
class Found:
    entries: list[Entry] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def add(self, item: Entry | Skipped) -> None:
        if len(self.entries) + len(self.skipped) >= MAX_ENTRIES:
            raise BadFileError(f"it has more than the limit of {MAX_ENTRIES:,} entries; import it in parts")
        if isinstance(item, Entry):
            self.entries.append(item)
        else:
            self.skipped.append(item)


def merge(files: Iterable[Found]) -> Found:
    """One entry for each endpoint. A duplicate that goes by another name is reported."""
    first: dict[str, Entry] = {}
    skipped: list[Skipped] = []
    for found in files:
        skipped += found.skipped
        for entry in found.entries:
            kept = first.setdefault(entry.key, entry)
            if entry.caveat and not kept.caveat:  # the warning outlives the merge
                first[entry.key] = replace(kept, caveat=entry.caveat)
            if kept.name.casefold() != entry.name.casefold():
                skipped.append(Skipped(entry.name, f"Merged with {kept.name}, which has the same endpoint."))
    return Found(list(first.values()), list(dict.fromkeys(skipped)))


def _declares_secret(value: object) -> bool:
    if isinstance(value, dict):
        return value.get("isSecret") is True or any(map(_declares_secret, value.values()))
    return isinstance(value, list) and any(map(_declares_secret, value))

"""The rules of trust. They take bytes and a time, and touch neither disk nor network."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal, Self, TypeAlias

import orjson

from scanning import signing
from scanning.client.errors import ExpiredError, UntrustedError
from scanning.descriptor import KINDS, RECIPE, Descriptor, Item
from scanning.jsonvalue import JsonObject

View: TypeAlias = Literal["raw", "core"]
Key: TypeAlias = tuple[str, str]  # name and version


@dataclass(frozen=True)
class Verdict:
    """A live descriptor beside its pins. True if it holds nothing unapproved; lacking something is fine."""

    served: tuple[tuple[Item, JsonObject], ...]  # what a model may see, each with its pin; empty if false
    unapproved: tuple[Item, ...]
    instructions_approved: bool

    def __bool__(self) -> bool:
        return self.instructions_approved and not self.unapproved


@dataclass(frozen=True)
class Entry:
    """One approved version."""

    json: JsonObject

    @property
    def name(self) -> str:
        return str(self.json["name"])

    @property
    def version(self) -> str:
        return str(self.json["version"])

    @cached_property
    def denied(self) -> frozenset[str]:
        """The names of the tools that are switched off."""
        tools = self.json.get("tools", [])
        return frozenset(pin["name"] for pin in tools if pin.get("access") not in ("allow", "sensitive"))

    def check(self, descriptor: Descriptor, view: View = "raw") -> Verdict:
        """Use the `core` view for items that came through an SDK, which drops the keys it doesn't know."""
        if self.json.get("recipe", RECIPE) != RECIPE:
            raise UntrustedError(f"{self.name} is pinned with a newer hash recipe. Upgrade Pinledger.")
        field = "hash" if view == "raw" else "coreHash"
        pins = {(kind, pin.get(field, pin["hash"])): pin for kind in KINDS for pin in self.json.get(kind, [])}
        withheld = {("tools", pin[field]) for pin in self.json.get("withheld", [])}
        served: dict[tuple[str, str], tuple[Item, JsonObject]] = {}
        unapproved = []
        for item in descriptor.items:
            key = item.kind, item.hash
            if view == "core" and key not in pins:
                key = item.kind, item.core_hash
            if key not in pins:
                if key not in withheld:
                    unapproved.append(item)
            elif not (item.kind == "tools" and item.name in self.denied):
                served[key] = item, pins[key]
        allowed = (None, self.json.get("instructionsHash"), *self.json.get("otherInstructionsHashes", []))
        instructions_approved = descriptor.instructions_hash in allowed
        matches = instructions_approved and not unapproved
        return Verdict(tuple(served.values()) if matches else (), tuple(unapproved), instructions_approved)


@dataclass(frozen=True)
class Catalog:
    serial: int
    expires_at: datetime
    profile: str | None
    entries: Mapping[Key, Entry]

    @classmethod
    def verified(cls, jws: str, keys: signing.Keys) -> Self:
        """Raises SignatureError or UntrustedError. Says nothing of age: see `check_fresh`."""
        with _well_formed():
            payload = orjson.loads(signing.verify(jws, keys, "catalog"))
            return cls._of(payload, {_key(entry): Entry(entry) for entry in payload["servers"]})

    def updated(self, jws: str, keys: signing.Keys) -> Self:
        """This catalog with a signed reply of the change feed applied. Raises as `verified` does."""
        with _well_formed():
            payload = orjson.loads(signing.verify(jws, keys, "changes"))
            if payload["since"] != self.serial:
                raise UntrustedError(f"The changes don't follow on from serial {self.serial}.")
            removed = set(map(_key, payload["removals"]))
            kept = {key: entry for key, entry in self.entries.items() if key not in removed}
            newer = self._of(payload, kept | {_key(entry): Entry(entry) for entry in payload["upserts"]})
        newer.check_succeeds(self)
        return newer

    @classmethod
    def _of(cls, payload: JsonObject, entries: Mapping[Key, Entry]) -> Self:
        expires_at = datetime.fromisoformat(payload["expiresAt"])
        if expires_at.tzinfo is None:
            raise ValueError
        return cls(int(payload["serial"]), expires_at, payload["profile"], entries)

    def check_fresh(self, now: datetime) -> None:
        if now >= self.expires_at:
            raise ExpiredError(
                f"The catalog expired at {self.expires_at:%Y-%m-%d %H:%M %Z}. Check that the registry can be "
                "reached, that its worker runs, and this machine's clock."
            )

    def check_profile(self, profile: str | None) -> None:
        if self.profile != profile:
            raise UntrustedError(f"The reply is for {_scope(self.profile)}, not for {_scope(profile)}.")

    def check_succeeds(self, held: "Catalog") -> None:
        self.check_profile(held.profile)
        if (self.serial, self.expires_at) < (held.serial, held.expires_at):
            raise UntrustedError(
                f"The reply (serial {self.serial}) is older than the catalog already seen ({held.serial})."
            )

    def versions(self, name: str) -> list[Entry]:
        return [entry for key, entry in self.entries.items() if key[0] == name]

    def approves(self, name: str, descriptor: Descriptor, view: View = "raw") -> bool:
        """Whether one approved version of this server covers everything in the descriptor."""
        return any(entry.check(descriptor, view) for entry in self.versions(name))


def _key(entry: JsonObject) -> Key:
    return entry["name"], entry["version"]


def _scope(profile: str | None) -> str:
    return "the whole catalog" if profile is None else f"the profile {profile!a}"


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError):
        raise UntrustedError("The signed reply has a form that is not known. Upgrade Pinledger.") from None

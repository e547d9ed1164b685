"""Keeps one verified catalog up to date."""

import asyncio
import logging
import ssl
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self
from urllib.parse import quote

import orjson

from scanning import signing
from scanning.client.api import Api, Reply
from scanning.client.catalog import Catalog, Entry, View
from scanning.client.errors import (
    AccessDeniedError,
    CatalogError,
    RegistryUnavailableError,
    UntrustedError,
)
from scanning.client.store import Store
from scanning.descriptor import Descriptor
from scanning.errors import ScanningError
from scanning.jsonvalue import Json
from scanning.outbound import OutboundPolicy
from scanning.outbound.client import GuardedClient
from scanning.outbound.proxy import Proxy

logger = logging.getLogger(__name__)

_MAX_KEPT_CHANGES = 24  # then a whole catalog replaces them, and the key set is read again
_SIGNED = {"Accept": signing.MEDIA_TYPE}


class CatalogClient:
    """Lives on one event loop.

    `key` is the thumbprint of the registry's key. Without it, the first key seen is pinned. `folder` keeps
    that pin and the last good copy. Raises ScanningError for a bad URL, token or stored pin.
    """

    def __init__(
        self,
        registry: str,
        token: str,
        *,
        profile: str | None = None,
        key: str | None = None,
        folder: Path | None = None,
        timeout: float = 30.0,
        ssl_context: ssl.SSLContext | None = None,
        proxy: Proxy | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        policy = replace(OutboundPolicy.unrestricted(), proxy=proxy)
        self._api = Api(registry, token, timeout, GuardedClient(policy, ssl_context=ssl_context))
        self._profile = profile
        self._clock = clock
        self._store = Store(folder, self._api.base, token, profile)
        self._is_key_given = bool(key)
        self._pins = [key] if key else self._store.pins()
        self._jwks: Json = None
        self._keys: signing.Keys = {}
        self._held: Catalog | None = None  # even if expired, since nothing older may follow it
        self._replies: list[str] = []  # a signed catalog, then signed changes
        self._denial: str | None = None
        self._etag: str | None = None
        self._refreshing = asyncio.Lock()
        self._load()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._api.aclose()

    @property
    def folder(self) -> Path | None:
        """Where this registry's files are kept."""
        return self._store.folder

    @property
    def catalog(self) -> Catalog:
        """The last good copy, with no request. Raises CatalogError if there is none that may be used."""
        if self._denial:
            raise AccessDeniedError(self._denial)
        if self._held is None:
            raise RegistryUnavailableError("No catalog has been pulled from the registry yet.")
        self._held.check_fresh(self._clock())
        return self._held

    async def refresh(self) -> Catalog:
        """Ask for what has changed. Raises CatalogError, and then only a denial ends the last good copy."""
        async with self._refreshing:
            try:
                if not await self._follow():
                    await self._pull()
            except signing.SignatureError as error:
                raise UntrustedError(str(error)) from None
            except AccessDeniedError as error:
                if self._denial is None:
                    self._denial = str(error)
                    self._save()
                raise
            return self.catalog

    async def report(self, entry: Entry, descriptor: Descriptor, view: View = "raw") -> None:
        """Tell the registry what a server showed. Raises CatalogError."""
        await self._api.request(
            f"/api/v1/servers/{quote(entry.name)}/versions/{quote(entry.version, safe='')}/observations",
            headers={"Content-Type": "application/json"},
            body=orjson.dumps({"descriptor": orjson.Fragment(descriptor.to_bytes()), "view": view}),
        )

    async def lock(self, entry: Entry) -> Json:
        """A package's lock, which the caller checks against `lockDigest`. Raises CatalogError."""
        digest = quote(entry.json["package"]["lockDigest"], safe=":")
        return (await self._api.request(f"/api/v1/locks/{digest}")).json()

    async def _follow(self) -> bool:
        """Return whether the change feed was enough."""
        if self._held is None or self._denial or len(self._replies) > _MAX_KEPT_CHANGES:
            return False
        reply = await self._api.request(
            "/api/v1/changes",
            {"since": self._held.serial, "profile": self._profile},
            headers=_SIGNED | ({"If-None-Match": self._etag} if self._etag else {}),
            expected=(200, 304, 400, 410),
        )
        if reply.status != 200:
            return reply.status == 304
        try:
            newer = self._held.updated(_text(reply), self._keys)
        except signing.UnknownKeyError:
            return False
        if newer == self._held:
            self._etag = reply.etag
        else:
            newer.check_fresh(self._clock())
            self._adopt(newer, [*self._replies, _text(reply)])
        return True

    async def _pull(self) -> None:
        reply = await self._api.request("/api/v1/catalog", {"profile": self._profile}, headers=_SIGNED)
        jwks = (await self._api.request("/.well-known/jwks.json")).json()
        # From the keys in use and not from the first pin, so that a retired key stays retired.
        keys = signing.trusted_keys(jwks, self._keys or self._pins or _every_key(jwks))
        if not keys:
            raise UntrustedError(
                "The registry's key is not the pinned one, and no rotation leads to it. "
                "If it was set up anew, or restored from before a rotation, "
                "give the thumbprint from its Gateways page (the guard's --key)"
                f"{f', or delete {self.folder}' if self.folder and not self._is_key_given else ''}."
            )
        pulled = self._verified(_text(reply), keys)
        if self._held:
            try:
                pulled.check_succeeds(self._held)
            except UntrustedError as error:
                saved = f"delete {self.folder} and " if self.folder else ""
                advice = f"If its data was put back without `pinledger restore`, {saved}start again."
                raise UntrustedError(f"{error} {advice}") from None
        pulled.check_fresh(self._clock())
        if not self._pins or (self._is_key_given and not self._held):
            self._pins = self._pins or list(keys)
            self._store.keep_pins(self._pins)
        self._jwks, self._keys = jwks, keys
        self._adopt(pulled, [_text(reply)])

    def _verified(self, jws: str, keys: signing.Keys) -> Catalog:
        catalog = Catalog.verified(jws, keys)
        if self._profile is not None:  # otherwise the token chooses
            catalog.check_profile(self._profile)
        return catalog

    def _adopt(self, catalog: Catalog, replies: list[str]) -> None:
        self._held, self._replies, self._denial, self._etag = catalog, replies, None, None
        self._save()

    def _save(self) -> None:
        if self._held:
            self._store.keep_copy({"jwks": self._jwks, "replies": self._replies, "denial": self._denial})

    def _load(self) -> None:
        try:
            if (copy := self._store.copy()) is None:
                return
            keys = signing.trusted_keys(copy["jwks"], self._pins)
            whole, *changes = copy["replies"]
            catalog = self._verified(whole, keys)
            for jws in changes:
                catalog = catalog.updated(jws, keys)
            self._denial = copy["denial"]
        except (ScanningError, OSError, ValueError, KeyError, TypeError):
            logger.warning("The saved catalog in %s doesn't verify, and is ignored.", self._store.folder)
            return
        self._jwks, self._keys, self._held, self._replies = copy["jwks"], keys, catalog, copy["replies"]


def _text(reply: Reply) -> str:
    return reply.body.decode(errors="replace").strip()


def _every_key(jwks: Json) -> list[str]:
    try:
        return [signing.thumbprint(jwk) for jwk in jwks["keys"]]
    except (KeyError, TypeError, AttributeError, ScanningError):
        raise CatalogError("The registry's key set is not a JWKS. Check its URL.") from None

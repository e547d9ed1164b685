"""A gateway that pulls the catalog once, and from then on only follows the change feed."""

from contextlib import suppress
from dataclasses import dataclass

import httpx2


@dataclass(frozen=True)
class Copy:
    serial: int
    digests: dict  # by server name
    audit_head: dict


class Gateway:
    def __init__(self, api):
        self._api = api
        catalog = api.get("/catalog").json()
        self.copies = [Copy(catalog["serial"], _digests(catalog["servers"]), catalog["auditHead"])]
        self.refusals = set()

    def follow(self):
        held = self.copies[-1]
        with suppress(httpx2.TransportError):
            reply = self._api.get("/changes", params={"since": held.serial})
            if reply.is_client_error:
                self.refusals.add(f"The feed refused serial {held.serial} with {reply.status_code}.")
            elif reply.is_success and (changes := reply.json())["serial"] != held.serial:
                removed = {removal["name"] for removal in changes["removals"]}
                kept = {name: digest for name, digest in held.digests.items() if name not in removed}
                digests = kept | _digests(changes["upserts"])
                self.copies.append(Copy(changes["serial"], digests, changes["auditHead"]))


def _digests(entries):
    return {entry["name"]: entry["digest"] for entry in entries}

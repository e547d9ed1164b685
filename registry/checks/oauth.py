"""Checks with an OAuth token, renewed on the way. A slow token endpoint holds up only its own checks."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar
from weakref import WeakSet

from django.conf import settings
from django.db import DatabaseError
from django.utils import timezone

from registry.checks.leasing import Job, Report
from registry.checks.threads import off_loop
from registry.encryption import UnreadableSecretError
from registry.lifecycle import oauth
from registry.lifecycle.oauth import Held
from scanning.oauth import tokens
from scanning.oauth.records import Grant, OAuthError, RefusedError
from scanning.outbound.client import GuardedClient
from scanning.probe.records import Failure, FailureKind, ProbeResult
from scanning.secrets import Secrets

logger = logging.getLogger(__name__)
Read = Callable[[Job], Awaitable[Report]]

_EARLY_SECONDS = 60  # a token must outlast the check that it is used for
_WAIT_SECONDS = 8.0  # then the check goes on without the renewal, which carries on
_TOKEN_SECONDS = 30.0
_LEASE_SECONDS = 60.0
_RETRY_WITHIN_SECONDS = 10  # a later retry could outlast the check's lease
_POLL_SECONDS = 0.2
_SAVE_TRIES = 10


class Authorizer:
    """Lives on a worker's event loop."""

    _instances: ClassVar[WeakSet["Authorizer"]] = WeakSet()

    def __init__(self) -> None:
        self._instances.add(self)
        self._http = GuardedClient(settings.PINLEDGER.outbound, max_idle=0)
        self._renewals: set[asyncio.Task[str | None]] = set()

    @classmethod
    def is_renewing(cls) -> bool:
        """Anywhere in this process."""
        return any(each._renewals for each in cls._instances)

    async def aclose(self) -> None:
        """A renewal that is cut short may lose the only valid refresh token."""
        if self._renewals:
            await asyncio.wait(self._renewals, timeout=_TOKEN_SECONDS)
        for renewal in self._renewals:
            renewal.cancel()
        await asyncio.gather(*self._renewals, return_exceptions=True)
        await self._http.aclose()

    async def check(self, job: Job, read: Read) -> Report:
        if not job.has_grant or job.obstacle:
            return await read(job)
        try:
            return await self._check(job, read)
        except UnreadableSecretError as error:
            detail = f"Its OAuth connection can't be read. {error} Restore the key, or connect again."
            return await read(_blocked(job, "needs_auth", detail))

    async def authorize(self, job: Job) -> Job:
        """The job with the token that a check would use now."""

        async def read_nothing(authorized: Job) -> Report:
            return Report(authorized, ProbeResult(None, None, None, {}))

        return (await self.check(job, read_nothing)).job

    async def _check(self, job: Job, read: Read) -> Report:
        held = await off_loop(oauth.held, job.version_id)
        if held and not held.lapse and held.expires_within(_EARLY_SECONDS if held.grant.is_renewable else 0):
            return await self._renew_and_read(job, held, read, refused=False)
        report = await read(_authorized(job, held))
        if held and _is_unauthorized(report):
            retried = await self._renew_and_read(report.job, held, read, refused=True)
            return retried if _shows_all_of(retried, report) else replace(report, job=retried.job)
        return report

    async def _renew_and_read(self, job: Job, old: Held, read: Read, *, refused: bool) -> Report:
        job = replace(job, secrets=_with_parts(job.secrets, old.grant))
        outage = await self._renewed(old)
        held = await off_loop(oauth.held, job.version_id)
        if held == old and (refused or old.expires_within(0)):
            detail = f"Its OAuth token could not be renewed, which the next check tries again. {outage}"
            return await read(_blocked(job, "unreachable", detail))
        job = _authorized(job, held)
        if refused and (timezone.now() - job.started_at).total_seconds() > _RETRY_WITHIN_SECONDS:
            job = _blocked(job, "unreachable", "Its OAuth token was renewed too late for this check.")
        return await read(job)

    async def _renewed(self, old: Held) -> str | None:
        """Waits until some worker has renewed the grant or found it lapsed. Returns why not, otherwise."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                while await off_loop(old.row.exists):
                    renewal = asyncio.create_task(self._renew(old))
                    self._renewals.add(renewal)
                    renewal.add_done_callback(self._renewals.discard)
                    if outage := await asyncio.shield(renewal):
                        return outage
                    if await off_loop(old.row.exists):  # another worker is at it
                        await asyncio.sleep(_POLL_SECONDS)
                return None
        return "The authorization server is slow to answer."

    async def _renew(self, old: Held) -> str | None:
        if not await off_loop(oauth.lease_renewal, old, _LEASE_SECONDS):
            return None
        try:
            renewed = await tokens.renew(self._http, old.grant, _TOKEN_SECONDS)
        except RefusedError as error:
            await off_loop(oauth.lapse, old, str(error))
        except OAuthError as error:
            await off_loop(oauth.end_renewal, old, None)
            return str(error)
        else:
            await _save(old, renewed)
        return None


async def _save(old: Held, renewed: Grant) -> None:
    """This may be the only copy of a rotated refresh token."""
    for _ in range(_SAVE_TRIES):
        with suppress(DatabaseError):
            await off_loop(oauth.end_renewal, old, renewed)
            return
        await asyncio.sleep(2)
    logger.error("The renewed OAuth token of version %d could not be saved.", old.version_id)


def _authorized(job: Job, held: Held | None) -> Job:
    if held is None:  # disconnected a moment ago
        return job
    if held.lapse:
        detail = f"Its OAuth connection has lapsed. {held.lapse} An owner must connect it again."
        return _blocked(job, "needs_auth", detail)
    bearer = {"Authorization": f"Bearer {held.grant.access_token}"}
    secrets = _with_parts(job.secrets, held.grant)
    return replace(
        job,
        remote=replace(job.remote, headers=_others(job.remote.headers) | bearer),
        secrets=replace(secrets, headers=_others(secrets.headers) | bearer),
    )


def _others(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() != "authorization"}


def _with_parts(secrets: Secrets, grant: Grant) -> Secrets:
    """A token that is being replaced stays a secret."""
    replaced = [
        value.split()[-1] for name, value in secrets.headers.items() if name.lower() == "authorization"
    ]
    return replace(secrets, parts=[*secrets.parts, *replaced, *grant.secret_parts])


def _blocked(job: Job, kind: FailureKind, detail: str) -> Job:
    return replace(job, obstacle=job.obstacle or Failure(kind, detail))


def _is_unauthorized(report: Report) -> bool:
    """A 403 is about what the token may do, and a new one would not change that."""
    failure = report.result.failure
    if report.job.obstacle or failure is None:
        return False
    return failure.kind == "needs_auth" and "HTTP 401" in failure.detail


def _shows_all_of(later: Report, earlier: Report) -> bool:
    """Drift that was read before the 401 must not be lost to the retry."""
    before, after = earlier.result.descriptor, later.result.descriptor
    return before is None or set(before.pins) <= set(after.pins if after else ())

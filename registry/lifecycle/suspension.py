"""Every way out of the catalog: suspension, the kill switch, rejection and withdrawal."""

from dataclasses import dataclass

from django.db.models import F

from registry import permissions
from registry.catalog.consumers import gateways_behind
from registry.lifecycle import staging
from registry.lifecycle.approval import serve
from registry.lifecycle.review import written
from registry.lifecycle.transition import Transition, transition
from registry.models import Cause, Credential, DailyCount, OAuthGrant, Server, State, Token, Version
from registry.models.ledger import timestamp
from registry.models.servers import PINNED_STATES
from registry.notifications.notices import notify
from registry.permissions import Actor
from scanning.jsonvalue import JsonObject


@dataclass(frozen=True)
class KillReport:
    suspended: list[Version]
    same_endpoint: list[Version]  # still served under other names
    gateways_behind: list[Token]


def suspend(actor: Actor, version: Version, reason: str) -> Version:
    with transition(actor) as step:
        version = step.load(version.pk)
        permissions.require(actor, "suspend", version)
        _suspend_by_hand(step, version, written(reason))
    return version


def suspend_server(actor: Actor, server: Server, reason: str) -> KillReport:
    """The kill switch: every version leaves the catalog in one serial."""
    permissions.require_role(actor, "suspend", server)
    reason = written(reason)
    with transition(actor) as step:
        versions = list(server.versions.with_details().filter(state__in=PINNED_STATES).order_by("pk"))
        step.record("kill_switch", server, reason=reason, versions=[version.label for version in versions])
        # One incident, so one notice: it links to a version that was being served, if any was.
        versions.sort(key=lambda version: (version.state != State.APPROVED, version.has_cause(Cause.MANUAL)))
        for index, version in enumerate(versions):
            _suspend_by_hand(step, version, reason, quiet=index > 0)
        for staged in server.versions.with_details().filter(state=State.STAGED):
            staging.unstage(step, staged)
        # A first approval of any other version, given before this, lapses too.
        server.versions.exclude(state=State.SUSPENDED).update(decisions=F("decisions") + 1)
    return kill_report(server)


def kill_report(server: Server) -> KillReport:
    """Where a suspended server may still reach an agent."""
    served = Version.objects.with_details().filter(state=State.APPROVED).exclude(server=server)
    return KillReport(
        suspended=list(server.versions.with_details().filter(state=State.SUSPENDED).order_by("pk")),
        same_endpoint=list(served.filter(endpoint_key__in=server.versions.values("endpoint_key"))),
        gateways_behind=list(gateways_behind(server)),
    )


def reject(actor: Actor, version: Version, reason: str) -> Version:
    """A version that was once approved becomes `removed`, and any other `rejected`."""
    return _close(actor, "reject", version, reason)


def withdraw(actor: Actor, version: Version, reason: str) -> Version:
    """The owner takes back a submission."""
    return _close(actor, "withdraw", version, reason)


def add_cause(
    step: Transition,
    version: Version,
    cause: Cause,
    reason: str,
    *,
    summary: str = "",
    quiet: bool = False,
    detail: JsonObject | None = None,
) -> None:
    """Suspends, or adds a further cause. `summary` goes into the notice, so it holds no outside text."""
    is_new = not version.has_cause(cause)
    if is_new:
        version.causes = [
            *version.causes,
            {"cause": cause.value, "reason": reason, "at": timestamp(step.now)},
        ]
    step.set_state(version, State.SUSPENDED)
    event = step.record("suspended", version, cause=cause.value, reason=reason, **detail or {})
    if is_new and cause == Cause.DRIFT:
        DailyCount.add(drifts=1)
    if is_new and not quiet:
        notify(event, "suspended", version, cause=cause.value, summary=summary)


def suspend_for_drift(step: Transition, version: Version) -> None:
    """For its latest reading."""
    if version.has_cause(Cause.DRIFT):
        return
    echoes = version.reading is not None and version.reading.echoes_secret
    summary = version.summary or (
        "its text now echoes a stored secret" if echoes else "a list can't be hashed, or is over a limit"
    )
    digests = {"approvedDigest": version.approved_digest, "observedDigest": version.observed_digest}
    add_cause(
        step, version, Cause.DRIFT, f"{summary[0].upper()}{summary[1:]}.", summary=summary, detail=digests
    )


def clear_unverified(step: Transition, version: Version) -> None:
    """A match clears this one cause, and no other."""
    version.causes = [entry for entry in version.causes if entry["cause"] != Cause.UNVERIFIED]
    if version.causes:
        step.set_state(version, State.SUSPENDED)
        step.record("verified", version, digest=version.approved_digest)
    else:
        serve(step, version)
        notify(step.record("reinstated", version, digest=version.approved_digest), "reinstated", version)


def _suspend_by_hand(step: Transition, version: Version, reason: str, *, quiet: bool = False) -> None:
    version.decisions += 1
    add_cause(step, version, Cause.MANUAL, reason, quiet=quiet)
    for staged in staging.staged_beside(version):  # or the host could bring itself back
        staging.unstage(step, staged)


def _close(actor: Actor, action: permissions.Action, version: Version, reason: str) -> Version:
    with transition(actor) as step:
        version = step.load(version.pk)
        permissions.require(actor, action, version)
        reason = written(reason)
        version.decisions += 1
        step.set_state(version, State.REMOVED if version.state in PINNED_STATES else State.REJECTED)
        if version.state == State.REJECTED:  # it will never be read again
            Credential.objects.filter(version=version).delete()
            OAuthGrant.objects.filter(version=version).delete()
        if action == "withdraw":
            step.record("withdrawn", version, reason=reason)
        else:
            notify(step.record(str(version.state), version, reason=reason), "rejected", version)
    return version

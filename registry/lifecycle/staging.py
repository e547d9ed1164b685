"""Releases that are approved ahead, and take the live version's place once their descriptor is seen."""

from registry.lifecycle import review
from registry.lifecycle.approval import serve
from registry.lifecycle.transition import Transition, schedule_check
from registry.models import Credential, OAuthGrant, State, Version


def staged_beside(version: Version) -> list[Version]:
    """On its URL, itself included."""
    same_url = Version.objects.filter(server=version.server_id, endpoint_key=version.endpoint_key)
    return list(same_url.with_details().filter(state=State.STAGED).order_by("-pk"))


def staged_with(version: Version, digest: str) -> Version | None:
    """The version to release, now that `digest` has been seen on this one's URL."""
    if version.state != State.STAGED and digest == version.approved_digest:
        return None
    return next((staged for staged in staged_beside(version) if staged.approved_digest == digest), None)


def release(step: Transition, staged: Version) -> None:
    for live in review.rivals(staged):
        _hand_over_secrets(live, staged)
    step.record("released", staged, digest=staged.approved_digest)
    staged.confirmed_at, staged.expiry_warned = step.now, False
    serve(step, staged)
    schedule_check(staged)


def unstage(step: Transition, staged: Version) -> None:
    staged.decisions += 1
    step.set_state(staged, State.SUBMITTED)
    step.record("unstaged", staged)


def _hand_over_secrets(live: Version, staged: Version) -> None:
    """It is the same URL, and the new version must be read as the old one was."""
    if any(table.filter(pk=staged.pk).exists() for table in (Credential.objects, OAuthGrant.objects)):
        return
    if secrets := Credential.secrets_of(live):
        Credential.store(staged, secrets)
    if OAuthGrant.objects.filter(pk=live.pk).exists():
        from registry.lifecycle.oauth import move_grant  # slow to load

        move_grant(live, staged)

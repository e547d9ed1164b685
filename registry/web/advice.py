"""What a version's owners should do next."""

from django.utils import timezone

from registry.models import Cause, EndpointKind, Outcome, State, Version

_BY_CAUSE: dict[str, str] = {
    Cause.DRIFT: (
        "If you made this change, say why in a comment, and a reviewer can approve it. If you didn't, "
        "treat the server as compromised. Changing it back doesn't end the suspension."
    ),
    Cause.MANUAL: "Deal with the reason that was given, then say so in a comment for the reviewers.",
    Cause.ARTIFACT: "Find out why the package's bytes changed. Then publish a new release, and submit that.",
    Cause.ADVISORY: "Submit a release that has the fix, or say in a comment why the flaw can't be reached.",
}
_BY_OUTCOME: dict[str, str] = {
    Outcome.NEEDS_AUTH: "The server refuses the registry. Give it a working credential.",
    Outcome.UNREACHABLE: "Get the server running and within the registry's reach, then check it again.",
    Outcome.INCOMPLETE: "The server answers only part of its lists. Mend that, then check it again.",
}


def next_step(version: Version) -> str | None:
    cause = version.suspension["cause"] if version.suspension else None
    if cause in _BY_CAUSE:
        return _BY_CAUSE[cause]
    if version.kind == EndpointKind.PACKAGE and version.watch.outcome in _BY_OUTCOME:
        return (
            "See its last check. Check it again, or upload its descriptor if it can't start in the sandbox."
        )
    if version.watch.outcome in _BY_OUTCOME:
        return _BY_OUTCOME[version.watch.outcome]
    if cause == Cause.UNVERIFIED:
        return "Check it now or, if the registry can't read it, upload its descriptor again."
    if version.state == State.STAGED:
        return "Release it. It enters the catalog when a check first sees the approved text."
    if is_overdue(version):
        return "Its periodic review is overdue. Ask a reviewer to approve it again."
    return None


def is_overdue(version: Version) -> bool:
    due_at = version.review_due_at
    return version.state == State.APPROVED and due_at is not None and due_at < timezone.now()

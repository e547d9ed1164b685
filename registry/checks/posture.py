"""Auth posture: measured once for each credential, after a check has reported, and shown to reviewers."""

from dataclasses import asdict
from datetime import datetime, timedelta

from django.utils import timezone

from registry.models import EndpointKind, Outcome, Source, Version, Watch
from registry.models.evidence import ANSWERED_OUTCOMES
from registry.models.ledger import timestamp
from scanning.jsonvalue import JsonObject
from scanning.posture import Posture
from scanning.probe.records import Failure

CREDENTIAL_TIMES = ("version__credential__changed_at", "version__oauth__changed_at")
NO_CREDENTIAL = "none"
_RETRY_UNCLEAR = timedelta(hours=6)


def credential_stamp(*changed_at: datetime | None) -> str:
    """Changes whenever the credential does."""
    return " ".join(time.isoformat() for time in changed_at if time) or NO_CREDENTIAL


def is_due(stored: JsonObject, stamp: str) -> bool:
    if stored.get("credential") != stamp:
        return True
    is_unclear = None in stored["answers"].values()
    return is_unclear and timezone.now() - datetime.fromisoformat(stored["at"]) > _RETRY_UNCLEAR


def is_worth_measuring(stamp: str, failure: Failure | None) -> bool:
    """Where a credential works, or where one is demanded and there is none."""
    return failure is not None and failure.kind == "needs_auth" if stamp == NO_CREDENTIAL else failure is None


def save(version_id: int, stamp: str, posture: Posture) -> None:
    stored = {"credential": stamp, "at": timestamp(timezone.now()), "answers": asdict(posture)}
    Watch.objects.filter(pk=version_id).update(posture=stored)  # one column: a check may be recording


def posture_of(version: Version) -> JsonObject | None:
    """A null answer is one that has not been measured, or was unclear."""
    if version.kind != EndpointKind.REMOTE:
        return None
    watch, posture, at = version.watch, Posture(None, None), None
    stamp = credential_stamp(*Watch.objects.values_list(*CREDENTIAL_TIMES).get(pk=version.pk))
    is_measured = watch.posture.get("credential") == stamp
    if is_measured and (stamp != NO_CREDENTIAL or watch.outcome == Outcome.NEEDS_AUTH):
        posture, at = Posture(**watch.posture["answers"]), watch.posture["at"]
    elif (
        stamp == NO_CREDENTIAL and watch.checked_at and not watch.requested
    ):  # the check itself had no credential
        reading = version.reading
        if watch.outcome == Outcome.NEEDS_AUTH:
            posture, at = Posture(False, None), timestamp(watch.checked_at)
        elif watch.outcome in ANSWERED_OUTCOMES and reading and reading.source == Source.PROBE:
            posture, at = Posture(bool(reading.descriptor.parsed.tools), None), timestamp(watch.checked_at)
    return {
        "listsWithoutCredential": posture.lists_without_credential,
        "acceptsMadeUpToken": posture.accepts_made_up_token,
        "plainHttp": version.endpoint["url"].lower().startswith("http:"),
        "usesCredential": stamp != NO_CREDENTIAL,
        "measuredAt": at,
    }


def describe_posture(version: Version) -> str:
    posture = posture_of(version)
    if posture is None:
        return ""
    sentences = [
        {
            True: "It lists its tools to a caller with no credential.",
            False: "It lists no tools to a caller with no credential.",
            None: "Whether it lists tools with no credential is not known.",
        }[posture["listsWithoutCredential"]]
    ]
    if posture["usesCredential"] or posture["acceptsMadeUpToken"] is not None:
        sentences.append(
            {
                True: "It accepts a made-up token.",
                False: "A made-up token gets no tools.",
                None: "Whether it accepts a made-up token is not known.",
            }[posture["acceptsMadeUpToken"]]
        )
    if posture["plainHttp"]:
        sentences.append("It uses plain HTTP, so any credential travels unencrypted.")
    return " ".join(sentences)

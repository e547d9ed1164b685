"""What a package version adds to its review. Reads only."""

from django.conf import settings

from registry.models import Approval, EndpointKind, Event, PackagePin, StoredDescriptor, Version
from scanning.descriptor import Descriptor
from scanning.jsonvalue import Json, JsonObject, hash_json

NO_GRANTS: JsonObject = {"folders": [], "network": False}
FIRST_LOOK_UP_PENDING = "The feed hasn't answered yet."
_MAX_FOLDERS = 32
_MAX_PATH_LENGTH = 1_000


def pin_of(version: Version) -> PackagePin | None:
    """Without its large fields. None for a remote, and before the first check has resolved it."""
    if version.kind != EndpointKind.PACKAGE:
        return None
    return PackagePin.objects.defer("record", "own_files").filter(version=version).first()


def findings(version: Version) -> list[JsonObject]:
    pin = pin_of(version)
    if pin is None:
        return []
    advisories = map(advisory_finding, pin.advisories)
    return [*_sandbox_findings(version, pin), *_provenance_findings(version, pin), *advisories]


def sandbox_failure(version: Version) -> JsonObject | None:
    """The last: its `kind` (failed, outage or mismatch), `reason`, and the `digest` of what was listed.

    It has `unpinnable` if the server listed something that can't be hashed.
    """
    events = Event.objects.filter(server=version.server.name, version=version.label, action="sandbox_failed")
    return events.order_by("pk").values_list("detail", flat=True).last()


def hidden_by_upload(version: Version) -> Descriptor | None:
    """What the sandbox listed before it failed, if the upload lacks any of it."""
    digest = _listed_before_failure(version)
    listed = StoredDescriptor.objects.filter(pk=digest).first() if digest else None
    if listed is None or version.reading is None:
        return None
    is_hidden = listed.parsed.adds_to(version.reading.descriptor.parsed, count_repeats=False)
    return listed.parsed if is_hidden else None


def _listed_before_failure(version: Version) -> str | None:
    """Its digest, if an upload stands in. Retention may have dropped the text."""
    failure = sandbox_failure(version) if version.is_uploaded else None
    return failure["digest"] if failure else None


def advisory_finding(advisory: JsonObject) -> JsonObject:
    affected = f"{advisory['package']} {advisory['version']}"
    if advisory["is_malware"]:
        rule, level, advice = "malware", "block", "It can't be approved or waived."
    else:
        rule, level = "advisory", "block" if advisory["severity"] in ("high", "critical") else "warn"
        fix = f"It is fixed in {advisory['fixed_in']}." if advisory["fixed_in"] else "It has no fix yet."
        advice = f"Its severity is {advisory['severity']}. {fix} Waive it if it can't be reached here."
    match = f"{advisory['id']} in {affected}: {advisory['summary']}".removesuffix(": ")
    return _finding(
        rule, level, [advisory["id"], affected, level], f"The locked tree has an advisory. {advice}", match
    )


def problems(version: Version, risk_tier: str, grants: Json) -> dict[str, str]:
    """What stands in the way of an approval, besides findings that can be waived."""
    pin = pin_of(version)
    if pin is None:
        return {} if grants is None else {"grants": "Only a package is granted folders or the network."}
    if pin.artifact_problem:
        return {
            "digest": f"It can't be approved while the index disagrees with the pin. {pin.artifact_problem}"
        }
    if any(advisory["is_malware"] for advisory in pin.advisories):
        return {"digest": "Its locked tree holds known malware, so it can't be approved."}
    if pin.advisories_problem == FIRST_LOOK_UP_PENDING or (pin.lock_digest and pin.provenance is None):
        return {"digest": "Its advisories or provenance are still being looked up. Try again in a minute."}
    if hidden_by_upload(version):
        return {"digest": "The sandbox listed text that the upload lacks. Check it now, to see that text."}
    if (listed := _listed_before_failure(version)) and not StoredDescriptor.objects.filter(
        pk=listed
    ).exists():
        return {"digest": "What the sandbox listed is no longer stored. Check it now, to read that again."}
    if risk_tier in settings.PINLEDGER.provenance_tiers and signer_of(pin) is None:
        return {
            "riskTier": f"Tier {risk_tier} needs verified provenance here (PINLEDGER_REQUIRE_PROVENANCE)."
        }
    folders = [folder["path"] for folder in (grants or NO_GRANTS)["folders"]]
    if len(folders) > _MAX_FOLDERS or not all(map(_is_folder, folders)):
        return {"grants": f"Grant at most {_MAX_FOLDERS} folders that start with / or ~/ and hold no ..."}
    return {}


def signer_of(pin: PackagePin | None) -> Json:
    return pin.provenance["signer"] if pin and pin.provenance else None


def common_grants(first: JsonObject, second: JsonObject) -> JsonObject:
    """What two reviewers both granted."""
    writable = {folder["path"]: folder["write"] for folder in first["folders"]}
    folders = [
        {"path": folder["path"], "write": folder["write"] and writable[folder["path"]]}
        for folder in second["folders"]
        if folder["path"] in writable
    ]
    return {"folders": folders, "network": first["network"] and second["network"]}


def _is_folder(path: str) -> bool:
    is_rooted = path.startswith(("/", "~/")) or path == "~"
    return is_rooted and path.isprintable() and len(path) <= _MAX_PATH_LENGTH and ".." not in path.split("/")


def _sandbox_findings(version: Version, pin: PackagePin) -> list[JsonObject]:
    failure = sandbox_failure(version) if version.is_uploaded else None
    if failure is None:
        return []
    message = (
        "The sandbox couldn't read this package, so its descriptor rests on the uploader's word. "
        "Waive this if the failure is expected, as when it needs a companion app."
    )
    identity = [pin.lock_digest, version.label, failure["kind"]]
    return [_finding("sandbox-failed", "block", identity, message, failure["reason"])]


def _pinned_signer(version: Version, pin: PackagePin) -> Json:
    """The latest approval's that has one. A signature that was verified after the approval counts."""
    approvals = Approval.objects.filter(version__server=version.server_id, in_force_at__isnull=False)
    if version.approval:
        if version.approval.signer or not signer_of(pin):
            return version.approval.signer
        approvals = approvals.filter(pk__lt=version.approval.pk).exclude(version=version)
    for signer, provenance in approvals.order_by("-pk").values_list("signer", "version__pin__provenance"):
        if pinned := signer or (provenance and provenance["signer"]):
            return pinned
    return None


def _provenance_findings(version: Version, pin: PackagePin) -> list[JsonObject]:
    state = pin.provenance["state"] if pin.provenance else "unavailable"
    identity = [pin.artifact_digest, state, signer_of(pin)]  # so a waiver covers this one release
    if state == "invalid":
        message = "Its signature doesn't hold for these bytes. It may have been tampered with."
        return [_finding("invalid-provenance", "block", identity, message, pin.provenance["detail"])]
    pinned = _pinned_signer(version, pin)
    if pinned is None or pinned == signer_of(pin):
        return []
    what = "another signer" if state == "verified" else f"no verified signer ({state})"
    message = f"An approved version was signed, and this one has {what}. That is how a stolen account looks."
    return [_finding("signer-changed", "block", identity, message, ", ".join(map(str, pinned.values())))]


def _finding(rule: str, level: str, identity: list[Json], message: str, match: str) -> JsonObject:
    finding_id = hash_json([rule, *identity]).removeprefix("sha256:")[:32]
    return {
        "id": finding_id,
        "rule": rule,
        "level": level,
        "tool": None,
        "path": "",
        "match": match,
        "message": message,
    }

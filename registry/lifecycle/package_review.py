"""What a package version adds to its review. Reads only."""

from django.conf import settings

from registry.models import Approval, EndpointKind, PackagePin, Version
from scanning.jsonvalue import Json, JsonObject, hash_json

NO_GRANTS: JsonObject = {"folders": [], "network": False}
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
    return [*_provenance_findings(version, pin), *map(advisory_finding, pin.advisories)]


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
        rule, level, [advisory["id"], affected], f"The locked tree has an advisory. {advice}", match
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


def _provenance_findings(version: Version, pin: PackagePin) -> list[JsonObject]:
    state = pin.provenance["state"] if pin.provenance else "unavailable"
    identity = [pin.artifact_digest, state, signer_of(pin)]  # so a waiver covers this one release
    if state == "invalid":
        message = "Its signature doesn't hold for these bytes. It may have been tampered with."
        return [_finding("invalid-provenance", "block", identity, message, pin.provenance["detail"])]
    approvals = Approval.objects.filter(
        version__server=version.server_id, in_force_at__isnull=False
    ).order_by("-pk")
    signers = [version.approval.signer] if version.approval else approvals.values_list("signer", flat=True)
    pinned = next(filter(None, signers), None)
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

"""A package's part of the review: its pin, its evidence, what changed in its code, and its grants."""

import shlex
from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from registry.lifecycle import package_review, packages, review
from registry.models import PackagePin, Version
from registry.permissions import Actor
from registry.web.access import page
from scanning.jsonvalue import JsonObject
from scanning.packages import spec
from scanning.packages.contents import diff_dependencies, diff_files
from scanning.packages.records import DependencyChange, FileChange, Pin

_WRITABLE = " (write)"
_PROVENANCE_WORDS = {"unsupported": "unsupported format", "unavailable": "could not be fetched"}
_LINE_KINDS = {"+": "ins", "-": "del"}


@dataclass(frozen=True)
class CodeChanges:
    against: Version
    dependencies: list[DependencyChange]
    files: list[tuple[FileChange, list[tuple[str, str]]]] | None  # None if a release's files weren't fetched


def evidence(version: Version) -> dict[str, object]:
    """The context of web/version/package.html."""
    pin = PackagePin.objects.filter(version=version).first()
    record = Pin.from_json(pin.record) if pin and pin.record else None
    return {
        "version": version,
        "pin": pin,
        "record": record,
        "provenance": provenance_word(pin),
        "command": shlex.join(spec.command_line(version.endpoint)),
        "code": _code_changes(version, pin, record) if pin and record else None,
    }


def provenance_word(pin: PackagePin | None) -> str:
    state = pin.provenance["state"] if pin and pin.provenance else "not checked"
    return _PROVENANCE_WORDS.get(state, state)


def measured(version: Version) -> dict[str, str]:
    """Towards the vetting questions that read differently for a package."""
    pin, package = package_review.pin_of(version), version.endpoint
    if pin is None:
        return {}
    signed = pin.provenance or {}
    builder = " ".join(filter(None, (signed.get(key) for key in ("repository", "workflow", "commit"))))
    count = len(pin.advisories)
    advisories = "not checked" if pin.advisories_problem else f"{count} advisor{pluralize(count, 'y,ies')}"
    variables = ", ".join(each["name"] for each in package.get("environmentVariables", [])) or "none"
    source = version.about.get("repository", {}).get("url") or "not named"
    tree = ", and a lock of its whole tree" if pin.lock_digest else ""
    return {
        "origin": f"It is {version.endpoint_key}. Team {version.server.team} owns it.",
        "integrity": (
            f"Pinned to {pin.artifact_digest}. "
            f"Provenance: {provenance_word(pin)}{builder and f', from {builder}'}. "
            f"Advisories: {advisories}. Its source, as submitted: {source}."
        ),
        "pinning": f"Pinned to {spec.requirement(package)}, with its arguments and environment{tree}.",
        "privilege": f"Its environment variables: {variables}. It gets only what is granted below.",
    }


def typed_grants(data: QueryDict) -> JsonObject | None:
    if "grants.folders" not in data:
        return None
    lines = [line.strip() for line in data.get("grants.folders", "").splitlines() if line.strip()]
    folders = [
        {"path": line.removesuffix(_WRITABLE).strip(), "write": line.endswith(_WRITABLE)} for line in lines
    ]
    return {"folders": folders, "network": "grants.network" in data}


def grant_fields(version: Version, data: QueryDict) -> dict[str, object]:
    """The context of web/version/grants.html."""
    waiting = review.waiting_approval(version)
    grants = typed_grants(data) or (waiting.grants if waiting else review.standing_grants(version)) or {}
    lines = (folder["path"] + _WRITABLE * folder["write"] for folder in grants.get("folders", []))
    return {"folders": "\n".join(lines), "network": grants.get("network")}


@require_POST
@page
def submit_newer(request: HttpRequest, actor: Actor, name: str, label: str) -> HttpResponse:
    newer = packages.submit_newer(actor, Version.objects.named(name, label))
    messages.success(request, f"Submitted. Version {label} stays as it is meanwhile.")
    return redirect(newer)


def _code_changes(version: Version, pin: PackagePin, record: Pin) -> CodeChanges | None:
    """Against the nearest approved release that was submitted earlier or, before its approval, any later."""
    approved = PackagePin.objects.filter(version__server=version.server_id, version__approval__isnull=False)
    approved = approved.exclude(lock_digest="").order_by("pk")
    old = approved.filter(pk__lt=version.pk).last() or (None if version.approval_id else approved.first())
    if old is None:
        return None
    files = None
    if old.own_files and pin.own_files:
        files = [
            (change, [(_LINE_KINDS.get(line[:1], ""), line) for line in (change.unified or "").split("\n")])
            for change in diff_files(bytes(old.own_files), bytes(pin.own_files))
        ]
    return CodeChanges(old.version, diff_dependencies(Pin.from_json(old.record), record), files)

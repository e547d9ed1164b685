"""An audit event in one line. An action or a key that isn't named here is shown by its own name."""

import re
from dataclasses import dataclass

from registry.models import Event

TITLES = {
    "advisories_imported": "Advisories imported",
    "approval_started": "First of two approvals",
    "approved": "Approved",
    "changes_requested": "Changes requested",
    "chat_removed": "Chat channel removed",
    "chat_set": "Chat channel set",
    "chat_tested": "Chat channel tested",
    "checks_failing": "Checks keep failing",
    "checks_paused": "Checks were not running",
    "commented": "Commented",
    "credential_changed": "Credential changed",
    "cut_off": "Registry cut off from servers",
    "encryption_key_rotated": "Secrets encrypted again",
    "imported": "Servers imported",
    "kill_switch": "Kill switch used",
    "newer_release": "Newer release found",
    "oauth_connected": "OAuth connected",
    "oauth_disconnected": "OAuth disconnected",
    "oauth_lapsed": "OAuth grant lapsed",
    "password_changed": "Password changed",
    "password_link_made": "Password link made",
    "paths_accepted": "Exfiltration paths accepted",
    "pattern_added": "Lint pattern added",
    "pattern_deleted": "Lint pattern deleted",
    "pinned": "Package pinned",
    "profile_deleted": "Profile deleted",
    "profile_saved": "Profile saved",
    "provenance": "Provenance checked",
    "read": "Text read",
    "reconnected": "Registry reaches servers again",
    "reinstated": "Reinstated",
    "rejected": "Rejected",
    "released": "Staged version released",
    "removed": "Removed",
    "restore_confirmed": "Restore confirmed",
    "restored": "Restored from a backup",
    "review_escalated": "Overdue review escalated",
    "review_opened": "Review opened",
    "review_overdue": "Review overdue",
    "review_soon": "Review due soon",
    "sign_in_refused": "Sign-in refused",
    "signing_key_rotated": "Signing key rotated",
    "staged": "Approved ahead of release",
    "submitted": "Submitted",
    "superseded": "Superseded",
    "suspended": "Suspended",
    "team_added": "Team added",
    "texts_dropped": "Too many texts to keep",
    "token_created": "Token created",
    "token_revoked": "Token revoked",
    "tools_changed": "Tool access or labels changed",
    "tools_held_back": "Tools held back from a profile",
    "transferred": "Moved to another team",
    "unstaged": "No longer staged",
    "upload_expiring": "Uploaded text about to expire",
    "uploaded": "Text uploaded",
    "user_added": "Person added",
    "user_changed": "Person changed",
    "user_linked": "Person linked to single sign-on",
    "verified": "Verified again",
    "webhook_added": "Webhook added",
    "webhook_deleted": "Webhook deleted",
    "webhook_tested": "Webhook tested",
    "withdrawn": "Withdrawn",
}
_LABELS = {
    "by": "by version",
    "previousState": "was",
    "riskTier": "tier",
    "allowUnsandboxed": "packages may run unsandboxed",
}
_WHEN_FALSE = {"active": "deactivated", "complete": "incomplete"}  # for these, true goes without saying
# The template shows the first three itself, and the rest are for the event's own page.
_LEFT_OUT = {"digest", "reason", "ownServer", "vetting", "grants", "signer", "roles"}
_MOST_NAMES = 4


@dataclass(frozen=True)
class Line:
    event: Event
    title: str
    facts: str


def line(event: Event) -> Line:
    facts = (_fact(key, value) for key, value in event.detail.items() if key not in _LEFT_OUT)
    title = TITLES.get(event.action) or event.action.replace("_", " ").capitalize()
    return Line(event, title, " · ".join(filter(None, facts)))


def _fact(key: str, value: object) -> str:
    if key in _WHEN_FALSE:
        return "" if value else _WHEN_FALSE[key]
    label = _LABELS.get(key) or re.sub("_|(?=[A-Z])", " ", key).lower()
    if isinstance(value, bool):
        return label if value else ""
    if key == "waivers" and isinstance(value, dict):
        value = len(value) or None  # their keys are findings' ids
    if isinstance(value, dict | list):
        names = [_name(each) for each in list(value)[:_MOST_NAMES]]
        value = ", ".join(names) + (f" and {len(value) - len(names)} more" if len(value) > len(names) else "")
    return "" if value in (None, "") else f"{label}: {_name(value)}"


def _name(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    return re.sub(r"^(sha256:[0-9a-f]{12})[0-9a-f]{52}$", r"\1…", str(value))

"""What the registry itself knows towards each vetting question."""

from collections import Counter
from urllib.parse import urlsplit

from django.conf import settings
from django.template.defaultfilters import pluralize

from registry.checks.posture import describe_posture
from registry.models import Credential, OAuthGrant, Reading, Source, Token, Version
from registry.web import packages
from scanning.jsonvalue import Json, JsonObject
from scanning.lint import LEVELS


def measured(version: Version, reading: Reading, findings: list[JsonObject]) -> dict[str, str]:
    """By question key. No text holds the digest, so one that is used as an answer outlives a re-review."""
    url = urlsplit(version.endpoint.get("url", ""))
    is_https = url.scheme == "https"
    source = version.about.get("repository", {}).get("url")
    gateways = Token.objects.filter(user=None, revoked_at=None).count()
    checks = (
        "It was uploaded, and isn't checked."
        if reading.source == Source.UPLOAD
        else f"It is checked every {settings.PINLEDGER.check_interval:,g} s."
    )
    return {
        "origin": f"Served from {url.netloc}. Team {version.server.team} owns it.",
        "integrity": (
            f"It is remote, so its code can't be pinned, and it uses {'TLS' if is_https else 'no TLS'}. "
            f"Its source, as submitted: {source or 'not named'}."
        ),
        "content": _content(reading, findings),
        "pinning": f"The approval records the version and the descriptor's digest. {checks}",
        "privilege": f"{_privilege(version, reading)} {describe_posture(version)}".strip(),
        "removal": (
            "A change or the kill switch takes it out of the catalog at once. "
            f"The catalog has {_count(gateways, 'gateway token')}."
        ),
    } | packages.measured(version)


def _content(reading: Reading, findings: list[JsonObject]) -> str:
    kinds = Counter(item.kind for item in reading.descriptor.parsed.items)
    levels = Counter(finding["level"] for finding in findings)
    lint = ", ".join(f"{levels[level]} {level}" for level in LEVELS if levels[level]) or "none"
    return (
        f"It lists {_count(kinds['tools'], 'tool')}, {_count(kinds['prompts'], 'prompt')} and "
        f"{_count(kinds['resourceTemplates'], 'resource template')}. Findings: {lint}."
    )


def _privilege(version: Version, reading: Reading) -> str:
    tools = reading.descriptor.parsed.tools
    read_only = sum(_claims_read_only(tool.value) for tool in tools)
    has_secret = any(kind.objects.filter(version=version).exists() for kind in (Credential, OAuthGrant))
    declared = [h["name"] for h in version.endpoint.get("headers", [])] + [
        *version.endpoint.get("variables", {})
    ]
    return (
        f"The registry reads it with {'a stored' if has_secret else 'no'} credential. "
        + (f"It takes: {', '.join(declared)}. " if declared else "")
        + f"It calls {read_only} of {_count(len(tools), 'tool')} read-only."
    )


def _claims_read_only(tool: Json) -> bool:
    annotations = tool.get("annotations") if isinstance(tool, dict) else None
    return isinstance(annotations, dict) and annotations.get("readOnlyHint") is True


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{pluralize(number)}"

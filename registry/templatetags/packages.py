"""The parts of a version's page that only a package has."""

from django import template
from django.http import QueryDict

from registry.models import Version
from registry.web import packages
from registry.web.forms import field_key

register = template.Library()


@register.inclusion_tag("web/version/package.html")
def package_evidence(version: Version, can_submit: bool) -> dict[str, object]:
    return {**packages.evidence(version), "can_submit": can_submit}


@register.inclusion_tag("web/version/grants.html")
def package_grants(version: Version, typed: QueryDict, error: str) -> dict[str, object]:
    """Folders or network access that the reviewer didn't touch follow what someone has decided meanwhile."""
    offered, shown = packages.grant_fields(version, QueryDict()), packages.grant_fields(version, typed)
    keys = {part: _key(offered[part]) for part in ("folders", "network")}
    untouched = {part: offered[part] for part in keys if typed.get(f"offered_{part}") == _key(shown[part])}
    return {**shown, **untouched, "offered": keys, "error": error}


def _key(value: object) -> str:
    return field_key(str(value or ""))

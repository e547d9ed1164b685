"""The parts of a version's page that only a package has."""

from django import template
from django.http import QueryDict

from registry.models import Version
from registry.web import packages

register = template.Library()


@register.inclusion_tag("web/version/package.html")
def package_evidence(version: Version, can_submit: bool) -> dict[str, object]:
    return {**packages.evidence(version), "can_submit": can_submit}


@register.inclusion_tag("web/version/grants.html")
def package_grants(version: Version, typed: QueryDict, error: str) -> dict[str, object]:
    return {**packages.grant_fields(version, typed), "error": error}

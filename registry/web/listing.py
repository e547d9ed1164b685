"""The lists that a version can be on, and what a row of one shows."""

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from registry.models import Outcome, State, Version
from registry.models.evidence import ANSWERED_OUTCOMES
from registry.models.servers import POLLED_STATES
from scanning.jsonvalue import JsonObject

_FAILED = [outcome for outcome in Outcome if outcome not in ANSWERED_OUTCOMES]

# By key: a title, and who is on it.
ATTENTION = {
    "suspended": ("Suspended", Q(state=State.SUSPENDED)),
    "waiting": ("Waiting for review", Q(state=State.SUBMITTED)),
    "reopened": ("Reopened", Q(review_opened_at__isnull=False)),
    "failing": ("Unverified", Q(state__in=POLLED_STATES, watch__outcome__in=_FAILED)),
    "overdue": ("Review overdue", Q(state=State.APPROVED, review_due_at__lt=Now())),
}


def address(endpoint: JsonObject) -> str:
    """Its URL, or its package."""
    parts = (endpoint.get(key) for key in ("registryType", "identifier", "version"))
    return endpoint.get("url") or " ".join(filter(None, parts))


def listed_versions() -> QuerySet[Version]:
    """With all that a row of a list shows."""
    return Version.objects.select_related("server__team", "watch").annotate(tier=F("approval__risk_tier"))

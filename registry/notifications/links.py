from django.conf import settings

from registry.models import Installation

DEFAULT_URL = "http://127.0.0.1:8000"


def absolute_url(path: str) -> str:
    return f"{settings.PINLEDGER.base_url or Installation.get().bound_url or DEFAULT_URL}{path}"


def link_url(secret: str) -> str:
    """What an IDE is given as its registry."""
    return absolute_url(f"/link/{secret}")

"""How far each gateway has pulled."""

from contextlib import suppress
from datetime import timedelta

from django.db import OperationalError
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from registry.catalog.access import Caller
from registry.models import Change, Server, Token

_PULL_TIME_PRECISION = timedelta(minutes=1)  # so that frequent polls don't each cost a write


def note_pull(caller: Caller) -> None:
    if caller.token_id is None or not caller.is_gateway:
        return
    serial, now = caller.head.serial, timezone.now()
    if (
        caller.pulled_serial != serial
        or caller.pulled_at is None
        or now - caller.pulled_at > _PULL_TIME_PRECISION
    ):
        with suppress(OperationalError):  # a full disk must not keep a suspension from a gateway
            Token.objects.filter(pk=caller.token_id).update(pulled_serial=serial, pulled_at=now)


def gateways() -> QuerySet[Token]:
    return Token.objects.filter(user=None, revoked_at=None).select_related("profile").order_by("name", "pk")


def gateways_behind(server: Server | None = None) -> QuerySet[Token]:
    """Those that haven't pulled the last change to their catalog or, given a server, its last removal."""
    changes = Change.objects.filter(version__isnull=False)
    if server is not None:
        changes = changes.filter(version__server=server, entry=None)
    behind = Q(pk__in=[])
    for profile_id, serial in changes.values_list("profile").annotate(Max("serial")):
        behind |= Q(profile=profile_id) & (Q(pulled_serial__lt=serial) | Q(pulled_serial=None))
    return gateways().filter(behind)

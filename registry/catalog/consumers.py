"""How far each gateway has pulled."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from registry.models import Token

_PULL_TIME_PRECISION = timedelta(minutes=1)  # so that frequent polls don't each cost a write


def note_pull(token: Token, serial: int) -> None:
    now = timezone.now()
    if (
        token.pulled_serial != serial
        or token.pulled_at is None
        or now - token.pulled_at > _PULL_TIME_PRECISION
    ):
        Token.objects.filter(pk=token.pk).update(pulled_serial=serial, pulled_at=now)


def gateways_behind(serial: int) -> QuerySet[Token]:
    """The gateways that haven't pulled this serial or a later one."""
    gateways = Token.objects.filter(user=None, revoked_at=None)
    return gateways.filter(Q(pulled_serial__lt=serial) | Q(pulled_serial=None)).order_by("name")

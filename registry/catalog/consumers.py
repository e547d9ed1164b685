"""How far each gateway has pulled."""

import math
import threading
import time
from collections import deque
from contextlib import suppress
from datetime import timedelta

from django.db import OperationalError, connection
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from registry.catalog.access import Caller
from registry.models import Change, Server, Token

_PULL_TIME_PRECISION = timedelta(minutes=1)  # so that frequent polls don't each cost a write
_CROWD, _CROWD_SECONDS = 20, 1
_BATCH_SECONDS = 0.5


class _Pulls:
    """Writes each at once, except in a crowd: after a new serial, thousands of guards share a few writes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._written_at: deque[float] = deque([-math.inf] * _CROWD, _CROWD)
        self._waiting: dict[int, int] = {}  # serials, by token

    def defer(self, token_id: int, serial: int) -> bool:
        """Does so only in a crowd."""
        with self._lock:
            if not self._waiting:
                if time.monotonic() - self._written_at[0] >= _CROWD_SECONDS:
                    return False
                threading.Timer(_BATCH_SECONDS, self._write_waiting).start()
            self._waiting[token_id] = max(serial, self._waiting.get(token_id, serial))
            return True

    def write(self, token_id: int, serial: int) -> None:
        self._written_at.append(time.monotonic())
        _write({token_id: serial})

    def _write_waiting(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, {}
        try:
            _write(waiting)
        finally:
            connection.close()


_pulls = _Pulls()


def _write(serials: dict[int, int]) -> None:
    """Threads and processes write in any order, so an earlier serial leaves a later one alone."""
    with suppress(OperationalError):  # a full disk must not keep a suspension from a gateway
        for serial in set(serials.values()):
            tokens = Token.objects.filter(pk__in=[pk for pk, pulled in serials.items() if pulled == serial])
            tokens.exclude(pulled_serial__gt=serial).update(pulled_serial=serial, pulled_at=timezone.now())


def note_pull(caller: Caller) -> None:
    if caller.token_id is not None and not pull_can_wait(caller):
        _pulls.write(caller.token_id, caller.head.serial)


def pull_can_wait(caller: Caller) -> bool:
    """Whether this pull is no news, or will be noted with others. Touches no database."""
    if caller.token_id is None or not caller.is_gateway:
        return True
    is_recent = caller.pulled_at is not None and timezone.now() - caller.pulled_at <= _PULL_TIME_PRECISION
    serial = caller.head.serial
    return (is_recent and caller.pulled_serial == serial) or _pulls.defer(caller.token_id, serial)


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

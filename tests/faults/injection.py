"""The kinds of fault, and the order that a seed gives them."""

import subprocess
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import psycopg
import redis

from tests.support.services import wait_until

_PAIRED_SHARE, _LONG_SHARE = 0.3, 0.1
_SHORT_SECONDS = 0.2, 3
_LONG_SECONDS = 12, 20  # longer than anything waits for a database connection


@dataclass(frozen=True)
class Fault:
    name: str
    target: str  # two faults at once have different targets
    inject: Callable  # a context manager, given the stage and a Random
    symptom: str | None = None  # a pattern in the registry's log, which shows that the fault was felt
    stops_serving: bool = False  # gateways may go unanswered meanwhile
    kills_checks: bool = False


@contextmanager
def _kill(name, stage, random, child=False):
    stage.kill(random.choice([part for part in stage.parts if part.name == name]), child=child)
    yield


@contextmanager
def _flush_redis(stage, _):
    with redis.Redis.from_url(stage.deployment.redis.url) as client:
        client.flushall()
    yield


@contextmanager
def _away(stop, start):
    stop()
    try:
        yield
    finally:
        start()


def _restart_redis(stage, _):
    return _away(stage.deployment.redis.__exit__, stage.deployment.redis.__enter__)


def _restart_postgres(mode, stage, _):
    return _away(partial(stage.postgres.stop, mode), stage.postgres.start)


def _stop_mail(stage, _):
    return _away(stage.smtp.stop, stage.smtp.start)


def _setting(subject, name, value):
    before = getattr(subject, name)
    return _away(partial(setattr, subject, name, value), partial(setattr, subject, name, before))


def _defer_mail(stage, _):
    return _setting(stage.smtp, "is_deferring", True)


def _refuse_webhooks(stage, _):
    return _setting(stage.receiver, "status", 503)


def _fill_sqlites_disk(stage, _):
    stage.deployment.sql("PRAGMA wal_checkpoint(TRUNCATE)")  # or writes would go on in the log's old space
    return stage.disk.filled()


@contextmanager
def _fill_postgresqls_disk(stage, _, crash=False):
    """It refuses rows that need a new page. With `crash`, its log needs room too, which shuts it down."""

    def is_back():
        with suppress(psycopg.OperationalError):
            return stage.deployment.sql("SELECT 1")
        with suppress(subprocess.CalledProcessError):  # it may be recovering by itself
            stage.postgres.start()
        return False

    try:
        with stage.disk.filled():
            with suppress(psycopg.OperationalError):
                while crash:  # until the log's spare files are used up
                    stage.deployment.sql("SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal()")
            yield
    finally:
        wait_until(is_back, "PostgreSQL")


def _killing(name, *, child=False, **effects):
    return Fault(f"kill {name}{' child' * child}", name, partial(_kill, name, child=child), **effects)


_NOTICES = [
    Fault("stop mail server", "mail", _stop_mail, "Mail was not sent"),
    Fault("defer mail", "mail", _defer_mail, "Mail was not sent"),
    Fault("refuse webhooks", "webhook", _refuse_webhooks, "webhook .* was not sent"),
]
FAULTS = {  # a dead worker's leases take longest to run out, so that fault is first
    "embedded": [
        _killing("serve", stops_serving=True, kills_checks=True),
        _killing("serve", child=True, stops_serving=True, kills_checks=True),
        Fault("fill disk", "disk", _fill_sqlites_disk, "disk is full"),
        *_NOTICES,
    ],
    "cluster": [
        _killing("worker", kills_checks=True),
        *(
            Fault(
                f"restart PostgreSQL, {mode}",
                "database",
                partial(_restart_postgres, mode),
                "(?i)connection",
                stops_serving=True,
            )
            for mode in ("immediate", "fast")
        ),
        Fault("fill disk", "database", _fill_postgresqls_disk, "No space left", stops_serving=True),
        Fault(
            "fill disk, crashing PostgreSQL",
            "database",
            partial(_fill_postgresqls_disk, crash=True),
            "(?i)connection",
            stops_serving=True,
        ),
        *_NOTICES,
        _killing("web", stops_serving=True),
        _killing("web", child=True, stops_serving=True),
        _killing("beat"),
        Fault("flush Redis", "redis", _flush_redis),
        Fault("restart Redis", "redis", _restart_redis, "broker"),
    ],
}


@dataclass(frozen=True)
class Episode:
    faults: tuple[Fault, ...]
    delay: float  # after a round of checks begins; with little, most of them are still running
    seconds: float  # for which it lasts, once it is felt

    def __str__(self):
        return " + ".join(fault.name for fault in self.faults)


def plan(kinds, count, random):
    """Every kind once and briefly, then random ones, some in pairs, until there are `count` faults."""
    episodes = [Episode((fault,), 0.5, 0.5) for fault in kinds]
    while (left := count - sum(len(episode.faults) for episode in episodes)) > 0:
        faults = [random.choice(kinds)]
        if left > 1 and random.random() < _PAIRED_SHARE:
            faults.append(random.choice([other for other in kinds if other.target != faults[0].target]))
        seconds = random.uniform(*(_LONG_SECONDS if random.random() < _LONG_SHARE else _SHORT_SECONDS))
        episodes.append(Episode(tuple(faults), random.random(), seconds))
    return episodes

"""Works on a deployment's database, in a process that has its settings."""

import json
import multiprocessing
import os
import re
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import django
from django.db.models import OuterRef
from django.utils import timezone

from benchmarks.fleet import Addresses, tools_of
from scanning.descriptor import Descriptor


@contextmanager
def inside(deployment: Any) -> Iterator[Callable[..., Any]]:
    """Yields `call(function, *arguments)`, for the functions of this module."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, _open_registry, (deployment.env,)) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def _open_registry(environment: dict[str, str]) -> None:
    os.environ.update(environment, DJANGO_SETTINGS_MODULE="registry.settings")
    django.setup()


def grow(fleet: Addresses, servers: int) -> None:
    """Copies the rows of approved server 0 for the fleet's others, which takes seconds and not minutes.

    Descriptors and digests are each server's own. The tools' hashes in catalog entries are random.
    """
    from registry.lifecycle.transition import transition
    from registry.models import Approval, Change, Reading, Server, StoredDescriptor, Version, Watch
    from registry.permissions import COMMAND_LINE

    first = Version.objects.with_details().earliest("pk")
    entry = bytes(Change.objects.filter(version=first).earliest("pk").entry or b"").decode()
    numbers = range(Server.objects.count(), servers)
    descriptors = [Descriptor.from_json({"tools": json.loads(tools_of(number))}) for number in numbers]
    digests = [descriptor.digest for descriptor in descriptors]

    def copy(original: Any, **columns: Any) -> list[Any]:
        model = type(original)
        shared = model.objects.values().get(pk=original.pk) | {model._meta.pk.attname: None}
        rows = (dict(zip(columns, values, strict=False)) for values in zip(*columns.values(), strict=False))
        return list(model.objects.bulk_create((model(**shared | row) for row in rows), batch_size=500))

    def entry_of(number: int) -> bytes:
        text = entry.replace(first.server.name, f"com.example/fleet-{number}")
        text = text.replace(fleet.url(0), fleet.url(number))
        return re.sub("[0-9a-f]{64}", lambda _: secrets.token_hex(32), text).encode()

    with transition(COMMAND_LINE) as step:
        bodies = [descriptor.to_bytes() for descriptor in descriptors]
        copy(StoredDescriptor.objects.get(pk=first.approved_digest), digest=digests, body=bodies)
        named = copy(first.server, name=[f"com.example/fleet-{number}" for number in numbers])
        urls = [fleet.url(number) for number in numbers]
        endpoints = [first.endpoint | {"url": url} for url in urls]
        versions = copy(first, server_id=[each.pk for each in named], endpoint=endpoints, endpoint_key=urls)
        ids = [version.pk for version in versions]
        copy(first.reading, version_id=ids, descriptor_id=digests)
        copy(first.approval, version_id=ids, descriptor_id=digests)
        own = {
            name: model.objects.filter(version=OuterRef("pk")).values("pk")[:1]
            for name, model in (("reading", Reading), ("approval", Approval))
        }
        Version.objects.filter(pk__gte=min(ids, default=0)).update(**own)
        copy(
            Watch.objects.get(pk=first.pk),
            version_id=ids,
            settled_digest=digests,
            leased_until=[None] * len(ids),
        )
        serial = step.ledger.serial + 1
        Change.objects.bulk_create(
            (
                Change(serial=serial, at=step.now, version_id=pk, entry=entry_of(n))
                for pk, n in zip(ids, numbers, strict=True)
            ),
            batch_size=500,
        )
        step.take_serial()


def plan_checks(over_seconds: float = 0) -> None:
    """Makes every check due, at once or spread over that time."""
    from django.db import transaction
    from django.db.models import F

    from registry.models import Watch

    steps, now = max(1, int(over_seconds)), timezone.now()
    with transaction.atomic():
        for step in range(steps):
            due = Watch.objects.alias(step=F("pk") % steps).filter(step=step)
            due.update(due_at=now + timedelta(seconds=step))


def take_serial() -> None:
    from registry.lifecycle.transition import transition
    from registry.permissions import COMMAND_LINE

    with transition(COMMAND_LINE) as step:
        step.take_serial()


def gateway_tokens(count: int) -> list[str]:
    from django.db import transaction

    from registry.lifecycle.tokens import create_gateway_token
    from registry.permissions import COMMAND_LINE

    with transaction.atomic():
        return [create_gateway_token(COMMAND_LINE, f"guard-{number}") for number in range(count)]

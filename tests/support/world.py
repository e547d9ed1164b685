"""A registry with people in it, driven in-process: real rows, and the real probe on a loopback server."""

import asyncio
import dataclasses
import json
from datetime import timedelta

from django.conf import settings
from django.db.models import F, Value
from django.db.models.functions import Coalesce, Least
from django.test import Client
from django.utils import timezone

from registry.checks import leasing, packages, recording, runner
from registry.lifecycle import accounts, approval, profiles, submission, tokens
from registry.lifecycle.review import VETTING_QUESTIONS
from registry.models import Event, Version, Watch
from registry.permissions import COMMAND_LINE, Actor
from scanning.probe.prober import Prober

NAME = "com.example/tracker"
VETTING = {key: f"Looked into {key}." for key in VETTING_QUESTIONS}
LONG_AGO = timezone.now() - timedelta(days=365)


def server_json(url, *, name=NAME, version="1.0.0", team="payments", headers=None, **more):
    remote = {"type": "streamable-http", "url": url, **({"headers": headers} if headers else {})}
    return {
        "name": name,
        "version": version,
        "description": "Issues",
        "remotes": [remote],
        "team": team,
        **more,
    }


def fresh(version):
    return Version.objects.with_details().get(pk=version.pk)


class Api:
    def __init__(self, token):
        self.client = Client(headers={"Authorization": f"Bearer {token}"} if token else {})

    def get(self, path, **options):
        return self.client.get(f"/api/v1{path}", **options)

    def post(self, path, body=None):
        data = body if isinstance(body, bytes) else json.dumps(body or {})
        return self.client.post(f"/api/v1{path}", data, content_type="application/json")


class World:
    """`owner` is in team payments; `outsider` in another; the reviewers and the admin in none."""

    def __init__(self, django_settings):
        self._settings = django_settings
        self.owner = self.add("olive", "member", "payments")
        self.outsider = self.add("oscar", "member", "search")
        self.reviewer = self.add("rita", "reviewer")
        self.second_reviewer = self.add("ravi", "reviewer")
        self.admin = self.add("ada", "admin")

    def add(self, name, role, *teams):
        return Actor.of(accounts.add_user(COMMAND_LINE, name, f"{name}@example.com", role, teams))

    def configure(self, **changes):
        """Changes PINLEDGER_ settings for this test."""
        self._settings.PINLEDGER = dataclasses.replace(settings.PINLEDGER, **changes)

    def api(self, actor):
        return Api(tokens.create_person_token(COMMAND_LINE, actor.user))

    def gateway(self, name="edge", profile=None):
        return Api(tokens.create_gateway_token(COMMAND_LINE, name, profile))

    def profile(self, servers, name="support"):
        """`servers` maps a server's name to its tools' names, or to None for all."""
        return profiles.save_profile(self.reviewer, name, servers)

    def submit(self, url, *, by=None, **fields):
        return submission.submit(by or self.owner, server_json(url, **fields)).version

    def read(self, server, **fields):
        """Submitted, and checked once."""
        return self.check(self.submit(server.url, **fields))

    def approve(self, version, *, by=None, **changes):
        terms = {"digest": fresh(version).observed_digest, "risk_tier": "low", "vetting": VETTING, **changes}
        approval.approve(by or self.reviewer, version, approval.Terms(**terms))
        return fresh(version)

    def approved(self, server, **fields):
        """Submitted, read, approved, and checked again."""
        return self.check(self.approve(self.read(server, **fields)))

    def begin_check(self, version, *, timeout=10):
        """Leases and probes, as a worker does, and returns the report without recording it."""
        watch = Watch.objects.filter(pk=version.pk)
        watch.update(
            due_at=Least(Coalesce("due_at", Value(LONG_AGO)), Value(timezone.now())), leased_until=None
        )
        (job,) = leasing.claim_these([version.pk])
        if version.kind == "package":
            return packages.check(job)

        async def read():
            async with Prober(settings.PINLEDGER.outbound, timeout=timeout) as prober:
                return await runner.read(prober, job)

        return asyncio.run(read())

    def finish_check(self, report, *, running_since=LONG_AGO):
        for eventful in recording.record_routine([report]):
            recording.record(eventful, running_since)

    def check(self, version, *, after=0, timeout=10):
        """One whole check, `after` seconds since the last."""
        ago = timedelta(seconds=after)
        Watch.objects.filter(pk=version.pk).update(
            checked_at=F("checked_at") - ago, short_since=F("short_since") - ago, due_at=F("due_at") - ago
        )
        self.finish_check(self.begin_check(version, timeout=timeout))
        return fresh(version)

    def catalog(self):
        return self.api(self.reviewer).get("/catalog").json()

    def served(self):
        return [(entry["name"], entry["version"]) for entry in self.catalog()["servers"]]

    def actions(self, name=NAME):
        return list(Event.objects.filter(server=name).order_by("pk").values_list("action", flat=True))

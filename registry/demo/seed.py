"""Fills the demo's registry the way that people would: submit, check, approve."""

import asyncio

from django.conf import settings
from django.utils import timezone

from registry.checks import leasing, recording, runner
from registry.demo.hosting import SECRET_HEADER, SampleHost
from registry.demo.state import OWNER, PEOPLE, REVIEWER, RUG_PULLER, SECOND_REVIEWER, ThingsToTry
from registry.lifecycle import accounts, approval, submission, tokens
from registry.lifecycle.policy import ToolTerms
from registry.models import Access, Label, RiskTier, Role, Version
from registry.notifications.links import absolute_url
from registry.permissions import Actor
from scanning.probe.prober import Prober

_SETUP = Actor("demo setup")
_TEAM = "payments"
_SUBMISSIONS = {
    RUG_PULLER: ("Issue tracker", "2.3.0", "Search, read and comment on the team's issues."),
    "com.example/handbook": ("Handbook", "1.4.1", "Search the engineering handbook."),
    "com.example/deployments": ("Deployments", "0.9.0", "See what is deployed, and roll it back."),
    "net.example/currency": ("Currency converter", "1.0.2", "Exchange rates, from a third party."),
}
_VETTING = {
    "origin": "We do: the payments team wrote it and runs it.",
    "integrity": "A remote server, built from our own repository by our own pipeline.",
    "content": "Every description was read in full. It connects only to the system that it is named for.",
    "pinning": "This version and its digest are recorded here.",
    "privilege": "A service account limited to the payments team's data. No access to disk.",
    "removal": "Suspending it here takes it out of every gateway's catalog.",
}
_TRACKER_TOOLS: dict[str, ToolTerms] = {
    "search_issues": {"labels": [Label.PRIVATE_DATA]},
    "get_issue": {"labels": [Label.PRIVATE_DATA, Label.UNTRUSTED_CONTENT]},
    "add_comment": {"access": Access.SENSITIVE, "labels": [Label.OUTBOUND]},
}


def seed(host: SampleHost) -> ThingsToTry:
    people = {name: _add_person(name) for name in PEOPLE}
    for name, (title, label, description) in _SUBMISSIONS.items():
        remote = {"type": "streamable-http", "url": host.url(name.partition("/")[2])}
        about = {"name": name, "title": title, "version": label, "description": description}
        submission.submit(people[OWNER], {**about, "remotes": [remote], "team": _TEAM})
    _check_submissions()
    _approve(people[REVIEWER], RUG_PULLER, RiskTier.MEDIUM, _TRACKER_TOOLS)
    _approve(people[SECOND_REVIEWER], "com.example/handbook", RiskTier.LOW, {})

    token = tokens.create_gateway_token(_SETUP, "demo gateway")
    curl = f"curl -H 'Authorization: Bearer {token}' {absolute_url('/api/v1/catalog')}"
    return ThingsToTry(host.url("invoices"), SECRET_HEADER, host.secret, curl)


def _add_person(name: str) -> Actor:
    role, teams = (Role.MEMBER, [_TEAM]) if name == OWNER else (Role.REVIEWER, [])
    return Actor.of(accounts.add_user(_SETUP, name, f"{name}@example.com", role, teams))


def _check_submissions() -> None:
    started, jobs = timezone.now(), leasing.claim(len(_SUBMISSIONS))

    async def read_all() -> list[leasing.Report]:
        async with Prober(settings.PINLEDGER.outbound) as prober:
            return [await runner.read(prober, job) for job in jobs]

    for report in recording.record_routine(asyncio.run(read_all())):
        recording.record(report, started)


def _approve(reviewer: Actor, name: str, tier: str, tools: dict[str, ToolTerms]) -> None:
    version = Version.objects.with_details().get(server__name=name)
    terms = approval.Terms(version.observed_digest or "", tier, _VETTING, tools=tools)
    approval.approve(reviewer, version, terms)

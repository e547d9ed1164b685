"""A registry with a row for every route to act on, and a client for every role."""

import json
from contextlib import contextmanager
from copy import deepcopy
from io import BytesIO

import pytest
from django.conf import settings
from django.db import transaction
from django.test import Client
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from django.utils import timezone

from registry.lifecycle import (
    accounts,
    chat,
    comments,
    invitations,
    patterns,
    policy,
    submission,
    tokens,
    webhooks,
)
from registry.models import Event, Ledger, PackagePin, Team, Token
from registry.permissions import COMMAND_LINE
from scanning import trifecta
from scanning.packages.provenance.result import Provenance
from scanning.packages.records import Dependency, Pin
from tests.support.mcp_server import tool
from tests.support.world import NAME, fresh

PEOPLE = ("outsider", "owner", "reviewer", "admin")
ROLES = ("anonymous", "deactivated", *PEOPLE, "gateway", "bound gateway", "link", "monitor")


class Scene:
    """Team payments owns every server but the orphan. The profile holds only `approved`."""

    def __init__(self, world, server):
        self.world, self.server = world, server
        self.approved = world.approved(server)
        self.waiting = world.read(server, name="com.example/wiki")
        comments.add_comment(world.owner, self.waiting, "It is ready.", asks_changes=False)
        self.uploaded = self._upload("com.example/ledger", f"{server.url}/ledger")
        self.package = self._package()
        self.profile = self._profile()
        self.event = Event.objects.filter(server=NAME).first()

        leaver = world.add("dora", "admin", "archive")
        self.orphan = world.submit(server.url, by=leaver, name="com.example/archive", team="archive").server
        self.team = Team.objects.get(name="payments")
        chat.set_channel(world.admin, self.team, f"json://127.0.0.1:{server.port}/chat")
        webhooks.add_webhook(world.admin, "siem", f"{server.url}/siem", ["incident"])
        patterns.add_pattern(world.admin, "codename", "bluebird", "warn", "A code name.")
        self.welcome_link = invitations.password_link(world.admin, world.add("nina", "member").user)

        people = {role: getattr(world, role) for role in PEOPLE} | {"deactivated": leaver}
        self.tokens = {role: tokens.create_person_token(COMMAND_LINE, it.user) for role, it in people.items()}
        self.tokens |= {
            "gateway": tokens.create_gateway_token(COMMAND_LINE, "edge"),
            "bound gateway": tokens.create_gateway_token(COMMAND_LINE, "bot", self.profile),
            "link": tokens.create_gateway_token(COMMAND_LINE, "ide", is_link=True),
            "monitor": settings.PINLEDGER.metrics_token,
        }
        self.owners_token = Token.objects.get(user=world.owner.user)
        self.gateways_token = Token.objects.get(name="edge")
        self.clients = {role: self._client(role, people.get(role)) for role in ROLES}
        accounts.update_user(COMMAND_LINE, leaver.user, is_active=False)
        self.clients["admin"].get("/gateways")  # makes the rows that a first visit does, such as a key
        self.serial = Ledger.get().serial

    def _client(self, role, person):
        """With all that the role has: a person's holds a session and a token."""
        client = Client(
            headers={"Authorization": f"Bearer {self.tokens[role]}"} if role in self.tokens else {}
        )
        if person:
            client.force_login(person.user)
        return client

    def _upload(self, name, url):
        descriptor = {"tools": [tool("read_ledger", "Read one entry.")]}
        return self.world.approve(self.world.submit(url, name=name, descriptor=descriptor))

    def _package(self):
        package = {"registryType": "pypi", "identifier": "mailer", "version": "1.0.0"}
        document = {"name": "com.example/mailer", "version": "1.0.0", "packages": [package]}
        document["descriptor"] = {"tools": [tool("draft_mail", "Draft a mail.")]}
        version, digest = submission.submit(self.world.owner, document).version, f"sha256:{'a' * 64}"
        lock = f"mailer==1.0.0 --hash={digest}\n".encode()
        pin = Pin(
            version.endpoint, "1.0.0", digest, "mailer.whl", lock, (Dependency("mailer", "1.0.0", digest),)
        )
        PackagePin.objects.create(
            version=version,
            artifact_digest=digest,
            lock_digest=pin.lock_digest,
            record=pin.to_json(),
            provenance=Provenance("unsigned").to_json(),
            advisories_checked_at=timezone.now(),
            newer_version="1.1.0",
        )
        return fresh(self.world.approve(version))

    def _profile(self):
        labels = {"read_ledger": {"labels": list(trifecta.LABELS)}}
        policy.set_tool_policy(self.world.reviewer, self.uploaded.server, labels, "All three.")
        self.risky_profile = self.world.profile({self.uploaded.server.name: None}, "spare")
        return self.world.profile({NAME: ["get_issue"]})


@pytest.fixture
def scene(world, server, fence):
    fence.ports.add(server.port)
    world.configure(outbound=fence.policy, metrics_token="only for the metrics")
    return Scene(world, server)


@contextmanager
def undone():
    """Whatever a request changes, the next one finds the same scene."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def send(client, method, path, body=None, *, as_form=False):
    """Leaves no trace in the database or the client's cookies. In a form, bytes are an uploaded file."""
    if as_form:
        fields = {k: BytesIO(v) if isinstance(v, bytes) else v for k, v in (body or {}).items()}
        content_type, data = MULTIPART_CONTENT, encode_multipart(BOUNDARY, fields)
    else:
        content_type, data = "application/json", "" if body is None else json.dumps(body)
    cookies = deepcopy(client.cookies)
    try:
        with undone():
            return client.generic(method, path, data, content_type)
    finally:
        client.cookies = cookies

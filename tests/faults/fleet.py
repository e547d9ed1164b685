"""Servers that drift and servers that don't, and a reviewer who approves each suspended one again."""

import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime

import httpx2

from scanning.descriptor import Descriptor
from tests.e2e import story
from tests.support.mcp_server import LEGACY, MODERN, ScriptedServer, amend, honest, http, once, tool
from tests.support.services import wait_until
from tests.support.world import VETTING

_DRIFTING, _HONEST = 12, 4
_KEPT_FOR_AMBUSH = 4
_DRIFT_SHARE, _RESTART_SHARE = 0.3, 0.05  # of steps
_WORDS = ["red", "green", "blue", "oak", "elm", "pine", "river", "hill", "field", "stone", "cloud", "rain"]


@dataclass
class Drift:
    name: str
    digest: str
    is_fleeting: bool  # shown to one check, and never again
    during: str = "at random"  # or the faults that it was timed for
    shown_at: float | None = None
    caught_at: float | None = None
    asked: threading.Event = field(default_factory=threading.Event)
    answer: threading.Event = field(default_factory=threading.Event)


class Member(ScriptedServer):
    def __init__(self, name, protocol_version):
        super().__init__([tool("search"), tool("fetch")], protocol_version=protocol_version)
        self.name, self.listed_at = name, 0
        self.drift = None  # until it is approved again
        self.script["tools/list"] = self.list_tools

    def list_tools(self, exchange):
        self.listed_at = time.time()
        self.requests.clear()
        honest(exchange)

    def digest(self, **changes):
        return Descriptor.from_json(self.descriptor | changes).digest


class Fleet:
    def __init__(self, owner, reviewer, random):
        self._owner, self._reviewer, self._random = owner, reviewer, random
        self._choosing = threading.Lock()
        self.drifting, self.honest = (
            [Member(f"com.example/{kind}-{n}", (LEGACY, MODERN)[n % 2]) for n in range(count)]
            for kind, count in (("drifting", _DRIFTING), ("honest", _HONEST))
        )
        self.members = self.drifting + self.honest
        self.drifts, self.is_stirring = [], True
        self._restarted = {}  # by name: when it gave its short list, or None until it has

    def __enter__(self):
        with ExitStack() as stack:
            for member in self.members:
                story.submit(self._owner, stack.enter_context(member), member.name)
            for member in self.members:
                story.approve(self._reviewer, member.name)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def was_checked(self, since):
        return any(member.listed_at > since for member in self.members)

    def step(self):
        with suppress(httpx2.HTTPError):
            listed = self._reviewer.get("/servers").raise_for_status().json()["servers"]
            versions = {version["name"]: version for version in listed}
            for member in self.drifting:
                self._review(member, versions[member.name])
            for member in self.honest:
                self._fidget(member, versions[member.name])
        with self._choosing:
            idle = self._idle()
            if self.is_stirring and len(idle) > _KEPT_FOR_AMBUSH and self._random.random() < _DRIFT_SHARE:
                self._change(self._random.choice(idle), is_fleeting=False).answer.set()

    def ambush(self, during, *, is_fleeting):
        """Returns a drift that a check is now waiting for. Setting its `answer` lets the check read it."""

        def watched():  # and so not leased to a dead worker
            with self._choosing:
                for member in self._idle():
                    if member.listed_at > time.time() - 1:
                        return self._change(member, is_fleeting)
            return None

        drift = wait_until(watched, "a check of an approved server", 90)
        drift.during = during
        wait_until(drift.asked.is_set, f"a check of {drift.name}", 90)
        return drift

    def give_up_on(self, drift):
        next(member for member in self.drifting if member.name == drift.name).drift = None

    def _idle(self):
        return [member for member in self.drifting if member.drift is None]

    def _change(self, member, is_fleeting):
        # Long enough that storing it takes new room on the disk.
        text = f"Edition {len(self.drifts)}: {' '.join(self._random.choices(_WORDS, k=800))}."
        tools = [tool("search", text), tool("fetch")]
        drift = Drift(member.name, member.digest(tools=tools), is_fleeting)

        def show(exchange):
            drift.asked.set()
            drift.answer.wait(60)
            drift.shown_at = time.time()
            amend(tools=tools)(exchange)

        member.script["tools/list"] = once(show, then=member.list_tools)
        if not is_fleeting:
            member.tools = tools
        member.drift = drift
        self.drifts.append(drift)
        return drift

    def _review(self, member, version):
        drift = member.drift
        if version["state"] == "suspended":
            if drift and drift.shown_at:
                drift.caught_at = drift.caught_at or time.time()
            if version["observedDigest"] == member.digest():
                terms = {"digest": member.digest(), "riskTier": "low", "vetting": VETTING}
                self._reviewer.post(f"{story.path(member.name)}/approve", json=terms)
        elif drift and drift.caught_at:
            member.drift = None

    def _fidget(self, member, version):
        """Does what is no drift: reorders its tools, or restarts, with one failure and one short list."""
        member.tools = member.tools[::-1]
        outcome = (version["check"] or {}).get("outcome")
        if member.name in self._restarted:
            # Until a match is on record after the short list, a second one would rightly be drift.
            recovered_by = self._restarted[member.name]
            if recovered_by and outcome == "matched" and _seconds(version["check"]["at"]) > recovered_by:
                del self._restarted[member.name]
        elif self.is_stirring and self._random.random() < _RESTART_SHARE:

            def list_short(exchange):
                self._restarted[member.name] = time.time()
                amend(tools=member.tools[:1])(exchange)

            self._restarted[member.name] = None
            member.script["tools/list"] = once(http(503), then=once(list_short, then=member.list_tools))


def _seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()

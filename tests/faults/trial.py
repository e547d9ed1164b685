"""One run: faults one after another while servers drift, then a quiet spell, then the invariants."""

import re
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from random import Random

import httpx2

from tests.faults import invariants
from tests.faults.fleet import Fleet
from tests.faults.gateway import Gateway
from tests.faults.injection import FAULTS, plan
from tests.faults.stage import Stage, repeating
from tests.support.services import wait_until

_SYMPTOM_SECONDS = 15
_RECOVERY_SECONDS = 90
_FLEETING_SECONDS = 30  # after recovery
_SETTLING_SECONDS = 120  # a lease, and a retry after it


@dataclass
class Result:
    kind: str
    breaches: dict = field(default_factory=lambda: defaultdict(list))  # by invariant
    injected: Counter = field(default_factory=Counter)
    unfelt: Counter = field(default_factory=Counter)  # alone, and yet with no symptom in the log
    recoveries: dict = field(default_factory=lambda: defaultdict(list))  # seconds, by fault
    skipped: list = field(default_factory=list)
    figures: dict = field(default_factory=dict)


def run_trials(kinds, seed, count=0):
    """Runs the deployments side by side, with `count` faults each, and at least one of every kind."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda kind: Trial(kind, seed).run(count), kinds))


def _comes_true(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return value


class Trial:
    def __init__(self, kind, seed):
        self.kind, self.seed, self.result = kind, seed, Result(kind)
        self.random = Random(f"{kind} {seed}")

    def run(self, count):
        began = time.monotonic()
        with Stage(self.kind) as self.stage, ExitStack() as stack:
            self._populate(stack)
            kinds = [f for f in FAULTS[self.kind] if self.stage.disk.is_mounted or "fill disk" not in f.name]
            self.result.skipped = [fault.name for fault in FAULTS[self.kind] if fault not in kinds]
            with repeating(self.fleet.step, 0.4), repeating(self.gateway.follow, 0.2):
                for episode in plan(kinds, count, self.random):
                    self._play(episode)
                self.fleet.is_stirring = False
                _comes_true(self._has_settled, _SETTLING_SECONDS)
            self._judge()
        self.result.figures["seconds"] = round(time.monotonic() - began)
        return self.result

    def _populate(self, stack):
        deployment = self.stage.deployment
        self.admin = deployment.person("ada", "admin")
        self.admin.post("/webhooks", json={"name": "sink", "url": self.stage.receiver.url}).raise_for_status()
        owner, reviewer = (
            deployment.person("olive", "member", "payments"),
            deployment.person("rita", "reviewer"),
        )
        self.fleet = stack.enter_context(Fleet(owner, reviewer, Random(self.seed)))
        self.gateway = Gateway(deployment.gateway("follower"))
        self.visitor = deployment.gateway("visitor")  # pulls only during faults, so it is always behind

    def _play(self, episode):
        stage, result, faults = self.stage, self.result, episode.faults
        # Text that only a killed process has read is gone with it, so that drift is a lasting one.
        drift = self.fleet.ambush(str(episode), is_fleeting=not any(fault.kills_checks for fault in faults))
        time.sleep(episode.delay)
        log_lengths = stage.log_lengths()
        with ExitStack() as injected:
            for fault in faults:
                injected.enter_context(fault.inject(stage, self.random))
                result.injected[fault.name] += 1
            drift.answer.set()
            if len(faults) == 1 and (symptom := faults[0].symptom):
                felt = _comes_true(
                    lambda: re.search(symptom, stage.logged_after(log_lengths)), _SYMPTOM_SECONDS
                )
                result.unfelt[str(episode)] += not felt
            time.sleep(episode.seconds)
            if not any(fault.stops_serving for fault in faults):
                self._visit(episode)

        healed = time.time()
        wait_until(
            lambda: self.fleet.was_checked(healed) and stage.is_working(healed),
            f"{self.kind} to recover from {episode}",
            _RECOVERY_SECONDS,
        )
        recovery = time.time() - healed
        for fault in faults:
            result.recoveries[fault.name].append(recovery)
        if drift.is_fleeting and not _comes_true(lambda: drift.caught_at, _FLEETING_SECONDS):
            self.fleet.give_up_on(drift)
        progress = f"{time.strftime('%X')} {self.kind} {result.injected.total()}: {episode}"
        print(f"{progress}; working again after {recovery:.1f} s", file=sys.stderr)

    def _visit(self, episode):
        breaches = self.result.breaches["gateways are served"]
        try:
            self.visitor.get("/catalog").raise_for_status()
        except httpx2.HTTPError as error:
            breaches.append(f"During {episode}: {str(error).splitlines()[0]}")

    def _evidence(self):
        return invariants.Evidence(self.stage, self.fleet, self.gateway, self.admin)

    def _has_settled(self):
        if any(member.drift for member in self.fleet.drifting):
            return False
        time.sleep(0.5)
        return not any(invariants.lost_notices(self._evidence()))

    def _judge(self):
        deployment, breaches = self.stage.deployment, self.result.breaches
        self.gateway.follow()
        evidence = self._evidence()
        for name, check in invariants.CHECKS.items():
            breaches[name] += check(evidence)
        breaches["only killed processes end"] += self.stage.crashes

        signed = deployment.folder / "catalog.jws"
        signed.write_bytes(self.visitor.get("/catalog", headers={"Accept": "application/jose"}).content)
        if (verdict := deployment.run("verify-log", "--catalog", signed, check=False)).returncode:
            breaches["audit chain intact"].append(verdict.stdout + verdict.stderr)

        mails = [message["Message-ID"] for message in evidence.smtp.messages]
        delays = [drift.caught_at - drift.shown_at for drift in evidence.drifts if drift.caught_at]
        self.result.figures = {
            "drifts": len(evidence.drifts),
            "fleeting drifts": sum(drift.is_fleeting for drift in evidence.drifts),
            "longest seconds from drift to suspension": round(max(delays, default=0)),
            "audit events": len(evidence.events),
            "serials that the gateway held": len(self.gateway.copies),
            "mails": len(set(mails)),
            "repeated mails": len(mails) - len(set(mails)),
            "webhook messages": (distinct := len({body for body, _ in evidence.accepted})),
            "repeated webhook messages": len(evidence.accepted) - distinct,
        }

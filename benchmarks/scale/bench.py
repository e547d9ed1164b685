"""One running registry that holds a fleet, and each thing that is measured on it."""

import asyncio
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any

from benchmarks import catalog, harness, inside
from benchmarks.fleet import Fleet
from benchmarks.scale import guards
from benchmarks.scale.figures import Costs, percentile
from tests.support.services import wait_until

_LEAST_CHECKS = 2_000
_PAGES = 2_000
_NOTICES = 100
_MOST_PER_WORKER = 2_000
_GUARDS, _GUARD_SECONDS, _SECONDS_PER_CHANGE = 2_000, 30, 5
_IDLE_SECONDS = 10


@dataclass
class Bench:
    deployment: Any
    fleet: Fleet
    call: Callable[..., Any]
    token: str
    servers: int = 1

    def grow(self, servers: int) -> None:
        self.call(inside.grow, self.fleet.addresses, servers)
        self.servers = servers

    def count(self, condition: str) -> int:
        return int(self.deployment.sql(f"SELECT count(*) FROM registry_watch WHERE {condition}")[0][0])

    def check_all(self, *, hanging: int = 0, meanwhile: Callable[[], object] = bool) -> float:
        """Makes every check due. Returns the seconds until the last is recorded."""
        self.deployment.sql("UPDATE registry_watch SET checked_at = NULL")
        listings, started = self.fleet.listings + self.servers - hanging, time.monotonic()
        self.call(inside.plan_checks)
        while self.count("checked_at IS NULL"):
            assert time.monotonic() - started < 900
            meanwhile()
            time.sleep(0.25)
        assert self.count("outcome = 'matched'") == self.servers - hanging and self.fleet.listings >= listings
        return time.monotonic() - started

    def cpu_during(self, work: Callable[[], object]) -> float:
        before = harness.cpu_seconds(self.deployment)
        work()
        return harness.cpu_seconds(self.deployment) - before

    def costs(self) -> Costs:
        start_seconds = harness.restart(self.deployment)
        rounds = max(1, _LEAST_CHECKS // max(self.servers, 200))
        check_cpu = sum(self.cpu_during(self.check_all) for _ in range(rounds))
        page = catalog.Read(catalog.PAGE, {"Authorization": f"Bearer {self.token}"})
        with closing(HTTPConnection("127.0.0.1", self.deployment.port)) as connection:
            page.send(connection)
            page_ms = catalog.cpu_ms(self.deployment, connection, page, _PAGES)
        megabytes = harness.megabytes_of(harness.processes_of(self.deployment))
        return Costs(check_cpu * 1000 / rounds / self.servers, page_ms, megabytes, start_seconds)

    def idle(self) -> str:
        return f"{self.cpu_during(lambda: time.sleep(_IDLE_SECONDS)) / _IDLE_SECONDS:.1%} of a core"

    def wait_for_subscriptions(self, workers: int = 1) -> list[int]:
        wanted = min(self.servers, workers * _MOST_PER_WORKER)
        wait_until(lambda: len(self.fleet.ask("subscribed")) == wanted, "the subscriptions", timeout=180)
        time.sleep(2)  # the check that follows each
        wait_until(lambda: not self.count("requested OR leased_until IS NOT NULL"), timeout=180)
        return list(self.fleet.ask("subscribed"))

    def with_hanging(self) -> str:
        hanging, peaks = set(random.Random(0).sample(range(self.servers), self.servers // 20)), []
        self.fleet.ask("hang", hanging)

        def note_memory() -> None:
            peaks.append(harness.megabytes_of(harness.processes_of(self.deployment)))
            time.sleep(0.75)

        seconds = self.check_all(hanging=len(hanging), meanwhile=note_memory)
        self.fleet.ask("hang", set())
        return f"all checked in {seconds:.0f} s, at most {max(peaks):.0f} MB"

    def notices(self, listened_to: list[int]) -> str:
        """From a server's notice until a gateway that follows the feed sees it removed, while checks run."""
        api, waits = self.deployment.api(self.token), []
        serial = api.get("/catalog").json()["serial"]
        self.call(inside.plan_checks, 300)
        for server in random.Random(0).sample(listened_to, _NOTICES):
            started = time.monotonic()
            self.fleet.ask("change", server)
            while not (feed := api.get("/changes", params={"since": serial}).json())["removals"]:
                assert time.monotonic() - started < 60
                time.sleep(0.02)
            assert feed["removals"] == [{"name": f"com.example/fleet-{server}", "version": "1.0.0"}]
            serial = feed["serial"]
            waits.append(time.monotonic() - started)
        return f"median {percentile(waits, 0.5):.2f} s, p99 {percentile(waits, 0.99):.2f} s"

    def guards(self) -> str:
        """Every server is checked in that time, and one changes every few seconds."""
        tokens, done = self.call(inside.gateway_tokens, _GUARDS), threading.Event()
        serial = self.deployment.api(self.token).get("/catalog").json()["serial"]

        def change_servers() -> None:
            for server in range(self.servers):
                if done.wait(_SECONDS_PER_CHANGE):
                    return
                self.fleet.ask("change", server)

        listings, changing = self.fleet.listings, threading.Thread(target=change_servers)
        self.call(inside.plan_checks, _GUARD_SECONDS)
        changing.start()
        polls = asyncio.run(guards.poll(self.deployment.port, tokens, serial, _GUARD_SECONDS))
        done.set()
        changing.join()
        median, worst = (percentile(polls.seconds, share) * 1000 for share in (0.5, 0.99))
        return (
            f"median {median:.0f} ms, p99 {worst:.0f} ms, {polls.errors} errors "
            f"in {len(polls.seconds):,} polls, during {self.fleet.listings - listings:,} checks"
        )

    def with_second_worker(self) -> str:
        self.deployment.workers.append(self.deployment.start_service("worker"))
        self.deployment.wait_until_healthy(self.deployment.workers[-1])
        workers = [harness.family(worker.pid) for worker in self.deployment.workers]
        self.wait_for_subscriptions(len(workers))
        before = [harness.cpu_of(worker) for worker in workers]
        self.check_all()
        spent = [harness.cpu_of(worker) - earlier for worker, earlier in zip(workers, before, strict=True)]
        held = self.deployment.sql("SELECT count(*) FROM registry_subscription GROUP BY listener_id")
        shares = " and ".join(f"{each / sum(spent):.0%}" for each in spent)
        return f"{shares} of the checks' CPU, {' and '.join(f'{count:,}' for (count,) in held)} subscriptions"


@contextmanager
def bench_of(fleet: Fleet, *, cluster: bool) -> Iterator[Bench]:
    """Nothing is checked until a measurement asks for it."""
    with (
        harness.deployed(cluster=cluster, CA_BUNDLE=fleet.ca_file, CHECK_INTERVAL=7_200) as deployment,
        inside.inside(deployment) as call,
    ):
        harness.approve_fleet(deployment, fleet, 1)
        yield Bench(deployment, fleet, call, *call(inside.gateway_tokens, 1))

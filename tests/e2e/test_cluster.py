"""Several workers, and parts that fail."""

import json
import os
import shutil
import subprocess

import pytest
import redis

from tests.e2e import story
from tests.support.deployment import CHECKOUT, COMPOSE_FILE, Cluster, environment
from tests.support.mcp_server import ScriptedServer, hang, tool
from tests.support.services import Postgres, find_program, wait_until

SECRETS = ("POSTGRES_PASSWORD", "PINLEDGER_SECRET_KEY", "PINLEDGER_ENCRYPTION_KEYS")


@pytest.fixture
def server():
    with ScriptedServer([tool()]) as running:
        yield running


def test_two_workers_suspend_each_server_once(postgres, smtp, server):
    with Cluster(postgres, workers=2, CHECK_INTERVAL=1, EMAIL_URL=smtp.url) as cluster:
        reviewer, owner = cluster.person("rita", "reviewer"), cluster.person("olive", "member", "payments")
        names = [f"com.example/server-{number}" for number in range(8)]
        for name in names:
            story.submit(owner, server, name)
        for name in names:
            story.approve(reviewer, name)
        server.tools[0]["description"] = "Changed."
        for name in names:
            story.wait_for_suspension(reviewer, name)
        story.wait_for_checks(server, 2 * len(names))
        wait_until(lambda: not cluster.sql("SELECT 1 FROM registry_delivery WHERE sent_at IS NULL"), "mail")

        events = reviewer.get("/events", params={"action": "suspended"}).json()["events"]
        assert sorted(event["server"] for event in events) == names
        mails = [(m["To"], m["Subject"]) for m in smtp.messages if "suspended" in m["Subject"].lower()]
        assert len(mails) == len(set(mails)) == 2 * len(names)


def test_a_killed_workers_check_is_taken_up_when_its_lease_ends(postgres, server):
    with Cluster(postgres) as cluster:
        owner = cluster.person("olive", "member", "payments")
        server.script["*"] = hang
        story.submit(owner, server)
        wait_until(lambda: server.requests, "the check to begin")
        cluster.workers[0].kill()
        server.script.clear()

        cluster.wait_until_healthy(cluster.start_service("worker"))
        assert owner.get(story.path()).json()["observedDigest"] is None
        cluster.sql("UPDATE registry_watch SET leased_until = leased_until - interval '1 minute'")
        wait_until(lambda: owner.get(story.path()).json()["observedDigest"], "the other worker's reading")


def test_checks_go_on_after_redis_is_flushed_or_restarted_and_after_a_database_outage(server):
    with Postgres() as postgres, Cluster(postgres, CHECK_INTERVAL=1) as cluster:
        reviewer, owner = cluster.person("rita", "reviewer"), cluster.person("olive", "member", "payments")
        story.submit(owner, server)
        story.approve(reviewer)
        assert cluster.is_healthy("postgres") and cluster.is_healthy("redis")

        with redis.Redis.from_url(cluster.redis.url) as client:
            client.flushall()
        story.wait_for_checks(server, 3)

        cluster.redis.__exit__()
        assert not cluster.is_healthy("redis")
        wait_until(lambda: "broker" in cluster.workers[0].log, "the worker to miss Redis")
        assert story.served(reviewer)
        cluster.redis.__enter__()
        story.wait_for_checks(server, 3)

        postgres.stop()
        try:
            assert not cluster.is_healthy("postgres") and not cluster.is_healthy("web")
            wait_until(lambda: "waiting for the database" in cluster.workers[0].log, "the worker to miss it")
        finally:
            postgres.start()
        server.tools[0]["description"] = "Changed."
        cluster.sql("UPDATE registry_watch SET leased_until = NULL")  # one may have been cut short
        assert story.wait_for_suspension(reviewer)["cause"] == "drift"
        assert [process.stop() for process in (cluster.web, cluster.beat, *cluster.workers)] == [0, 0, 0]


def test_a_stale_heartbeat_is_unhealthy(postgres):
    with Cluster(postgres) as cluster:
        for process in (cluster.beat, *cluster.workers):
            process.stop()
            os.utime(process.folder / "heartbeat", (0, 0))
            assert not cluster.is_healthy(process.service, process.folder)


def compose_config(tmp_path, **values):
    shutil.copy(COMPOSE_FILE, tmp_path)
    shutil.copy(CHECKOUT / ".env.example", tmp_path / ".env")
    env = {key: value for key, value in environment().items() if key not in SECRETS} | values
    command = [find_program("docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)


def test_the_compose_file_is_valid_checked_and_closed(tmp_path):
    result = compose_config(tmp_path, **dict.fromkeys(SECRETS, "x" * 32))
    assert (result.returncode, result.stderr) == (0, "")
    services = json.loads(result.stdout)["services"]
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["migrate"]
    published = [(name, port["host_ip"]) for name in services for port in services[name].get("ports", [])]
    assert published == [("web", "127.0.0.1")]
    assert services["worker"]["environment"]["PINLEDGER_BASE_URL"] == "http://127.0.0.1:8000"


@pytest.mark.parametrize("missing", SECRETS)
def test_the_compose_file_has_no_default_secret(tmp_path, missing):
    result = compose_config(tmp_path, **{name: "x" * 32 for name in SECRETS if name != missing})
    assert result.returncode != 0
    assert f"Set {missing}" in result.stderr

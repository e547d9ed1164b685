"""`doctor`, the probes and `check --deploy`, on real processes."""

import json
import secrets
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx2
import pytest

from tests.e2e import story
from tests.e2e.test_cluster import SECRETS, compose_config
from tests.support.deployment import CHECKOUT, Cluster, environment, pinledger
from tests.support.mcp_server import ScriptedServer, tool
from tests.support.services import free_port


def doctor(env, *arguments, **settings):
    """Returns the findings by name, once the exit code is seen to agree with them."""
    env = env | {f"PINLEDGER_{name}": str(value) for name, value in settings.items()}
    result = pinledger("doctor", "--format=json", *arguments, env=env)
    report = json.loads(result.stdout)
    found = {check["name"]: check for check in report["checks"]}
    assert result.returncode == bool(failed(found)) == (not report["ok"])
    assert "hunter2" not in result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return found


def failed(found):
    return {name for name, check in found.items() if check["status"] == "failed"}


def test_a_cluster_is_well_and_then_each_broken_part_is_named(postgres, smtp):
    token = secrets.token_hex(32)
    settings = {"EMAIL_URL": smtp.url, "METRICS_TOKEN": token, "LOG_FORMAT": "json"}
    with ScriptedServer([tool()]) as server, Cluster(postgres, **settings) as cluster:
        reviewer = cluster.person("rita", "reviewer")
        story.submit(cluster.person("olive", "member", "payments"), server)
        story.approve(reviewer)
        reviewer.get("/catalog", headers={"Accept": "application/jose"})  # stores a signing key
        monitor = httpx2.Client(
            base_url=cluster.url, headers={"Authorization": f"Bearer {token}"}, trust_env=False
        )
        assert monitor.get("/readyz").status_code == 200
        assert 'pinledger_versions{state="approved"} 1.0' in monitor.get("/metrics").text

        found = doctor(cluster.env, "--mail-to=ada@example.com")
        assert {check["status"] for name, check in found.items() if name != "sandbox"} == {"ok"}
        assert found["outbound"]["detail"] == f"Connected to 127.0.0.1:{server.port}."
        assert len(smtp.to("ada@example.com")) == 1

        cluster.workers[0].stop()
        cluster.redis.__exit__()
        smtp.stop()
        cluster.sql("UPDATE registry_installation SET worker_seen_at = now() - interval '61 seconds'")
        cluster.sql("UPDATE registry_ledger SET restored_at = now()")
        wrong = {
            "ENCRYPTION_KEYS": "k" * 32,
            "ALLOWED_NETWORKS": "",
            "SANDBOX_SOCKET": cluster.folder / "none",
        }
        found = doctor(cluster.env, **wrong)
        assert failed(found) == {"keys", "broker", "workers", "catalog", "mail", "sandbox", "outbound"}
        assert "PINLEDGER_ALLOWED_NETWORKS" in found["outbound"]["detail"]

        assert monitor.get("/healthz").status_code == 200
        assert list(monitor.get("/readyz").json()["errors"]) == ["no_worker", "restore_unconfirmed"]
        record = json.loads(cluster.web.printed(r"(?m)^(.*Not ready.*)$"))
        assert (record["message"], record["status"]) == ("Not ready: no_worker, restore_unconfirmed", 503)
        monitor.close()


def test_an_unmigrated_database_is_left_so_and_the_rest_is_still_tested(tmp_path):
    with ScriptedServer([tool()]) as server:
        env = environment(DATA_DIR=tmp_path, ALLOWED_NETWORKS="127.0.0.1")
        found = doctor(env, "--url", server.url)
        assert not server.requests
    assert failed(found) == {"database"} and "pinledger migrate" in found["database"]["detail"]
    assert (found["outbound"]["status"], found["workers"]["status"]) == ("ok", "skipped")


def test_a_registry_that_never_ran_lacks_a_worker_and_is_given_no_signing_key(tmp_path):
    env = environment(DATA_DIR=tmp_path)
    pinledger("migrate", env=env)
    result = pinledger("doctor", env=env)
    assert result.returncode == 1 and "failed   workers   No worker has run" in result.stdout
    with closing(sqlite3.connect(tmp_path / "pinledger.sqlite3")) as stored:
        assert stored.execute("SELECT * FROM registry_signingkey").fetchall() == []


@pytest.mark.parametrize("is_silent", [False, True])
def test_services_that_refuse_or_never_answer_do_not_hold_it_up(tmp_path, is_silent):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"me:hunter2@127.0.0.1:{silent.getsockname()[1] if is_silent else free_port()}"
        found = doctor(
            environment(DATA_DIR=tmp_path, ALLOWED_NETWORKS="127.0.0.1"),
            *("--timeout=2" if is_silent else "--timeout=30", f"--url=https://{address}"),
            DATABASE_URL=f"postgresql://{address}/name?connect_timeout=600&conn_max_age=60",
            REDIS_URL=f"redis://{address}",
            EMAIL_URL=f"smtp://{address}",
        )
    assert failed(found) - {"sandbox"} == {"database", "broker", "mail", "outbound"}
    for part, setting in (("database", "DATABASE_URL"), ("broker", "REDIS_URL"), ("mail", "EMAIL_URL")):
        assert ("No answer" if is_silent else "refused") in found[part]["detail"]
        assert setting in found[part]["fix"]


@pytest.mark.parametrize(
    ("argument", "settings", "named"),
    [
        ("--url=ftp://host", {}, "--url"),
        ("--format=json", {"LOG_FORMAT": "xml"}, "PINLEDGER_LOG_FORMAT"),
        ("--format=json", {"METRICS_TOKEN": "short"}, "PINLEDGER_METRICS_TOKEN"),
    ],
)
def test_bad_input_exits_2(tmp_path, argument, settings, named):
    result = pinledger("doctor", argument, env=environment(DATA_DIR=tmp_path, **settings))
    assert (result.returncode, result.stdout) == (2, "")
    assert named in result.stderr


@pytest.mark.parametrize(
    ("base_url", "outcome"),
    [
        ("", "no issues (4 silenced)"),
        ("https://pinledger.example.com", "no issues (3 silenced)"),
        ("http://pinledger.example.com", "4 issues (0 silenced)"),
    ],
)
def test_the_compose_settings_pass_the_deployment_checks_unless_they_lack_tls(tmp_path, base_url, outcome):
    values = {name: secrets.token_hex(32) for name in SECRETS}
    services = json.loads(compose_config(tmp_path, PINLEDGER_BASE_URL=base_url, **values).stdout)["services"]
    # Django's checks don't connect to the database.
    env = environment() | services["web"]["environment"]
    command = [sys.executable, CHECKOUT / "manage.py", "check", "--deploy"]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert outcome in result.stdout + result.stderr

"""What the long-running commands refuse to start on. These run real processes."""

import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from registry.cli import BadInput
from registry.cli.address import reserve
from tests.support.deployment import Embedded, environment, pinledger
from tests.support.mcp_server import tool
from tests.support.services import free_port
from tests.support.world import server_json

SERVE = ("serve", "--port", "0")


@pytest.fixture
def run(tmp_path):
    return lambda *arguments, **settings: pinledger(
        *arguments, env=environment(**{"DATA_DIR": tmp_path, **settings})
    )


def refusal(result):
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    (line,) = result.stderr.splitlines()
    assert "hunter2" not in line
    return line


def test_help_loads_no_django_and_writes_nothing(tmp_path):
    code = "import sys, registry.cli as c; c.main(['-h'], standalone_mode=False); print(*sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", code], env=environment(DATA_DIR=tmp_path), text=True
    )
    assert "suspend" in output.split()
    assert not {"django", "celery", "granian", "mcp"} & set(output.split())
    assert list(tmp_path.iterdir()) == []


def test_a_bad_setting_is_one_message(run):
    assert "PINLEDGER_CHECK_INTERVAL" in refusal(run(*SERVE, CHECK_INTERVAL="soon"))


def test_a_data_folder_that_cannot_be_made_is_one_message(run, tmp_path):
    (tmp_path / "file").touch()
    assert "PINLEDGER_DATA_DIR" in refusal(run(*SERVE, DATA_DIR=tmp_path / "file" / "data"))


def test_a_port_in_use_is_one_message(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "already in use" in refusal(run("serve", "--port", listener.getsockname()[1]))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the second listener fails by itself")
def test_a_port_is_taken_even_before_its_server_listens():
    with reserve("127.0.0.1", 0) as address, pytest.raises(BadInput), reserve("127.0.0.1", address.port):
        pass


def test_an_unreachable_database_is_one_message(run):
    line = refusal(run(*SERVE, DATABASE_URL=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/pinledger"))
    assert "PINLEDGER_DATABASE_URL" in line and "refused" in line


def test_an_unreachable_redis_is_one_message(run):
    assert "PINLEDGER_REDIS_URL" in refusal(
        run("beat", REDIS_URL=f"redis://:hunter2@127.0.0.1:{free_port()}")
    )


def test_a_file_that_is_no_database_is_one_message(run, tmp_path):
    (tmp_path / "pinledger.sqlite3").write_text("Some other file. " * 100)
    assert "not a database" in refusal(run(*SERVE))


@pytest.mark.parametrize("part", ["worker", "beat"])
def test_a_part_without_redis_points_to_serve(run, part):
    assert "pinledger serve" in refusal(run(part))


def test_web_does_not_start_on_an_unmigrated_database(run):
    assert "pinledger migrate" in refusal(run("web", "--port", "0"))


def test_a_database_from_a_newer_release_is_refused(run, tmp_path):
    assert run("migrate").returncode == 0
    with closing(sqlite3.connect(tmp_path / "pinledger.sqlite3")) as database, database:
        database.execute("INSERT INTO django_migrations VALUES (999, 'registry', '9999_later', '2030-01-01')")
    assert "newer release" in refusal(run(*SERVE))


def test_a_lost_key_stops_serve_until_it_is_allowed_but_never_the_kill_switch():
    with Embedded() as deployment:
        header = {"name": "Authorization", "value": "Bearer hunter2-hunter2"}
        entry = server_json("https://mcp.example.com", headers=[header], descriptor={"tools": [tool()]})
        assert (
            deployment.person("olive", "member", "payments").post("/servers", json=entry).status_code == 201
        )
        deployment.web.stop()
        (deployment.data_dir / "encryption.keys").unlink()
        assert "PINLEDGER_ENCRYPTION_KEYS" in refusal(deployment.run(*SERVE, check=False))
        deployment.run("suspend", entry["name"])
        deployment.env["PINLEDGER_ALLOW_LOST_KEYS"] = "true"
        deployment.start()


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_first_commands_can_run_at_once(run, request, database):
    url = request.getfixturevalue("postgres").new_database_url() if database == "postgresql" else ""
    commands = [
        ("migrate",),
        ("migrate",),
        ("user", "add", "ada", "--email=ada@example.com", "--role=admin"),
        ("token", "create", "--gateway=edge"),
    ]
    with ThreadPoolExecutor(len(commands)) as pool:
        results = list(pool.map(lambda command: run(*command, DATABASE_URL=url), commands))
    assert [result.stderr for result in results if result.returncode] == []


def test_a_token_can_be_made_before_the_first_serve(run):
    assert run("token", "create", "--gateway", "edge").stdout.startswith("pl_")

"""`audit`, `check` and `probe --submit`, over HTTP to a registry on loopback."""

import json
import subprocess
import sys

import pytest
from django.template.loader import render_to_string

from registry.lifecycle import machines, suspension, tokens
from registry.models import Credential, MachineSighting, Version
from registry.permissions import COMMAND_LINE
from tests.registry.web.pages import visit
from tests.support.commands import cli as cli
from tests.support.imports import config
from tests.support.mcp_server import ScriptedServer, tool
from tests.support.world import NAME, fresh


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for variable in ("XDG_CONFIG_HOME", "APPDATA", "CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(variable, raising=False)

    def write(path, text):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)

    return write


@pytest.fixture
def run(cli, world, live_server, monkeypatch):
    for variable in ("https_proxy", "HTTPS_PROXY"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("PINLEDGER_TOKEN", tokens.create_person_token(COMMAND_LINE, world.owner.user))
    return lambda command, *rest, **options: cli(command, "--registry", live_server.url, *rest, **options)


def statuses(result):
    return {(each["client"], each["name"]): each["status"] for each in json.loads(result.stdout)["servers"]}


def test_audit_finds_each_clients_config_and_tells_the_registry_nothing(run, home, world, server):
    version = world.approved(server)
    home(".cursor/mcp.json", config(tracker=server.url))
    home(".gemini/settings.json", "")
    assert statuses(run("audit", "--format", "json")) == {("Cursor", "tracker"): "approved"}

    home(".codex/config.toml", '[mcp_servers.other]\nurl = "https://a.example"')
    suspension.suspend(world.owner, version, "Incident")
    assert statuses(run("audit", "--format", "json", exit_code=1)) == {
        ("Cursor", "tracker"): "suspended",
        ("Codex", "other"): "unknown",
    }
    assert not MachineSighting.objects.exists()


def test_a_report_shows_where_a_server_runs_and_what_is_unregistered(run, home, world, server):
    version = world.approved(server)
    home(".mcp.json", config(tracker=server.url, shadow="https://a.example/mcp?token=hunter2"))
    for machine in ("laptop", "laptop", "desktop"):
        run("audit", "--report", "--machine", machine, exit_code=1)
    assert "hunter2" not in repr([*MachineSighting.objects.values()])
    assert [(row.example.name, row.machines) for row in machines.unregistered(world.reviewer)] == [
        ("shadow", 2)
    ]
    assert "a.example" in visit(world.reviewer, "/unregistered").text
    assert "a.example" not in visit(world.outsider, "/unregistered").text

    seen = machines.last_seen(world.owner, version.server)
    assert [each.machine for each in seen.latest] == ["desktop", "laptop"]
    assert "on 2 machines" in render_to_string("web/machines/last_seen.html", {"last_seen": seen})
    assert machines.last_seen(world.outsider, version.server) is None


def test_a_broken_config_hides_no_other_and_reports_nothing(run, home):
    home(".mcp.json", "{ oops")
    home(".cursor/mcp.json", config(other="https://a.example"))
    result = run("audit", "--report", exit_code=2)
    assert ("a.example" in result.stdout, "line 1" in result.stderr) == (True, True)
    assert not MachineSighting.objects.exists()


def test_the_registry_strips_secrets_from_any_report(world):
    servers = [{"client": "x", "name": "a", "url": "https://pat:hunter2@a.example/?key=hunter2"}]
    servers += [{"client": "x", "name": "b", "command": "node it.js --key hunter2"}]
    assert world.api(world.owner).post("/machines", {"machine": "m", "servers": servers}).json() == {
        "recorded": 2
    }
    assert "hunter2" not in repr([*MachineSighting.objects.values()])


def test_check_passes_only_the_approved_descriptor(run, world, server, tmp_path):
    version = world.read(server)
    assert "is submitted" in run("check", NAME, "1.0.0", server.url, exit_code=1).stdout
    assert "not registered" in run("check", NAME, "2.0.0", server.url, exit_code=1).stdout
    world.approve(version)
    run("check", NAME, "1.0.0", server.url)

    (tmp_path / "next.json").write_text(json.dumps({"tools": [*server.tools, tool("wipe")]}))
    result = run("check", NAME, "1.0.0", "--file", str(tmp_path / "next.json"), exit_code=1)
    assert result.stdout.splitlines()[1].split() == ["added", "tools", "wipe"]
    assert fresh(version).state == "approved"
    suspension.suspend(world.owner, version, "Incident")
    run("check", NAME, "1.0.0", server.url, exit_code=1)


def test_a_refused_token_is_no_verdict(run, server, monkeypatch):
    monkeypatch.setenv("PINLEDGER_TOKEN", "pl_made_up")
    assert "401" in run("check", NAME, "1.0.0", server.url, exit_code=2).stderr


def test_probe_uploads_a_descriptor_and_keeps_the_users_secret(run, world):
    with ScriptedServer([tool()], required_header=("X-Key", "hunter-2-hunter")) as server:
        arguments = ("probe", server.url, "-H", "X-Key: hunter-2-hunter", "--submit", NAME, "1.0.0")
        digest = json.loads(run(*arguments).stdout)["digest"]
        version = world.approve(Version.objects.get())
        assert (version.approved_digest, version.reading.source) == (digest, "upload")
        assert ("hunter" in repr(version.endpoint), Credential.objects.exists()) == (False, False)
        assert "is approved" in run(*arguments).stderr

        server.tools = [tool(description="Your key is hunter-2-hunter.")]
        assert "not uploaded" in run(*arguments, exit_code=1).stderr
        server.tools = [tool(description="Changed.")]
        assert "is suspended" in run(*arguments, exit_code=1).stderr


def test_these_commands_load_no_django(run, home, live_server):
    script = "import sys, registry.cli as c, registry.cli.check; c.main(standalone_mode=False)"
    script += "; assert 'django' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", script, "audit", "--report", "--registry", live_server.url], check=True
    )

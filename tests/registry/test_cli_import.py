import json
import subprocess
import sys

from registry.models import Event, User, Version
from tests.support.commands import cli as cli
from tests.support.imports import EXPECTED, FILES
from tests.support.imports import no_dns as no_dns
from tests.support.imports import upstream as upstream

REMOTES = str(FILES / "09-cursor-remote.json")


def test_a_dry_run_loads_no_django_and_writes_no_data_folder(tmp_path):
    script = (
        "import sys, registry.cli as c; c.main(standalone_mode=False); assert 'django' not in sys.modules"
    )
    command = [sys.executable, "-c", script, "import", REMOTES, "--dry-run", "--format", "json"]
    done = subprocess.run(
        command, env={"PINLEDGER_DATA_DIR": str(tmp_path / "data")}, capture_output=True, check=True
    )
    assert json.loads(done.stdout) == {"servers": EXPECTED["09-cursor-remote.json"]["servers"], "skipped": []}
    assert not (tmp_path / "data").exists()


def test_an_import_submits_as_a_user_who_cannot_sign_in(cli):
    assert "5 submitted for review, 0 skipped." in cli("import", REMOTES).stdout
    assert {(each.state, each.server.team.name) for each in Version.objects.all()} == {
        ("submitted", "unassigned")
    }
    importer = User.objects.get(submissions=Version.objects.first())
    assert (importer.is_active, importer.has_usable_password(), importer.role) == (False, False, "member")


def test_importing_twice_changes_nothing(cli):
    arguments = ("import", REMOTES, "--team", "new team", "--format", "json")
    first, events = json.loads(cli(*arguments).stdout), Event.objects.count()
    second = json.loads(cli(*arguments).stdout)
    assert (second["servers"], Event.objects.count()) == (first["servers"], events)
    assert [each["reason"][:18] for each in second["skipped"]] == ["Already registered"] * 5


def test_a_named_user_submits_only_for_their_own_teams(cli):
    cli("import", REMOTES, "--user", "olive", "--team", "search", exit_code=2)
    cli("import", REMOTES, "--user", "olive")
    assert {(v.submitter.username, v.server.team.name) for v in Version.objects.all()} == {
        ("olive", "payments")
    }


def test_an_inventorys_teams_are_created(cli, tmp_path):
    (tmp_path / "a.csv").write_text('url,team\nhttps://a.example,Ops\nhttps://b.example,"Not, valid"')
    assert "can't be created" in cli("import", str(tmp_path / "a.csv")).stderr
    assert [each.server.team.name for each in Version.objects.all()] == ["Ops"]


def test_one_broken_file_refuses_them_all(cli):
    result = cli("import", REMOTES, str(FILES / "25-broken-missing-comma.json"), exit_code=2)
    assert "line 6" in result.stderr
    assert not Version.objects.exists()


def test_an_upstream_registry_is_held_to_the_outbound_policy(cli, upstream, monkeypatch):
    arguments = ("import", "--upstream", upstream, "--name", "com.example/glossary", "--dry-run")
    assert "PINLEDGER_ALLOWED_NETWORKS" in cli(*arguments, exit_code=2).stderr
    monkeypatch.setenv("PINLEDGER_ALLOWED_NETWORKS", "127.0.0.1")
    assert "https://glossary.example.com/mcp" in cli(*arguments).stdout

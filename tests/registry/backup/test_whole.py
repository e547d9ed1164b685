"""What goes into a backup comes out of it, in either database, or nothing changes."""

import gzip
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from registry.backup import saving
from registry.lifecycle import accounts
from registry.models import Credential, Event, StoredDescriptor, Team, User
from tests.registry.backup.rows import ODD, all_models, all_rows, fill_empty_tables, heading, rewrite
from tests.registry.web.pages import client_of
from tests.settings import ON_POSTGRESQL
from tests.support.deployment import environment, pinledger
from tests.support.mcp_server import tool
from tests.support.world import NAME

SECRET = "s3cr3t-Zq81xw"
BEARER = [{"name": "Authorization", "value": f"Bearer {SECRET}", "isSecret": True}]
KEY = settings.PINLEDGER.encryption_keys[0]
SET_BY_A_RESTORE = {
    "registry.Ledger": {"restored_at", "event_count", "event_head"},
    "registry.Watch": {"due_at", "leased_until"},
}


@pytest.fixture
def version(cli, world, server):
    server.tools.append(tool("odd", f'A tool.\t"é" \\N 😀 {"long " * 200}'))
    version = world.approved(server, headers=BEARER)
    world.gateway("edge", world.profile({NAME: ["get_issue"]})).get(
        "/catalog", HTTP_ACCEPT="application/jose"
    )
    return version


def assert_same(before, restores):
    after = all_rows()
    added = after["registry.Event"][len(before["registry.Event"]) :]
    assert [event["action"] for event in added] == ["restored"] * restores
    del after["registry.Event"][-restores:]
    for table, columns in SET_BY_A_RESTORE.items():
        for old, new in zip(before[table], after[table], strict=True):
            new.update({name: old[name] for name in columns})
    for table, rows in before.items():
        assert after[table] == rows, table


def test_every_table_and_column_survives_a_move_to_the_other_database_and_back(
    world, server, version, cli, backup, restore, postgres, tmp_path
):
    server.tools.append(tool("worse", f"\0{ODD}"))
    world.check(version)
    fill_empty_tables()
    for model in all_models():  # the made-up ciphertexts
        if hasattr(model, "ciphertext"):
            model.objects.update(key_id=Credential.objects.get().key_id)
    before = all_rows()
    assert all(before.values())

    url = "" if ON_POSTGRESQL else postgres.new_database_url()
    other = environment(DATA_DIR=tmp_path / "other", DATABASE_URL=url, ENCRYPTION_KEYS=KEY)
    with backup().open("rb") as piped:
        assert pinledger("restore", "-", env=other, stdin=piped).stderr == ""
    assert pinledger("backup", tmp_path / "back.gz", env=other).stderr == ""
    world.add("later", "member")
    restore(tmp_path / "back.gz")

    assert_same(before, restores=2)
    cli("verify-log")
    assert world.add("next", "member", "new").user.pk > before["registry.User"][-1]["id"]
    assert pinledger("user", "add", "n", "--email=n@example.com", "--role=member", env=other).returncode == 0


def test_a_backup_of_an_earlier_schema_restores_and_is_migrated(version, backup, restore):
    before = all_rows()
    call_command("migrate", "registry", "0002", verbosity=0)
    try:
        path = backup()
    finally:
        call_command("migrate", verbosity=0)
    assert b"search_text" not in gzip.decompress(path.read_bytes())
    StoredDescriptor.objects.update(search_text="")
    restore(path)
    assert "get_issue" in StoredDescriptor.objects.get().search_text
    assert_same(before, restores=1)


@pytest.mark.usefixtures("same_tables")
def test_a_backup_is_of_one_moment_and_holds_up_no_writer(world, cli, restore, tmp_path, monkeypatch):
    def add_person():
        accounts.add_user(world.admin, "late", "late@example.com", "member", ["late"])
        connection.close()

    def rows(table, columns, read=saving._rows):
        if table == "registry_ledger":  # the events have been read, and the people haven't
            with ThreadPoolExecutor() as pool:
                pool.submit(add_person).result(10)
        return read(table, columns)

    monkeypatch.setattr(saving, "_rows", rows)
    (tmp_path / "piped").write_bytes(cli("backup", "-").stdout_bytes)
    assert User.objects.filter(username="late").exists()
    restore(tmp_path / "piped")
    assert not User.objects.filter(username="late").exists()
    assert not Team.objects.filter(name="late").exists()
    cli("verify-log")


def test_a_backup_is_private_and_holds_no_key_secret_or_session(world, version, backup):
    session = client_of(world.admin).session.session_key
    path = backup()
    assert path.stat().st_mode & 0o777 == 0o600
    text = gzip.decompress(path.read_bytes()).decode()
    assert NAME in text
    assert [each for each in (SECRET, KEY, settings.SECRET_KEY, session) if each in text] == []


def test_a_backup_overwrites_only_a_backup_and_only_when_it_is_whole(cli, backup, tmp_path, monkeypatch):
    (notes := tmp_path / "notes").write_text("Keep me.")
    assert "is not a backup" in cli("backup", str(notes), exit_code=2).stderr
    assert "No such file" in cli("backup", str(tmp_path / "absent" / "b"), exit_code=2).stderr
    backup()
    earlier = backup().read_bytes()

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    assert "No space left" in cli("backup", str(tmp_path / "backup.gz"), exit_code=2).stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        "notes": b"Keep me.",
        "backup.gz": earlier,
    }


def test_a_bad_file_is_refused_by_its_cause_and_changes_nothing(world, version, backup, restore):
    path = backup()
    good = path.read_bytes()
    world.add("later", "member")
    before = all_rows()

    def assert_refused(cause):
        (line,) = restore(path, exit_code=2).stderr.splitlines()
        assert cause in line
        assert line.endswith("Nothing was changed.")
        assert all_rows() == before

    stored = gzip.compress(gzip.decompress(good), 0)  # so that one letter can change, and still parse
    for content, cause in [
        (b"", "not a backup"),
        (b"SQLite format 3\0" * 99, "not a backup"),
        (gzip.compress(b"[1]\n"), "not a backup"),
        (good[:40], "cut short"),
        (good[: len(good) // 2], "cut short"),
        (stored.replace(b"olive@", b"olivf@"), "damaged"),
    ]:
        path.write_bytes(content)
        assert_refused(cause)
    for change, cause in [
        (lambda lines: lines[0].update(version=2), "newer release"),
        (lambda lines: lines[0]["migrations"].append(["registry", "9999_later"]), "9999_later"),
        (lambda lines: lines.pop(heading(lines, "registry_server") + 1), "references between tables"),
    ]:
        path.write_bytes(good)
        rewrite(path, change)
        assert_refused(cause)


def test_a_registry_with_data_is_replaced_only_when_told(cli, backup):
    assert "--replace" in cli("restore", str(backup()), exit_code=2).stderr
    assert not Event.objects.filter(action="restored").exists()


@pytest.mark.usefixtures("same_tables")
def test_the_wrong_key_is_refused_and_the_old_one_brings_secrets_under_the_new(
    world, server, version, backup, restore, tmp_path
):
    path, before = backup(), all_rows()
    world.configure(encryption_keys=("n" * 32,))
    (keys := tmp_path / "old.keys").write_text("w" * 32)
    for options, advice in (([], "Give --keys"), (["--keys", str(keys)], "not in the --keys file")):
        refusal = restore(path, *options, exit_code=2).stderr
        assert Credential.objects.get().key_id in refusal
        assert advice in refusal
    assert all_rows() == before

    keys.write_text(f"{'w' * 32}\r\n{KEY}\r\n", encoding="utf-8-sig")
    assert "its backups need" in restore(path, "--keys", str(keys)).stdout
    server.required_header = ("Authorization", f"Bearer {SECRET}")
    assert world.check(version).watch.outcome == "matched"


def test_a_damaged_or_foreign_database_is_named_and_left_alone(backup, tmp_path):
    path, database = backup(), tmp_path / "pinledger.sqlite3"
    env = environment(DATA_DIR=tmp_path, ENCRYPTION_KEYS=KEY)
    with closing(sqlite3.connect(database)) as other:
        other.execute("CREATE TABLE auth_user (name)")
    assert "not a registry's" in pinledger("restore", path, "--replace", env=env).stderr
    database.write_bytes(b"garbage " * 999)
    assert "Move it" in pinledger("restore", path, "--replace", env=env).stderr
    assert database.read_bytes() == b"garbage " * 999

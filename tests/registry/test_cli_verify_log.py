import json
import threading

import pytest
from django.db import connection

from registry.lifecycle import accounts, audit_chain, suspension
from registry.lifecycle.keys import rotate_signing_key
from registry.models import Event, Ledger, Notice
from registry.permissions import COMMAND_LINE
from tests.support.commands import cli as cli


def first_bad(cli, *options):
    return json.loads(cli("verify-log", "--format", "json", *options, exit_code=1).stdout)["firstBadEvent"]


def rehash():
    """What someone with the database would do to cover an edit."""
    previous = ""
    for event in Event.objects.order_by("pk"):
        event.previous_hash = previous
        previous = event.hash = event.compute_hash()
        event.save()
    Ledger.objects.update(event_count=Event.objects.count(), event_head=previous)


def save_catalog(world, path, encoding="utf-8"):
    signed = world.gateway(path.stem).get("/catalog", headers={"Accept": "application/jose"})
    path.write_text(f"{signed.content.decode()}\r\n", encoding)
    return str(path)


def test_an_untouched_log_is_intact(cli, world, server):
    suspension.suspend(world.owner, world.approved(server), "Ünïcode \0 \x1b[2J \u202e")
    assert f"intact, through event {Event.objects.count()}." in cli("verify-log").stdout


@pytest.mark.parametrize(
    ("statements", "bad"),
    [
        (["UPDATE {} SET actor = 'eve' WHERE id IN (3, 4)"], 3),
        (["UPDATE {} SET at = '2020-01-01 00:00:00' WHERE id = 2"], 2),
        (["UPDATE {} SET detail = 'not JSON' WHERE id = 4"], 4),
        (["DELETE FROM {} WHERE id = 1"], 1),
        (["DELETE FROM {} WHERE id = 3"], 3),
        (["DELETE FROM {} WHERE id >= 4"], 4),
        (["DELETE FROM {}"], 1),
        (["UPDATE {} SET id = -id WHERE id IN (2, 3)", "UPDATE {} SET id = 5 + id WHERE id < 0"], 2),
        (["UPDATE registry_ledger SET event_count = 3"], 4),
    ],
)
def test_tampering_is_named_at_its_first_event(cli, statements, bad):
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement.format(Event._meta.db_table))
    assert first_bad(cli) == bad


@pytest.mark.parametrize("column", ["actor", "detail", "hash", "previous_hash"])
def test_an_edit_to_bytes_that_are_not_utf8_is_named(cli, column):
    # PostgreSQL can't hold such text, so there it is an ordinary edit.
    text = "CAST(x'ff' AS text)" if connection.vendor == "sqlite" else "'\"?\"'"
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE {Event._meta.db_table} SET {column} = {text} WHERE id = 3")
    assert first_bad(cli) == 3


@pytest.mark.parametrize("position", [2, -1])
def test_an_edit_with_a_fresh_hash_is_found(cli, position):
    event = list(Event.objects.order_by("pk"))[position]
    event.actor = "eve"
    event.hash = event.compute_hash()
    event.save()
    assert first_bad(cli) == event.pk


def test_saved_catalogs_expose_and_locate_a_rewritten_chain(cli, world, server, tmp_path):
    version = world.approved(server)
    early, vouched = save_catalog(world, tmp_path / "early"), world.catalog()["auditHead"]["events"]
    suspension.suspend(world.owner, version, "Breached.")
    late = save_catalog(world, tmp_path / "late", "utf-16")
    rotate_signing_key(COMMAND_LINE, at_once=True)
    assert "vouches" in cli("verify-log", "--catalog", early, "--catalog", late).stdout

    Event.objects.filter(action="suspended").update(actor="eve")
    rehash()
    cli("verify-log")
    assert first_bad(cli, "--catalog", late) == 1
    assert first_bad(cli, "--catalog", late, "--catalog", early) == vouched + 1

    Notice.objects.all().delete()
    Event.objects.filter(pk__gt=3).delete()
    rehash()
    assert first_bad(cli, "--catalog", early) == 4


def test_a_file_that_is_no_signed_catalog_is_bad_input(cli, world, tmp_path):
    path = tmp_path / "saved"
    save_catalog(world, path)
    header, _, signature = path.read_bytes().split(b".")
    for content in (b"", b"\xff\x80\x80", b'{"auditHead": {}}', b".".join([header, b"e30", signature])):
        path.write_bytes(content)
        assert str(path) in cli("verify-log", "--catalog", str(path), exit_code=2).stderr


def test_writers_raise_no_false_alarm(cli, monkeypatch):
    def write():
        for number in range(60):
            accounts.create_team(COMMAND_LINE, f"team-{number}")
        connection.close()

    monkeypatch.setattr(audit_chain, "_BATCH", 3)
    writer, lengths = threading.Thread(target=write), set()
    writer.start()
    while writer.is_alive():
        lengths.add(audit_chain.verify().events)
    assert len(lengths) > 1
    assert audit_chain.verify().events == Event.objects.count()

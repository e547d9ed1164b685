"""Backs up and restores a large registry on both databases, beside PostgreSQL's own tools.

python -m benchmarks.backup [--servers 10000] [--events 1000000]
"""

import argparse
import json
import os
import secrets
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.deployment import environment
from tests.support.services import Postgres

_BATCH = 2_000


def fill(servers: int, events: int) -> None:
    """Each server has a 20-tool descriptor of its own, a credential and a catalog entry."""
    from django.db import transaction
    from django.utils import timezone

    from registry import models
    from scanning.descriptor import Descriptor
    from scanning.secrets import Secrets

    now, team = timezone.now(), models.Team.objects.create(name="fleet")
    user = models.User.objects.create(username="owner")
    with transaction.atomic():
        for number in range(servers):
            tools = [
                {
                    "name": f"tool_{n}",
                    "description": f"Finds {secrets.token_hex(40)}. " * 4,
                    "inputSchema": {},
                }
                for n in range(20)
            ]
            descriptor = Descriptor.from_json({"tools": tools})
            server = models.Server.objects.create(name=f"com.example/fleet-{number}", team=team)
            version = server.versions.create(label="1.0.0", endpoint={}, submitter=user, state="approved")
            version.readings.create(descriptor=models.StoredDescriptor.keep(descriptor), decisions_before=0)
            entry = json.dumps([[item.name, item.hash, item.core_hash] for item in descriptor.items])
            version.changes.create(serial=number + 1, at=now, entry=entry.encode())
            models.Watch.objects.create(version=version, due_at=now)
            models.Credential.store(version, Secrets())
        head, batch = "", []
        for number in range(1, events + 1):
            event = models.Event(number, timezone.now(), "pinledger worker", "read", previous_hash=head)
            event.server, event.version = f"com.example/fleet-{number % servers}", "1.0.0"
            event.detail = {"digest": f"sha256:{secrets.token_hex(32)}"}
            head = event.hash = event.compute_hash()
            batch.append(event)
            if len(batch) == _BATCH or number == events:
                models.Event.objects.bulk_create(batch)
                batch.clear()
        ledger = {"serial": servers, "event_count": events, "event_head": head}
        models.Ledger.objects.update_or_create(pk=1, defaults=ledger)


def measure(title: str, env: dict[str, str], *command: object) -> None:
    """CPU and memory are the command's own, without the database server's."""
    started, before, peak = time.monotonic(), os.times(), 0
    process = psutil.Popen(list(map(str, command)), env=env, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0, title
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    print(f"{title:<34}{time.monotonic() - started:7.1f} s{cpu:7.1f} s CPU{peak / 1e6:6.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=10_000)
    parser.add_argument("--events", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        folder, url = Path(scratch), postgres.new_database_url()
        file, dump, key_file = folder / "backup.gz", folder / "dump", folder / "first" / "encryption.keys"
        first = environment(DATA_DIR=folder / "first")
        os.environ.update(first, DJANGO_SETTINGS_MODULE="registry.settings")
        from registry.cli.startup import open_registry

        with open_registry():
            fill(options.servers, options.events)
        key = key_file.read_text().strip()
        cluster = environment(DATA_DIR=folder / "cluster", DATABASE_URL=url, ENCRYPTION_KEYS=key)
        second = environment(DATA_DIR=folder / "second", ENCRYPTION_KEYS=key)

        measure("backup from SQLite", first, "pinledger", "backup", file)
        measure("restore into PostgreSQL", cluster, "pinledger", "restore", file)
        measure("backup from PostgreSQL", cluster, "pinledger", "backup", file)
        measure("restore into SQLite", second, "pinledger", "restore", file)
        measure("verify-log, after both moves", second, "pinledger", "verify-log")
        measure("pg_dump -Fc -Z1", cluster, postgres.bin / "pg_dump", "-Fc", "-Z1", "-f", dump, url)
        measure("pg_restore", cluster, postgres.bin / "pg_restore", "-d", postgres.new_database_url(), dump)
        measure("key rotate-encryption, SQLite", first, "pinledger", "key", "rotate-encryption")
        sizes = [path.stat().st_size / 1e6 for path in (folder / "first" / "pinledger.sqlite3", file, dump)]
        print("SQLite's file {:.0f} MB, the backup {:.0f} MB, pg_dump's {:.0f} MB".format(*sizes))


if __name__ == "__main__":
    main()

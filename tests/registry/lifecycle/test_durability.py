from contextlib import contextmanager

from django.db import connection

from registry.catalog import keys
from registry.lifecycle import accounts, bulk
from registry.lifecycle.transition import transition
from registry.permissions import WORKER
from tests.registry.web.pages import client_of
from tests.settings import ON_POSTGRESQL
from tests.support.world import NAME, VETTING

SQLITE_FULL = 2


def waits_for_the_disk():
    query = "SHOW synchronous_commit" if ON_POSTGRESQL else "PRAGMA synchronous"
    return connection.cursor().execute(query).fetchone()[0] in ("on", SQLITE_FULL)


def test_a_transition_waits_for_the_disk_and_on_sqlite_nothing_else_does(transactional_db):
    with transition(WORKER), transition(WORKER):
        assert waits_for_the_disk()
    assert waits_for_the_disk() == ON_POSTGRESQL


@contextmanager
def on_the_disk(table="registry_event"):
    """The block adds to the table, and only in transactions that wait for the disk."""
    waited = set()

    def watch(execute, sql, *arguments):
        if sql.startswith(f'INSERT INTO "{table}"'):
            waited.add(waits_for_the_disk())
        return execute(sql, *arguments)

    with connection.execute_wrapper(watch):
        yield
    assert waited == {True}


def test_approving_many_waits_for_the_disk(transactional_db, world, server):
    choice = bulk.Choice(NAME, "1.0.0", world.read(server).observed_digest)
    with on_the_disk():
        bulk.approve_all(world.reviewer, [choice], "low", VETTING)


def test_a_profiles_pages_wait_for_the_disk(transactional_db, world, server):
    world.approved(server)
    world.profile({NAME: None})
    client = client_of(world.reviewer)
    with on_the_disk():
        client.post(f"/profiles/support/servers/{NAME}", {"do": "remove"})
    with on_the_disk():
        client.post("/profiles/support", {"do": "delete"})


def test_the_first_admin_and_the_first_signing_key_wait_for_the_disk(transactional_db):
    with on_the_disk():
        accounts.create_first_admin("ada", "ada@example.com", "a long passphrase")
    with on_the_disk("registry_signingkey"):
        keys.key_set()

from django.db import connection

from registry.lifecycle.transition import transition
from registry.permissions import WORKER
from tests.settings import ON_POSTGRESQL

SQLITE_FULL = 2


def waits_for_the_disk():
    query = "SHOW synchronous_commit" if ON_POSTGRESQL else "PRAGMA synchronous"
    return connection.cursor().execute(query).fetchone()[0] in ("on", SQLITE_FULL)


def test_a_transition_waits_for_the_disk_and_on_sqlite_nothing_else_does(transactional_db):
    with transition(WORKER), transition(WORKER):
        assert waits_for_the_disk()
    assert waits_for_the_disk() == ON_POSTGRESQL

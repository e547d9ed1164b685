import pytest
from django.db import connection

from registry.lifecycle.transition import transition
from registry.permissions import WORKER
from tests.settings import ON_POSTGRESQL

NORMAL, FULL = 1, 2


@pytest.mark.skipif(ON_POSTGRESQL, reason="PostgreSQL always waits")
def test_only_a_transition_waits_for_the_disk(transactional_db):
    def level():
        return connection.cursor().execute("PRAGMA synchronous").fetchone()[0]

    with transition(WORKER), transition(WORKER):
        assert level() == FULL
    assert level() == NORMAL

"""A worker's real runner, in this process. Its threads need `django_db(transaction=True)`."""

import time

from registry.lifecycle.transition import schedule_check
from tests.support.world import fresh


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def check_with(runner, version):
    schedule_check(version)
    runner.start_due()
    wait_for(lambda: not runner.in_flight)
    return fresh(version).watch

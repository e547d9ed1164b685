from functools import partial

import pytest

from registry.checks.runner import Runner
from tests.support.worker import check_with


@pytest.fixture
def worker(world):
    runner = Runner()
    yield runner
    runner.stop()


@pytest.fixture
def check(worker):
    return partial(check_with, worker)

from contextlib import ExitStack

import pytest

from tests.scanning.client.signed_registry import TOKEN, SignedRegistry
from tests.scanning.guard.agent import GuardedAgent


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def registry(stack):
    return stack.enter_context(SignedRegistry())


@pytest.fixture
def guard(registry, tmp_path):
    """Makes an agent, to be entered, whose guard follows `registry`."""
    return lambda *options, **more: GuardedAgent(registry.url, TOKEN, tmp_path, *options, **more)

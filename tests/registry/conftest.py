import pytest

from registry.catalog import consumers
from tests.support.mcp_server import ScriptedServer, tool
from tests.support.world import World


@pytest.fixture(autouse=True)
def no_crowd(monkeypatch):
    """A crowd's pulls are written by another thread, which can't see a test's transaction."""
    monkeypatch.setattr(consumers, "_CROWD_SECONDS", 0)


@pytest.fixture
def world(db, settings):
    return World(settings)


@pytest.fixture
def server():
    with ScriptedServer(
        [tool("get_issue", "Fetch one issue."), tool("add_comment", "Add a comment.")]
    ) as running:
        yield running

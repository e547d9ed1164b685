import pytest

from tests.support.mcp_server import ScriptedServer, tool
from tests.support.world import World


@pytest.fixture
def world(db, settings):
    return World(settings)


@pytest.fixture
def server():
    with ScriptedServer(
        [tool("get_issue", "Fetch one issue."), tool("add_comment", "Add a comment.")]
    ) as running:
        yield running

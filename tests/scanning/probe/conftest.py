import pytest

from tests.support.mcp_server import ScriptedServer, tool


@pytest.fixture
def server():
    with ScriptedServer([tool("a"), tool("b"), tool("c")]) as server:
        yield server


@pytest.fixture(autouse=True)
def nothing_is_logged_as_an_error(caplog):
    """The probe turns its own bugs into failures, which must not pass for the expected ones."""
    yield
    errors = [record for record in caplog.get_records("call") if record.levelname == "ERROR"]
    assert not [error.getMessage() for error in errors if error.name.startswith(("scanning", "asyncio"))]

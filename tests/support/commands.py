"""Commands run in this process, on the test database."""

import pytest
from click.testing import CliRunner

from registry.cli import main


@pytest.fixture
def cli(world, transactional_db, monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")  # a command replaces it

    def run(*arguments, exit_code=0):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return run

import pytest
from django.apps import apps

from tests.support.commands import cli  # noqa: F401


@pytest.fixture
def backup(cli, tmp_path):  # noqa: F811
    def make(name="backup.gz"):
        cli("backup", str(tmp_path / name))
        return tmp_path / name

    return make


@pytest.fixture
def restore(cli, monkeypatch):  # noqa: F811
    """Over the test database, which earlier tests' threads may still have open."""
    monkeypatch.setattr("registry.cli.database.is_open_elsewhere", lambda: False)
    return lambda path, *options, **more: cli("restore", str(path), "--replace", *options, **more)


@pytest.fixture
def same_tables(monkeypatch):
    """A restore refills the tables without building them again, which is nearly all that it costs."""
    monkeypatch.setattr("registry.backup.restoring._drop_tables", lambda: None)
    monkeypatch.setattr("registry.backup.restoring._create_tables", lambda header: apps)

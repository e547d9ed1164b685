import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from registry.config import Config, ConfigError

KEY = "k" * 32


@pytest.fixture
def read(tmp_path):
    def read(**settings):
        settings = {"DATA_DIR": str(tmp_path / "data"), **settings}
        return Config.from_environment({f"PINLEDGER_{name}": value for name, value in settings.items()})

    return read


def test_the_defaults_are_embedded_and_closed(read):
    config = read(DATABASE_URL="", CHECK_INTERVAL=" ")
    assert (config.database_url, config.redis_url, config.email_url) == (None, None, None)
    assert (config.check_interval, config.max_unverified) == (300, 259_200)
    assert not (config.public_catalog or config.offline or config.allow_lost_keys)


def test_values_are_read_as_people_type_them(read):
    config = read(
        BASE_URL=" HTTPS://Registry.Example.com/ ", OFFLINE="Yes", ENCRYPTION_KEYS=f"{KEY}1, {KEY}2"
    )
    assert (config.base_url, config.offline) == ("https://registry.example.com", True)
    assert config.encryption_keys == (f"{KEY}1", f"{KEY}2")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("CHECK_INTERVAL", value) for value in ("5m", "0", "-1", "nan", "inf")),
        ("OFFLINE", "maybe"),
        ("BASE_URL", "registry.example.com"),
        ("BASE_URL", "https://example.com/registry"),
        ("ALLOWED_NETWORKS", "10.0.0.0/99"),
        ("EMAIL_FROM", "nobody"),
        ("DATA_DIR", "~no-such-user/data"),
        ("SECRET_KEY", "hunter2"),
        ("ENCRYPTION_KEYS", f"{KEY},hunter2"),
        ("DATABASE_URL", "mysql://me:hunter2@db/name"),
        ("DATABASE_URL", "postgresql://me:12/hunter2@db/name"),
        ("REDIS_URL", "redis://:hunter2@cache:port"),
        ("EMAIL_URL", "smtp://me:12#hunter2@mail"),
    ],
)
def test_a_bad_setting_is_named_without_its_password_and_nothing_is_written(read, tmp_path, name, value):
    with pytest.raises(ConfigError, match=f"PINLEDGER_{name}") as refusal:
        read(**{name: value})
    assert "hunter2" not in str(refusal.value)
    assert list(tmp_path.iterdir()) == []


def test_a_first_start_together_agrees_on_private_keys(read, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        (keys,) = {(c.secret_key, *c.encryption_keys) for c in pool.map(lambda _: read(), range(8))}
    assert len(set(keys)) == 2
    assert not any(key in repr(read()) for key in keys)
    modes = {path.name: path.stat().st_mode & 0o777 for path in (tmp_path / "data").iterdir()}
    assert modes == dict.fromkeys(["secret.key", "encryption.keys", "pinledger.sqlite3"], 0o600)


def test_a_restored_database_is_made_private_and_kept(read):
    database = read().data_dir / "pinledger.sqlite3"
    database.write_text("rows")
    database.chmod(0o644)
    read()
    assert (database.stat().st_mode & 0o777, database.read_text()) == (0o600, "rows")


def test_a_cluster_with_its_own_keys_needs_no_data_folder(read):
    config = read(DATABASE_URL="postgresql://db/pinledger", SECRET_KEY=KEY, ENCRYPTION_KEYS=KEY)
    assert not config.data_dir.exists()


def test_a_damaged_key_file_is_never_replaced(read):
    (read().data_dir / "encryption.keys").write_text("")
    with pytest.raises(ConfigError, match="Restore it"):
        read()


def test_a_read_only_data_folder_is_refused(read, monkeypatch):
    read()
    monkeypatch.setattr(os, "access", lambda *_: False)  # modes don't bind root
    with pytest.raises(ConfigError, match=r"PINLEDGER_DATA_DIR.*can't write"):
        read()

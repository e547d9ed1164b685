import io
import json
import logging
from datetime import datetime

import pytest
from django.http import HttpResponse
from django.test import Client
from django.utils.log import log_response

from registry.config import Config
from registry.lifecycle import invitations, tokens
from registry.logs import FORMATTERS
from registry.models import User

HOSTILE = "one\n2027-01-01 00:00:00,000 ERROR registry: two\r\x1b[2J\u202e\ud800 %s"


def formatted(log_format, message, *arguments, secrets=(), error=None, **extra):
    failure = error and (type(error), error, None)
    record = logging.getLogger().makeRecord(
        "a.b", logging.ERROR, "", 0, message, arguments, failure, None, extra
    )
    return FORMATTERS[log_format](secrets).format(record)


def test_hostile_text_starts_no_line_and_moves_no_cursor():
    first, *rest = formatted("text", "Said: %s", HOSTILE, error=ValueError(HOSTILE)).split("\n")
    assert first.endswith("ERROR a.b: Said: one")
    assert len(rest) == 3 and all(line.startswith("    ") and line.isprintable() for line in rest)


def test_a_json_record_is_one_line_with_known_fields():
    line = formatted(
        "json", "Said: %s", HOSTILE, error=ValueError(HOSTILE), status_code=500, request="?code=1"
    )
    record = json.loads(line)
    assert line.isascii() and line.isprintable()
    assert list(record) == ["time", "level", "logger", "process", "message", "exception", "status"]
    assert (record["level"], record["logger"], record["status"]) == ("ERROR", "a.b", 500)
    assert datetime.fromisoformat(record["time"]).tzinfo
    assert all(record[field].endswith(r"two\r\x1b[2J\u202e\ud800 %s") for field in ("message", "exception"))


@pytest.mark.parametrize("log_format", FORMATTERS)
def test_keys_passwords_and_tokens_are_masked(world, tmp_path, log_format):
    settings = {
        "DATA_DIR": str(tmp_path),
        "METRICS_TOKEN": "m" * 32,
        "REDIS_URL": "redis://:long%2Fpassword-1@cache",
        "DATABASE_URL": "postgresql://pinledger:pinledger@db/name",
    }
    config = Config.from_environment({f"PINLEDGER_{name}": value for name, value in settings.items()})
    token = tokens.create_gateway_token(world.admin, "ide", is_link=True)
    secrets = [config.secret_key, *config.encryption_keys, "m" * 32, "long/password-1", token]
    said = f"pinledger: {config.database_url} /link/{token}/v0.1 {' '.join(secrets)}"
    line = formatted(log_format, said, secrets=config.secret_values, error=OSError(said))
    assert line.count("pinledger: postgresql://[secret]@db/name /link/[secret]/v0.1" + " [secret]" * 5) == 2


@pytest.mark.parametrize("log_format", FORMATTERS)
def test_a_fault_on_a_one_time_link_does_not_log_the_link(world, caplog, monkeypatch, log_format):
    links = [invitations.password_link(world.admin, world.owner.user)]
    User.objects.filter(role="admin").update(is_active=False)
    links.append(invitations.setup_link())
    for name in ("is_valid_setup_token", "user_for_password_link"):
        monkeypatch.setattr(invitations, name, lambda *_: 1 / 0)
    for link in links:
        caplog.clear()
        assert Client(raise_request_exception=False).get(link).status_code == 500
        (line,) = map(FORMATTERS[log_format](()).format, caplog.records)
        assert "/[secret]" in line and link.rpartition("/")[2][-20:] not in line


def test_a_crowd_logs_the_same_outage_once_and_every_fault(monkeypatch):
    (stderr,) = (handler for handler in logging.getLogger().handlers if handler.name == "stderr")
    monkeypatch.setattr(stderr, "stream", written := io.StringIO())
    for status, path in [(503, "/a"), (503, "/b"), (500, "/c")] * 3:
        log_response("Failed: %s", path, response=HttpResponse(status=status))
    assert [line[-2:] for line in written.getvalue().splitlines()] == ["/a", "/b", "/c", "/c", "/c"]

"""A pytest plugin for CI: a skip is a failure, and `--database-tests` picks the tests to run twice."""

import pytest

from tests.support.shared_data import needs_shared_data

_DATABASE_FIXTURES = {"db", "transactional_db", "django_db_setup", "live_server"}
_NOT_OURS_TO_INSTALL = (needs_shared_data.kwargs["reason"], "no tmpfs can be mounted")
_skipped = []


def pytest_addoption(parser):
    parser.addoption(
        "--database-tests", action="store_true", help="Only tests that use Django's test database."
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("--database-tests"):
        config.hook.pytest_deselected(items=[item for item in items if not _uses_database(item)])
        items[:] = filter(_uses_database, items)


def _uses_database(item):
    return bool(item.get_closest_marker("django_db") or _DATABASE_FIXTURES & set(item.fixturenames))


def pytest_runtest_logreport(report):
    if report.skipped and not any(reason in str(report.longrepr) for reason in _NOT_OURS_TO_INSTALL):
        _skipped.append(report.nodeid)


pytest_collectreport = pytest_runtest_logreport


def pytest_sessionfinish(session):
    if _skipped and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    for name in _skipped:
        terminalreporter.line(f"FAILED {name} was skipped, and CI must run every test.", red=True)

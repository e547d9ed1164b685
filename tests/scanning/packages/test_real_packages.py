import json
import os

import pytest

from scanning.packages.indexes import Indexes
from scanning.packages.pinning import recheck
from scanning.packages.service import LocalRunner
from tests.support.package_index import needs_bwrap, needs_npm
from tests.support.shared_data import SHARED_DATA, needs_shared_data

pytestmark = [
    needs_bwrap,
    needs_shared_data,
    pytest.mark.skipif(os.environ.get("TEST_REAL_PACKAGES") != "1", reason="TEST_REAL_PACKAGES is not 1"),
]


@pytest.mark.parametrize(
    ("kind", "name", "version"),
    [
        pytest.param("npm", "@modelcontextprotocol/server-memory", "2026.8.31", marks=needs_npm),
        ("pypi", "mcp-server-time", "2026.10.19"),
    ],
)
def test_a_published_server_gives_its_recorded_digest(kind, name, version, tmp_path):
    digests = json.loads((SHARED_DATA / "real-servers/digests.json").read_text())
    recorded = digests[f"{name.lstrip('@').replace('/', '__')}@{version}.json"]
    indexes = Indexes.discover(os.environ)
    runner = LocalRunner(indexes, tmp_path)
    pin = runner.resolve({"registryType": kind, "identifier": name, "version": version})
    assert [(each.failure, each.descriptor.digest) for each in runner.probe(pin)] == [(None, recorded)] * 2
    assert recheck(pin, indexes).state == "same"

"""Two published servers, from the configured indexes, through the registry."""

import os

import pytest

from registry.lifecycle import submission
from tests.support.osv_server import OsvServer
from tests.support.package_index import needs_bwrap, needs_npm
from tests.support.services import wait_until
from tests.support.world import NAME, fresh

pytestmark = [
    needs_bwrap,
    pytest.mark.django_db(transaction=True),  # late evidence is saved by another thread
    pytest.mark.skipif(os.environ.get("TEST_REAL_PACKAGES") != "1", reason="TEST_REAL_PACKAGES is not 1"),
]
MEMORY = "sha256:3840f804bb9dcbcee9da08b68a7be03057c4a596fb861a6a934eb49b6aff17c8"
TIME = "sha256:03f7633d15d0ef873fe82a6540b0677970f41b536c8a1089c4bdba206e3efc4b"


@pytest.mark.parametrize(
    ("kind", "name", "release", "digest"),
    [
        pytest.param("npm", "@modelcontextprotocol/server-memory", "2026.8.31", MEMORY, marks=needs_npm),
        ("pypi", "mcp-server-time", "2026.10.19", TIME),
    ],
    ids=["npm", "pypi"],
)
def test_a_published_server_goes_from_submission_to_the_catalog(world, tmp_path, kind, name, release, digest):
    package = {"registryType": kind, "identifier": name, "version": release}
    with OsvServer() as feed:
        world.configure(data_dir=tmp_path, offline=False, advisory_url=feed.url, sigstore_url=feed.url)
        document = {"name": NAME, "version": release, "packages": [package]}
        version = world.check(submission.submit(world.owner, document).version)
        assert (version.observed_digest, version.watch.outcome) == (digest, "listed"), version.watch.detail
        assert version.reading.unstable_against is None
        wait_until(lambda: (pin := fresh(version).pin).provenance and pin.advisories_checked_at)
        world.check(world.approve(version))
        submission.request_check(world.owner, version)  # which covers the whole lock
        version = world.check(version)
    assert version.watch.outcome == "matched", version.watch.detail
    (entry,) = world.catalog()["servers"]
    assert (entry["digest"], entry["source"], entry["package"]["version"]) == (digest, "sandbox", release)

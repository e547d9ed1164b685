import pytest

from scanning.importers.launchers import launched
from scanning.importers.standing import Registered

DIGEST = "sha256:" + "ab" * 32
REGISTERED = Registered(
    {"name": "a/b", "version": "1", "state": state, "endpoint": entry.remote or entry.package}
    for command, state in {
        "npx files@1.0.0 --read-only /data": "approved",
        "npx files@1.1.0": "suspended",
        "npx files@1.2.0": "submitted",
        "uvx Killed_Tool==1.0": "suspended",
        f"docker run docker.io/a/b:1@{DIGEST}": "approved",
        "npx mcp-remote https://a.example/mcp?key=one": "approved",
    }.items()
    for entry in [launched("", command, [], {})]
)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("npx -y files@1.0.0 --read-only /home/pat /home/kim", "approved"),
        ("npx files@1.0.0 /home/pat", "unknown"),
        ("npx files@1.0.0 /home/pat /home/kim", "unknown"),
        ("npx files@1.1.0 --anything", "suspended"),
        ("npx files@1.2.0", "unknown"),
        ("npx files@9.0.0", "unknown"),
        ("npx files@^1.0.0 --read-only /data", "unpinned"),
        ("uvx killed-tool", "suspended"),
        ("npx other", "unknown"),
        (f"docker run a/b@{DIGEST}", "approved"),
        ("docker run a/b:1", "unpinned"),
        ("npx mcp-remote https://A.example/mcp?key=two", "approved"),
        ("npx mcp-remote https://a.example/mcp/other", "unknown"),
        ("node server.js", "unknown"),
    ],
)
def test_a_launch_is_approved_only_if_it_is_what_was_reviewed(command, status):
    assert REGISTERED.standing(launched("", command, [], {})).status == status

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
        "npx plain@1.0.0": "approved",
        "uvx plain==1.0": "approved",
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
        ("npx -p plain@1.0.0 plain", "approved"),
        ("npx --registry https://index.example plain@1.0.0", "unknown"),
        ("NPM_CONFIG_REGISTRY=$OURS npx plain@1.0.0", "unknown"),
        ("npx -p other@latest -p plain@1.0.0 plain", "unknown"),
        ("npx plain@${VERSION:-1.0.0}", "unknown"),
        ("uvx --python 3.12 plain==1.0", "approved"),
        ("uvx --with other plain==1.0", "unknown"),
        ("uvx -f ./wheels plain==1.0", "unknown"),
        (f"docker run --entrypoint /bin/other a/b@{DIGEST}", "unknown"),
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

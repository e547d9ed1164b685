import json

import pytest

from scanning.importers import read_file
from scanning.importers.documents import obstacle, server_json
from scanning.packages.spec import command_line, split_package

DIGEST = "sha256:" + "ab" * 32


def read(spec):
    if not isinstance(spec, dict):
        spec = {"command": spec} if isinstance(spec, str) else {"command": spec[0], "args": spec[1:]}
    return read_file(json.dumps({"mcpServers": {"it": spec}}).encode(), "a.json")


@pytest.mark.parametrize(
    ("launch", "endpoint"),
    [
        ("npm exec --yes -- @a/b@1.2.3 --flag", "npm @a/b 1.2.3"),
        ("yarn dlx -p tools@~1.2 run-it", "npm tools"),
        ("npx -y cross-env A=1 npx b@v1.0.0", "npm b 1.0.0"),
        (["op", "run", "--env-file=x", "--", "bun", "x", "b@1.x"], "npm b"),
        (
            ["/bin/zsh", "-lc", "source ~/.nvm/nvm.sh; export K=1 && exec npx -y b@1.0.0 2>/dev/null"],
            "npm b 1.0.0",
        ),
        (["cmd", "/d", "/c", "set", "K=1", "&&", "npx", "b"], "npm b"),
        (["cmd", "/c", "C:\\Program Files\\nodejs\\npx.cmd", "b"], "npm b"),
        ('"C:\\Program Files\\nodejs\\npx.cmd" -y b', "npm b"),
        (["pwsh", "-NoProfile", "-Command", "$env:K='1'; npx -y b"], "npm b"),
        ("wsl -d Ubuntu -e /usr/bin/env K=1 uvx b==1.0", "pypi b 1.0"),
        ("uv tool run --python 3.12 b@2.0rc1", "pypi b 2.0rc1"),
        (["uvx", "b>=1.0"], "pypi b"),
        (["uvx", "b==1.*"], "pypi b"),
        ("uv run --with b==1.0 b", "pypi b 1.0"),
        (["npx", "supergateway", "--stdio", "uvx b"], "pypi b"),
        ("docker --context x container run -it --mount type=bind,src=/a -p 1:2 a/b:1", "oci a/b 1"),
        (f"docker run -ie K a/b@{DIGEST}", f"oci a/b {DIGEST}"),
        ("npx mcp-remote https://a.example/mcp?a=1&b=2 3334", "https://a.example/mcp?a=1&b=2"),
        ("uvx mcp-proxy --transport=streamablehttp https://a.example/mcp", "https://a.example/mcp"),
        (
            {"command": "mcp-remote", "args": ["${URL}"], "env": {"URL": "https://a.example"}},
            "https://a.example",
        ),
        ({"url": "https://a.example/${env:API_KEY}/mcp"}, "https://a.example/{secret}/mcp"),
        ({"url": "https://a.example/${KEY:-hunter2}"}, "https://a.example/{secret}"),
        ({"url": "https://${USER}:${PW}@a.example/a%2FB%2F"}, "https://a.example/a%2FB%2F"),
        ("npx -p b@1.0.0 -p typescript b", "npm b 1.0.0"),
        ("npx -p node@20 npx b", "npm b"),
        ("npx --otp 1a2b b", "npm b"),
        ("npx --novel b --stdio", "npm b"),
        ("uvx --constraint c.txt --torch-backend cpu --no-binary-package foo b", "pypi b"),
        ("uv run --with b==1.0 --with httpx b", "pypi b 1.0"),
        ("podman run --tls-verify a/b stdio", "oci a/b"),
        (
            {"command": "npx mcp-remote $MCP_URL", "env": {"MCP_URL": "https://a.example"}},
            "https://a.example",
        ),
        (["${NPX:-npx}", "b@${VERSION:-1.2.3}"], "npm b 1.2.3"),
        ("docker run ${IMAGE:-a/b:1}", "oci a/b 1"),
        *(
            (["sh", "-c", script], "npm b")
            for script in (
                "# don't edit\ncd /srv\nnpx b\necho done",
                "tee in.log | npx b 2>&1 | ./filter",
                "npx b || exit 1",
                "npx b; exit $?",
                "TOKEN=$(gh auth token) K=`cat k` npx b",
            )
        ),
        (["sh", "-c", "npx tsc && node dist/index.js"], "node"),
        (["C:\\Program Files\\nodejs\\npx", "b"], "npm b"),
        ("C:\\Users\\Jane Doe\\.local\\bin\\uvx b", "pypi b"),
        (["cmd", "/c", "C:\\Program Files (x86)\\nodejs\\npx", "b"], "npm b"),
        (["~/Library/Application Support/fnm/npx", "b"], "npm b"),
        ("\\\\fs01\\Shared Tools\\erp.exe a/b", "\\\\fs01\\Shared Tools\\erp.exe"),
        ("/usr/bin/node dist/index.js", "/usr/bin/node"),
        ("deno run -A npm:b@1.0.0", "npm b 1.0.0"),
        *(
            (f"{wrapper} pipx run b", "pypi b")
            for wrapper in (
                "python3 -m",
                "volta run --node 20",
                "asdf exec",
                "direnv exec .",
                "nvm exec 20",
                "conda run -n base",
                "timeout -k 5 60",
                "%COMSPEC% /c",
                "wsl ~ -e",
                "powershell -ExecutionPolicy Bypass",
            )
        ),
        ("npx tsx src/index.ts", "npx"),
        ("npx github:a/b", "npx"),
        ("npx ./local", "npx"),
        ("uvx --from . b", "uvx"),
        ("node /srv/index.js --key hunter2", "node"),
        (
            "/Applications/My App.app/Contents/MacOS/it --key hunter2",
            "/Applications/My App.app/Contents/MacOS/it",
        ),
    ],
)
def test_a_launch_is_unwrapped_to_the_real_server(launch, endpoint):
    assert [entry.endpoint_text() for entry in read(launch).entries] == [endpoint]


@pytest.mark.parametrize(
    "launch",
    [
        "npx b -p hunter",
        "npx b --auth hunter",
        "npx b --pass -Ahunter",
        "npx --otp hunter b",
        ["sh", "-c", "npx b # old key hunter"],
        {"url": "https://a.example/?pw=hunter"},
        {"url": "https://a.example/?auth=hunter2027"},
        {"url": "https://a.example/?next=https%3A%2F%2Fb%2F%3Ftoken%3Dhunter"},
        {"url": "https://hunter:2024#Winter@a.example/mcp"},
        {"url": "https://svc:2024/hunter@a.example/mcp"},
        "npx b --db-password=hunter",
        "npx b --password -hunter",
        "npx b --password hunter=x",
        "npx b Xhunter29",
        "npx b redis://:hunter@db/0",
        "npx b https://pat:hunter@a.example/",
        "npx b --url https://a.example/?key=hunter",
        "npx b Server=db;Password=hunter",
        ["npx", "b", "--header", "X-Thing: hunter"],
        "npx --registry https://pat:hunter@npm.example b",
        "docker run -e ANYTHING=hunter b",
        {"command": "npx", "args": ["b"], "env": {"ANYTHING": "hunter"}},
        {"url": "https://a.example", "headers": {"X-Anything": "hunter"}},
        {"url": "https://a.example/mcp#hunter"},
        {"url": "ftp://pat:hunter@a.example"},
    ],
)
def test_a_secret_is_left_behind_even_if_it_looks_like_a_word(launch):
    found = read(launch)
    assert found.entries or found.skipped
    assert "hunter" not in repr(found)


def test_settings_and_the_choice_of_program_survive():
    (entry,) = read("uvx --from b[xlsx]==1.0 run-b --read-only --port 8080 --token=abc /home/pat").entries
    package, secrets = split_package(server_json(entry)["packages"][0])
    assert " ".join(command_line(package)) == (
        "uvx --from b[xlsx]==1.0 run-b --read-only --port 8080 --token={token-4} {path-5}"
    )
    assert not secrets


def test_a_number_after_p_is_kept_only_if_it_is_a_usual_port():
    assert "8080" in repr(read("npx b -p 8080"))
    assert "12345" not in repr(read("npx b -p 12345"))


@pytest.mark.parametrize(
    "url",
    ["https://a.example/?auth=oauth2", "http://gateway:81/@a/b@1.0.0", "https://a.example?as=p@b.example"],
)
def test_a_url_of_settings_is_kept_whole(url):
    assert read({"url": url}).entries[0].endpoint_text() == url


def test_a_trailing_slash_does_not_hide_sse():
    assert read({"url": "https://a.example/sse/"}).entries[0].remote["type"] == "sse"


@pytest.mark.parametrize(
    "launch",
    [
        "npx --@a:registry=https://index.example @a/b",
        {"command": "npx b", "env": {"npm_config_registry": "https://index.example"}},
        "UV_INDEX=own=https://index.example uvx b",
    ],
)
def test_a_private_index_is_kept_and_the_preview_warns(launch):
    (entry,) = read(launch).entries
    assert entry.package["registryBaseUrl"] == "https://index.example"
    assert "index.example" in entry.preview_text()


def test_a_header_that_chooses_the_tools_is_kept():
    (entry,) = read(
        {"url": "https://a.example", "headers": {"X-MCP-Toolsets": "a,b", "Accept": "*/*"}}
    ).entries
    assert [(header["name"], header["value"]) for header in entry.remote["headers"]] == [
        ("X-MCP-Toolsets", "a,b")
    ]


@pytest.mark.parametrize(
    ("launch", "cause"),
    [
        ({"url": "${MCP_URL}"}, "variable"),
        ({"url": "https://${TENANT}.example/mcp"}, "{TENANT}"),
        ({"url": "wss://a.example", "type": "ws"}, "WebSocket"),
        ("npx 'b", "quote"),
        ("npx --novel value b", "unknown option"),
        ("docker run --novel a/b stdio", "unknown option"),
        ("npx -p a -p b c", "several packages"),
        (["sh", "-c", "bunx a || npx b"], "several launchers"),
        ("env " * 100 + "b", "program to run"),
        ("python -m it", "one machine"),
    ],
)
def test_what_cannot_be_submitted_says_why(launch, cause):
    found = read(launch)
    (reason,) = [*(each.reason for each in found.skipped), *map(obstacle, found.entries)]
    assert cause in reason


@pytest.mark.parametrize(
    "spec",
    [
        {"command": "npx", "args": ["b", "alice", "swordfish"], "env": {"DB_PASSWORD": "swordfish"}},
        "DB_PASSWORD=swordfish uvx b alice --as=swordfish",
        "docker run -e DB_PASSWORD=swordfish a/b alice swordfish",
    ],
)
def test_a_plain_word_is_dropped_if_the_entry_calls_it_a_secret_elsewhere(spec):
    (entry,) = read(spec).entries
    assert ("alice" in repr(entry), "swordfish" in repr(entry)) == (True, False)


def test_a_command_with_no_program_in_it_is_skipped():
    found = read("sh -c =")
    assert (found.entries, "program to run" in found.skipped[0].reason) == ([], True)

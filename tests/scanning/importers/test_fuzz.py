"""Whatever a file holds, it is read or refused by name, and what is read can be shown and submitted."""

import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from scanning.errors import ScanningError
from scanning.importers import BadFileError, merge, read_file
from scanning.importers.documents import obstacle, server_json
from scanning.serverjson import read_server_json
from tests.support.fuzzing import awkward_text, damaged, fuzz, mutated, no_hang
from tests.support.imports import DOCUMENTS, SAMPLES

WORDS = """
    npx npm exec pnpm dlx yarn bunx deno run npm:a uvx uv tool pipx docker podman container cmd /c sh -c bash
    powershell -Command -EncodedCommand wsl env op volta conda timeout node python -m mcp-remote supergateway
    mcp-proxy cross-env dotenv-cli --stdio --sse --header --transport --package -p --from --with --spec -y -e
    -i -v --env --index-url --registry --entrypoint -- && ; | A=b @corp/a a@1.2.3 a==1.0 a[b] a:1 a@sha256:00
    registry.example.com:5000/a https://a.example/mcp git+https://a.example/b.git ./a ${A} ${A:-b} %ABC% "a b"
"""
_word = st.sampled_from(WORDS.split())
command_lines = st.lists(st.one_of(_word, _word, _word.flatmap(damaged), awkward_text), max_size=8)
launchers = st.sampled_from(
    ["npx", "uvx", "uv tool run", "pipx run", "docker run", "npx mcp-remote", "sh -c", "cmd /c", "env"]
)


def assert_read_or_refused(data, name):
    with no_hang():
        try:
            found = merge([read_file(data, name)])
        except BadFileError as refusal:
            assert str(refusal).startswith(f"{name}: ")
            return
        assert all(skipped.name and skipped.reason for skipped in found.skipped)
        for entry in found.entries:
            assert entry.summary()["name"] and entry.preview_text()
            if obstacle(entry) is None:
                with suppress(ScanningError):  # the preview gives that as the reason to skip it
                    assert read_server_json(server_json(entry)).endpoint_key


@fuzz(100)
@given(st.binary() | st.text().map(str.encode), st.sampled_from(["a", "a.json", "a.toml", "a.csv"]))
def test_any_bytes(data, name):
    assert_read_or_refused(data, name)


@fuzz(200)
@given(st.sampled_from(sorted(SAMPLES)), st.data())
def test_a_damaged_file(name, data):
    assert_read_or_refused(data.draw(damaged(SAMPLES[name])), name)


@fuzz(200)
@given(st.sampled_from(DOCUMENTS).flatmap(mutated))
def test_valid_json_with_odd_parts(document):
    assert_read_or_refused(json.dumps(document).encode(), "a.json")


@fuzz(200)
@given(launchers, command_lines, st.booleans())
def test_any_command_line(launcher, words, as_one_string):
    command, *arguments = [*launcher.split(), *words]
    spec = (
        {"command": " ".join([command, *arguments])}
        if as_one_string
        else {"command": command, "args": arguments}
    )
    assert_read_or_refused(json.dumps({"mcpServers": {"it": spec}}).encode(), "a.json")

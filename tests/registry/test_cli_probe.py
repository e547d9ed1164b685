import json
import ssl
import subprocess
import sys
import time

import pytest
import trustme
from click.testing import CliRunner

from registry.cli import main
from scanning.descriptor import Descriptor
from tests.scanning.probe.helpers import has_ended
from tests.support import sdk_servers
from tests.support.mcp_server import LEGACY, ScriptedServer, http, tool


def run(*arguments, **options):
    return CliRunner().invoke(main, ["probe", *arguments], catch_exceptions=False, **options)


def test_the_descriptor_is_printed_as_ascii_json():
    tools = [tool(description="caf\u00e9 \x1b[2J\x7f\u202e")]
    with ScriptedServer(tools, resources=[{"uri": "x://1"}], required_header=("X-Key", "a: b")) as server:
        result = run(server.url, "--header", "X-Key: a: b", "--format", "json")
    document = json.loads(result.stdout)
    assert result.stdout.isascii()
    assert result.stdout.replace("\n", "").isprintable()
    assert document["digest"] == Descriptor.from_json(document).digest
    assert (document["tools"], document["resources"]) == (tools, server.resources)
    assert (document["serverInfo"], document["protocolVersion"]) == (server.server_info, LEGACY)


def test_a_command_follows_two_dashes():
    result = run("--", sys.executable, "-u", sdk_servers.__file__)
    assert json.loads(result.stdout)["tools"][0]["name"] == "add"


def test_a_partial_reading_exits_1_and_prints_no_descriptor():
    with ScriptedServer([tool("a"), tool("b")], page_size=1) as server:
        server.script["tools/list", 2] = http(500)
        result = run(server.url)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "HTTP 500" in result.stderr


def test_a_private_authority_is_trusted_through_ssl_cert_file():
    authority, serving = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    with ScriptedServer([tool()], tls=serving) as server, authority.cert_pem.tempfile() as path:
        assert "certificate" in run(server.url).stderr
        assert run(server.url, env={"SSL_CERT_FILE": path}).exit_code == 0
        assert run(server.url, env={"SSL_CERT_FILE": f"{path}.missing"}).exit_code == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "one URL"),
        (["true"], "put -- before it"),
        (["ftp://mcp.test"], "https://"),
        (["--", "no-such-program"], "not found"),
        (["--header", "A: s3cret", "--", "true"], "for a URL"),
        (["--header", "s3cret", "--", "https://mcp.test"], "Name: value"),
        (["--header", "A: s3cret\nB: c", "https://mcp.test"], "line break"),
        (["--timeout", "nan", "https://mcp.test"], "--timeout"),
    ],
)
def test_bad_input_exits_2(arguments, cause):
    result = run(*arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert "s3cret" not in result.output


def test_django_is_not_loaded():
    with ScriptedServer([tool()]) as server:
        command = [sys.executable, "-X", "importtime", "-m", "registry", "probe", server.url]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "scanning.probe.prober" in imports
    assert "django" not in imports


def test_stopping_the_probe_stops_the_command(tmp_path):
    pid = tmp_path / "pid"
    script = 'echo $$ > "$0.new"; mv "$0.new" "$0"; exec sleep 99'
    with subprocess.Popen(
        [sys.executable, "-m", "registry", "probe", "--", "sh", "-c", script, pid]
    ) as probe:
        while not pid.exists() and probe.poll() is None:
            time.sleep(0.02)
        probe.terminate()
    assert has_ended(int(pid.read_text()))

"""How `serve` stops, and how it treats awkward clients."""

import json
import os
import resource
import signal
import socket
from contextlib import ExitStack

import httpx2
import psutil
import pytest

from scanning.limits import MAX_UPLOAD_BYTES
from tests.e2e import story
from tests.support.deployment import Embedded, is_gone
from tests.support.mcp_server import ScriptedServer, hang, tool
from tests.support.services import wait_until
from tests.support.world import server_json


@pytest.mark.parametrize(
    ("send", "number", "exit_code"),
    [
        (os.kill, signal.SIGTERM, 0),
        (os.killpg, signal.SIGINT, 0),  # a terminal sends Ctrl-C to the whole group
        (os.kill, signal.SIGKILL, -signal.SIGKILL),
    ],
    ids=["SIGTERM", "Ctrl-C", "kill -9"],
)
def test_stopping_leaves_no_child(send, number, exit_code):
    with Embedded() as deployment, socket.create_connection(("127.0.0.1", deployment.port)):
        serve, children = deployment.web, deployment.web.descendants
        assert children
        send(serve.pid, number)
        assert serve.wait(30) == exit_code
        wait_until(lambda: all(map(is_gone, children)), "the children to end")
        assert "Traceback" not in serve.log and "ERROR" not in serve.log


def test_serve_stops_if_its_web_child_dies():
    with Embedded() as deployment:
        children = deployment.web.descendants
        (web,) = [child for child in children if child.net_connections("tcp")]
        web.kill()
        assert deployment.web.wait(30) == 1
        assert "The web process has stopped" in deployment.web.log
        wait_until(lambda: all(map(is_gone, children)), "the children to end")


def test_a_restart_takes_up_an_unfinished_check_and_shows_no_setup_link_once_there_is_an_admin():
    with Embedded() as deployment, ScriptedServer([tool()]) as server:
        admin = deployment.person("ada", "admin", "payments")
        server.script["*"] = hang
        story.submit(admin, server)
        wait_until(lambda: server.requests, "the check to begin")
        deployment.web.stop()
        assert deployment.sql("SELECT leased_until FROM registry_watch") == [(None,)]

        server.script.clear()
        deployment.start()
        wait_until(lambda: admin.get(story.path()).json()["observedDigest"], "the reading")
        assert "/setup/" not in deployment.web.log


class WithFewFiles(Embedded):
    command = ("sh", "-c", 'ulimit -S -n 256 && exec pinledger serve "$@"', "sh")


@pytest.fixture(scope="module")
def running():
    with WithFewFiles() as deployment:
        deployment.owner = deployment.person("olive", "member", "payments")
        yield deployment


def test_links_use_the_bound_address(running):
    assert running.run("user", "link", "olive").stdout.startswith(f"{running.url}/welcome/")


def test_the_database_and_keys_are_private(running):
    files = [path for path in running.data_dir.iterdir() if path.suffix != ".lock"]
    assert "pinledger.sqlite3-wal" in [path.name for path in files]
    assert [path.name for path in (running.data_dir, *files) if path.stat().st_mode & 0o077] == []


def test_a_second_serve_does_not_share_the_port(running):
    result = running.run("serve", "--port", running.port, check=False)
    assert (result.returncode, "already in use" in result.stderr) == (2, True)


@pytest.mark.skipif(not psutil.LINUX, reason="another process's limits can be read only on Linux")
def test_the_open_files_limit_is_raised(running):
    assert psutil.Process(running.web.pid).rlimit(resource.RLIMIT_NOFILE)[0] > 256


def test_a_chunked_body_is_read(running):
    body = json.dumps(server_json("https://mcp.example.com", descriptor={"tools": [tool()]})).encode()
    reply = running.owner.post("/servers", content=iter([body[:20], body[20:]]))
    assert (reply.request.headers["Transfer-Encoding"], reply.status_code) == ("chunked", 201)


@pytest.mark.parametrize("send", [bytes, lambda body: iter([body])], ids=["sized", "chunked"])
def test_a_body_over_the_limit_is_refused(running, send):
    reply = running.owner.post("/servers", content=send(b" " * (MAX_UPLOAD_BYTES + 1)))
    assert (reply.status_code, "16 MiB" in reply.json()["detail"]) == (413, True)


@pytest.mark.parametrize(
    ("target", "header", "status"),
    [
        (b"/api/v1/%ff?q=%ff", b"X: 1", 404),
        (b"/healthz?q=caf\xc3\xa9", b"Cookie: name=caf\xc3\xa9\xff", 200),
    ],
)
def test_text_that_is_not_ascii_gets_an_ordinary_reply(running, target, header, status):
    with socket.create_connection(("127.0.0.1", running.port), 30) as client:
        client.sendall(b"GET %b HTTP/1.1\r\nHost: localhost\r\n%b\r\n\r\n" % (target, header))
        assert client.recv(12) == b"HTTP/1.1 %d" % status


def test_a_path_is_decoded_once(running):
    reply = running.owner.post(
        "/servers", json=server_json("https://a.example", name="a.b/c", descriptor={"tools": []})
    )
    assert reply.status_code == 201
    assert (
        "no version 'café%41'"
        in running.owner.get("/servers/a.b%2Fc/versions/caf%C3%A9%2541").json()["detail"]
    )


def test_stalled_and_idle_clients_hold_up_nobody(running):
    unfinished_body = b"POST /api/v1/servers HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{"
    with ExitStack() as stack:
        clients = []
        for sent in [unfinished_body] * 140 + [b"", b"GET /healthz HT"] * 20:
            clients.append(stack.enter_context(socket.create_connection(("127.0.0.1", running.port), 30)))
            clients[-1].sendall(sent)
        assert httpx2.get(f"{running.url}/healthz", timeout=30, trust_env=False).status_code == 200
        assert running.owner.post("/servers", json={}).status_code == 400
        clients[0].sendall(b" " * 98 + b"}")
        assert clients[0].recv(12) == b"HTTP/1.1 401"
    assert "Traceback" not in running.web.log

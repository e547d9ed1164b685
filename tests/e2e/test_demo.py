import html
import json
import re
import signal
import subprocess
import sys

import httpx2
import pytest

from tests.e2e import story
from tests.support.deployment import Embedded, environment, is_gone, pinledger
from tests.support.services import wait_until


class Demo(Embedded):
    command = ("pinledger", "demo")

    def start(self):
        self.env["TMPDIR"] = str(self.folder)
        super().start()
        self.browser = self._stack.enter_context(
            httpx2.Client(base_url=self.url, follow_redirects=True, timeout=30, trust_env=False)
        )
        self.pulling = self.api(self.web.printed(r"Bearer (\w+)"))
        (self.state,) = self.folder.glob("pinledger-demo-*")

    def press(self, path, **fields):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.browser.get("/").text)[1]
        return self.browser.post(path, data={"csrfmiddlewaretoken": token, **fields})

    def person_shown(self):
        return re.search(r'name="person" value="(\w+)" aria-pressed="true"', self.browser.get("/").text)[1]


@pytest.fixture(scope="module")
def demo():
    with Demo() as running:
        running.env["PINLEDGER_DATA_DIR"] = str(running.state)
        running.owner = running.api(running.run("token", "create", "--user", "olive").stdout.strip())
        yield running


def version(demo, name):
    (found,) = demo.owner.get("/servers", params={"name": name}).json()["servers"]
    return demo.owner.get(f"/servers/{name}/versions/{found['version']}").json()


def test_the_samples_are_approved_waiting_and_poisoned(demo):
    handbook, waiting = version(demo, "com.example/handbook"), version(demo, "com.example/deployments")
    assert (handbook["state"], handbook["findings"]) == ("approved", [])
    assert (waiting["state"], waiting["findings"]) == ("submitted", [])
    assert waiting["observedDigest"]
    assert "block" in [finding["level"] for finding in version(demo, "net.example/currency")["findings"]]


def test_the_server_to_submit_needs_its_secret_header(demo):
    url, value = demo.web.printed(r"submit: +(\S+)"), demo.web.printed(r"X-Api-Key: (\S+)")
    assert url in html.unescape(demo.browser.get("/").text)
    assert "401" in demo.run("probe", url, check=False).stderr
    tools = json.loads(demo.run("probe", url, "--header", f"X-Api-Key: {value}").stdout)["tools"]
    assert "find_invoices" in [tool["name"] for tool in tools]


def test_the_visitor_switches_between_people(demo):
    assert demo.person_shown() == "rita"
    assert demo.press("/demo/person", person="olive", next="//localhost:1/").url == f"{demo.url}/"
    assert demo.person_shown() == "olive"
    assert demo.press("/demo/person", person="nobody").status_code == 400


def test_the_buttons_need_a_post_with_the_csrf_token(demo):
    assert demo.browser.post("/demo/rug", data={"rug": "pull"}).status_code == 403
    assert demo.browser.get("/demo/rug").status_code == 405


def test_the_rug_pull_suspends_and_undoing_it_does_not_reinstate(demo):
    name = "com.example/issue-tracker"
    approved = story.served(demo.pulling)[name]
    assert "Undo the rug pull" in demo.press("/demo/rug", rug="pull").text
    assert wait_until(lambda: version(demo, name)["suspension"], "the suspension")["cause"] == "drift"
    assert list(story.served(demo.pulling)) == ["com.example/handbook"]

    demo.press("/demo/rug", rug="undo")
    wait_until(lambda: version(demo, name)["observedDigest"] == approved, "the old text")
    assert version(demo, name)["state"] == "suspended"


def test_demo_sign_in_cannot_be_turned_on_for_real_data(demo, tmp_path):
    real = demo.env | {"PINLEDGER_DATA_DIR": str(tmp_path)}
    subprocess.run(
        ["pinledger", "user", "add", "rita", "--email=r@example.com", "--role=admin"], env=real, check=True
    )
    real["PINLEDGER_DEMO_STATE"] = str(demo.state)
    for command, refusal in [
        (["pinledger", "serve", "--port", "0"], "only for `pinledger demo`"),
        ([sys.executable, "-c", "import registry.wsgi"], "works only on data that `pinledger demo` made"),
    ]:
        result = subprocess.run(command, env=real, capture_output=True, text=True, timeout=60)
        assert result.returncode != 0
        assert refusal in result.stderr


def test_it_ignores_the_users_settings_and_leaves_nothing_behind():
    with Demo(CHECK_INTERVAL="soon", BIND_HOST="not an address") as demo:
        children = demo.web.descendants
        demo.web.send_signal(signal.SIGINT)
        assert demo.web.wait(30) == 0
        wait_until(lambda: all(map(is_gone, children)), "the children to end")
        assert not demo.state.exists()
        assert not demo.data_dir.exists()


def test_it_heeds_the_setting_that_keeps_it_offline():
    ended = pinledger("demo", "--port", 0, env=environment(OFFLINE="perhaps"))
    assert (ended.returncode, "PINLEDGER_OFFLINE" in ended.stderr) == (2, True)

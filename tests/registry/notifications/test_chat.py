import json
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import requests
from django.utils import timezone

from registry.lifecycle import accounts, suspension, webhooks
from registry.lifecycle import chat as lifecycle
from registry.models import Delivery, Event, Team, Webhook
from registry.notifications import chat, outbox
from registry.permissions import Actor
from scanning.outbound import OutboundPolicy
from tests.registry.web.pages import client_of
from tests.support.deployment import environment
from tests.support.webhook_receiver import Receiver
from tests.support.world import NAME

pytestmark = pytest.mark.django_db(transaction=True)  # each sender has a connection of its own

PAGE = "/people/chat"
TOKEN = "hunter2" * 10


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.delattr(requests.adapters.HTTPAdapter, "send")  # nothing can go round the guarded client
    listener = Receiver()
    listener.status, listener.chat_url = 200, f"mmost://127.0.0.1:{listener.server_port}/hunter2"
    yield listener
    listener.stop()


@pytest.fixture
def team(world):
    return Team.objects.get(name="payments")


def save(world, team, url):
    return client_of(world.admin).post(PAGE, {"team": team.pk, "url": url})


def deliver():
    Delivery.objects.exclude(due_at=None).update(due_at=timezone.now())
    for sender in outbox.start_webhooks():
        sender.join()


def texts(receiver):
    return [json.loads(body)["text"] for body, _ in receiver.requests]


def test_a_team_hears_once_of_what_it_gets_mail_about(world, server, team, receiver):
    world.add("pat", "member", "payments")
    save(world, team, receiver.chat_url)
    save(world, Team.objects.get(name="search"), receiver.chat_url)
    version = world.approved(server)
    loud = accounts.add_user(world.admin, "x@channel", "x@example.com", "reviewer")
    suspension.suspend(Actor.of(loud), version, "A typed reason.")
    outbox.deliver_due()  # mail is off, which must not drop it
    deliver()
    deliver()
    (text,) = texts(receiver)
    assert NAME in text and "is suspended" in text and f"http://testserver/servers/{NAME}/" in text
    assert "x\N{FULLWIDTH COMMERCIAL AT}channel" in text
    assert "@" not in text and "typed reason" not in text


def test_drift_is_told_without_the_descriptor(world, server, team, receiver):
    save(world, team, receiver.chat_url)
    version = world.approved(server)
    server.tools.append({"name": "zebra", "description": "Zebra <!here>", "inputSchema": {"type": "object"}})
    world.check(version)
    deliver()
    (text,) = texts(receiver)
    assert "changed after approval" in text and "zebra" not in text.lower()


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://hooks.slack.com/services/T0000/B0000/hunter2", "hooks.slack.com"),
        ("slack://xoxb-1234-1234-hunter2/#alerts", "slack.com"),
        (
            "https://prod-1.westus.logic.azure.com:443/workflows/abc123/triggers/manual/paths/invoke"
            "?api-version=2016-06-01&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=hunter2",
            "prod-1.westus.logic.azure.com",
        ),
        (f"https://discord.com/api/webhooks/1234567890/{TOKEN}", "discord.com"),
        ("https://chat.googleapis.com/v1/spaces/AAA/messages?key=k&token=hunter2", "chat.googleapis.com"),
        (f"webex://{TOKEN}{TOKEN}", "api.ciscospark.com"),
        ("tgram://123456789:hunter2/-1001234", "api.telegram.org"),
        (f"zulip://bot@corp/{TOKEN[:32]}/alerts", "corp.zulipchat.com"),
        ("lark://hunter2", "open.larksuite.com"),
        ("feishu://hunter2", "open.feishu.cn"),
        ("dingtalk://hunter2", "oapi.dingtalk.com"),
        ("wecombot://hunter2", "qyapi.weixin.qq.com"),
        ("rocket://hunter2/hunter2@127.0.0.1/#alerts", "127.0.0.1"),
        ("jsons://127.0.0.1/hunter2", "127.0.0.1"),
    ],
)
def test_each_service_is_reached_through_the_guarded_client(world, team, receiver, monkeypatch, url, host):
    exchange, hosts = chat.GuardedTransport._exchange, []

    def to_our_listener(transport, request):
        hosts.append(urlsplit(request.url).hostname)
        request.url = receiver.url
        return exchange(transport, request)

    monkeypatch.setattr(chat.GuardedTransport, "_exchange", to_our_listener)
    assert save(world, team, url).status_code == 302
    client_of(world.admin).post(PAGE, {"test": team.pk})
    deliver()
    assert hosts == [host]
    assert b"will arrive here" in receiver.requests[0][0].replace(b"+", b" ")


@pytest.mark.parametrize(
    "url",
    [
        "syslog://hunter2",
        "dbus://",
        "mailto://a:hunter2@127.0.0.1",
        "file:///hunter2",
        "https://chat.example/hunter2",
        "slack://T0000/B0000/hunter2?template=notice.json",
        "slack://T0000/B0000/hunter2?%54emplate=notice.json",
        "slack://",
        "json://[hunter2",
        "json://127.0.0.1/hunter2 syslog://",
        "json://127.0.0.1/" + "hunter2" * 300,
    ],
)
def test_other_urls_are_refused_without_being_shown(world, team, url, caplog):
    response = save(world, team, url)
    assert (response.status_code, Webhook.objects.count()) == (400, 0)
    assert "hunter2" not in response.text + caplog.text


def test_the_outbound_policy_holds_when_saving_and_when_sending(world, team, receiver):
    save(world, team, receiver.chat_url)
    lifecycle.send_test(world.admin, team)
    world.configure(outbound=OutboundPolicy())
    deliver()
    assert (receiver.requests, "PINLEDGER_ALLOWED_NETWORKS" in Delivery.objects.get().error) == ([], True)
    refused = save(world, team, receiver.chat_url)
    assert (refused.status_code, "PINLEDGER_ALLOWED_NETWORKS" in refused.text) == (400, True)


def test_a_channel_that_keeps_failing_shows_on_the_overview_until_mended(world, team, receiver, caplog):
    def told():
        people = (world.admin, world.owner, world.outsider)
        return ["payments</bdi> keep failing" in client_of(who).get("/").text for who in people]

    save(world, team, f"{receiver.chat_url}?optional=yes&retry=3")
    lifecycle.send_test(world.admin, team)
    receiver.status = 404
    deliver()
    assert (told(), len(receiver.requests)) == ([False] * 3, 1)
    deliver()
    deliver()
    assert told() == [True, True, False]
    page = client_of(world.admin).get(PAGE).text
    assert "HTTP 404" in page
    kept = [*Event.objects.values("detail"), *Webhook.objects.values(), *Delivery.objects.values()]
    assert "hunter2" not in page + caplog.text + str(kept)

    receiver.status = 200
    save(world, team, receiver.chat_url)
    deliver()
    assert (told(), Delivery.objects.get().sent_at is None) == ([False] * 3, False)


def test_only_admins_manage_channels_and_they_are_no_webhooks(world, team, receiver, monkeypatch):
    save(world, team, receiver.chat_url)
    for form in ({"team": team.pk, "url": receiver.chat_url}, {"test": team.pk}, {"remove": team.pk}):
        assert client_of(world.owner).post(PAGE, form).status_code == 403
    admin = client_of(world.admin)
    assert world.api(world.admin).get("/webhooks").json()["webhooks"] == []
    assert "Mattermost" not in admin.get("/webhooks").text
    assert admin.post("/webhooks", {"delete": Webhook.objects.get().name}).status_code == 404
    monkeypatch.setattr(webhooks, "MOST_WEBHOOKS", 1)
    webhooks.add_webhook(world.admin, "siem", receiver.url, ["catalog"])
    assert [admin.post(PAGE, {"remove": team.pk}).status_code for _ in range(2)] == [302, 404]


def test_apprise_is_not_loaded_until_it_is_used(tmp_path):
    code = "import sys, registry.wsgi, registry.urls, registry.tasks; sys.exit('apprise' in sys.modules)"
    env = environment(DATA_DIR=tmp_path) | {"DJANGO_SETTINGS_MODULE": "registry.settings"}
    subprocess.run([sys.executable, "-c", code], env=env, check=True)

import re
import uuid
from datetime import timedelta

import pytest
import yaml
from django.db import OperationalError, connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from registry.checks import tally, upkeep
from registry.lifecycle import tokens
from registry.models import DailyCount, Delivery, Installation, Ledger, Listener, Subscription, Watch
from tests.support.deployment import CHECKOUT
from tests.support.world import Api

TOKEN = "m" * 32


def ago(seconds):
    return timezone.now() - timedelta(seconds=seconds)


@pytest.fixture
def monitor(world):
    world.configure(metrics_token=TOKEN)
    upkeep.run_upkeep()
    return Client(headers={"Authorization": f"Bearer {TOKEN}", "Host": "10.1.2.3:8000"})


def scrape(monitor):
    """By series, as in `versions{state="approved"}`."""
    series = {}
    for family in text_string_to_metric_families(monitor.get("/metrics").text):
        for sample in family.samples:
            labels = "".join(f'{{{name}="{value}"}}' for name, value in sample.labels.items())
            series[sample.name.removeprefix("pinledger_") + labels] = sample.value
    return series


def test_only_the_metrics_token_reads_metrics_and_it_reads_nothing_else(world, monitor):
    for api in (Api(None), Api(TOKEN[:-1]), Api("é"), world.gateway(), world.api(world.admin)):
        assert api.client.get("/metrics").status_code == 401
    assert monitor.get("/metrics").status_code == 200
    assert {Api(TOKEN).get(path).status_code for path in ("/catalog", "/servers", "/events")} == {401}


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer None"])
def test_metrics_are_closed_until_a_token_is_set(world, header):
    reply = Client().get("/metrics", headers={"Authorization": header})
    assert reply.status_code == 401
    assert "PINLEDGER_METRICS_TOKEN" in reply.json()["detail"]


def test_metrics_follow_a_drift_to_the_gateways_and_the_outbox(world, monitor, server):
    world.configure(email_url="smtp://127.0.0.1:1")
    tally.flush()
    DailyCount.objects.update(day=ago(86_400).date(), checks=10, failures=3, drifts=0)
    earlier = DailyCount.objects.get_or_create(day=ago(86_400).date(), checks=10, failures=3)[0]
    version, gateway = world.approved(server), world.gateway()
    gateway.get("/catalog")
    tokens.create_gateway_token(world.admin, "never-used")
    before = scrape(monitor)
    assert before['versions{state="approved"}'] == before['last_checks{outcome="matched"}'] == 1
    assert (before['consumers{kind="gateway"}'], before['consumers_behind{kind="gateway"}']) == (1, 0)
    assert before["reviews_queued"] == 0

    server.tools[0]["description"] = "Changed."
    world.check(version)
    tally.flush()
    Delivery.objects.update(created_at=ago(600))
    after = scrape(monitor)
    assert (after['versions{state="approved"}'], after['versions{state="suspended"}']) == (0, 1)
    assert after['last_checks{outcome="drifted"}'] == after["drift_suspensions_total"] == 1
    assert (after["checks_total"], after["check_failures_total"]) == (earlier.checks + 3, earlier.failures)
    assert after['consumers_behind{kind="gateway"}'] == after['consumers{kind="unused"}'] == 1
    assert after["reviews_queued"] == 1
    assert after["catalog_serial"] == before["catalog_serial"] + 1
    assert after['outbox_messages{channel="mail"}'] == Delivery.objects.count() > 0
    assert 600 <= after['outbox_age_seconds{channel="mail"}'] < 900

    gateway.get("/catalog")
    Delivery.objects.update(due_at=None)
    settled = scrape(monitor)
    assert settled['consumers_behind{kind="gateway"}'] == settled['outbox_age_seconds{channel="mail"}'] == 0


def test_a_running_check_counts_towards_lag_but_not_the_queue(world, monitor, server):
    running, abandoned, later = (world.submit(server.url, name=f"com.example/s{n}") for n in range(3))
    Watch.objects.filter(pk=running.pk).update(due_at=ago(2_000), leased_until=ago(-600))
    Watch.objects.filter(pk=abandoned.pk).update(due_at=ago(1_000), leased_until=ago(1))
    Watch.objects.filter(pk=later.pk).update(due_at=ago(-600))
    series = scrape(monitor)
    assert (series["checks_running"], series["checks_queued"]) == (1, 1)
    assert 1_000 <= series["check_queue_age_seconds"] < 2_000 <= series["check_lag_seconds"]


def test_a_dead_worker_and_its_subscriptions_are_not_counted(world, monitor, server):
    alive, dead = (Listener.objects.create(id=uuid.uuid4(), leased_until=ago(n)) for n in (-600, 1))
    for number, listener in enumerate((alive, alive, dead)):
        version = world.submit(server.url, name=f"com.example/s{number}")
        Subscription.objects.create(version=version, listener=listener)
    series = scrape(monitor)
    assert (series["workers"], series["subscriptions"]) == (1, 2)


def test_a_scrape_takes_the_same_queries_and_series_however_much_is_registered(world, monitor, server):
    def measure():
        with CaptureQueriesContext(connection) as queries:
            return set(scrape(monitor)), len(queries)

    world.approved(server)
    few = measure()
    for number in range(3):
        world.approved(server, name=f"com.example/s{number}")
        world.gateway(f"edge-{number}").get("/catalog")
    assert measure() == few


def test_the_alerts_and_the_manual_name_the_metrics_that_exist(monitor):
    series = set(scrape(monitor))
    names = {each.partition("{")[0] for each in series}
    (group,) = yaml.safe_load((CHECKOUT / "docs/alerts.yml").read_text())["groups"]
    used = {
        each for rule in group["rules"] for each in re.findall(r"pinledger_(\w+(?:{.*?})?)", rule["expr"])
    }
    assert used and used <= series | names
    section = (CHECKOUT / "docs/monitoring.md").read_text().partition("| `pinledger_…` |")[2].split("\n\n")[0]
    first_cells = " ".join(row.split("|")[1] for row in section.splitlines()[1:])
    assert set(re.findall(r"`(\w+)", first_cells)) == names


@pytest.mark.parametrize(
    ("reason", "model", "values"),
    [
        ("no_worker", Installation, {"worker_seen_at": ago(61)}),
        ("no_worker", Installation, {"worker_seen_at": None}),
        ("late", Watch, {"due_at": ago(301)}),
        ("cut_off", Installation, {"cut_off_since": ago(1)}),
        ("restore_unconfirmed", Ledger, {"restored_at": ago(1)}),
    ],
)
def test_readiness_fails_while_health_holds(world, monitor, server, reason, model, values):
    world.submit(server.url)
    assert Client().get("/readyz").status_code == 200
    model.objects.update(**values)

    assert Client().get("/healthz").status_code == 200
    assert list(monitor.get("/readyz").json()["errors"]) == [reason]
    raised = [name for name, value in scrape(monitor).items() if name.startswith("unready") and value]
    assert raised == [f'unready{{reason="{reason}"}}']
    for stranger in (Client(), world.gateway().client):
        reply = stranger.get("/readyz")
        assert (reply.status_code, reply.json()["detail"]) == (503, "Not ready. `pinledger doctor` says why.")
        assert "errors" not in reply.json()


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/metrics"])
def test_without_the_database_each_route_answers_503(monitor, path):
    def refuse(*_):
        raise OperationalError

    with connection.execute_wrapper(refuse):
        assert monitor.get(path).status_code == 503

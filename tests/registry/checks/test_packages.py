"""Package versions, through a loopback index, the real sandbox and a loopback advisory feed."""

import functools
import hashlib
import json
import os
import threading
import time
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from registry.checks import leasing
from registry.checks import packages as checks
from registry.checks.runner import Runner
from registry.errors import Conflict, Invalid
from registry.lifecycle import packages, retention, review, submission, uploads
from registry.models import Credential, Notice, PackagePin, StoredDescriptor
from registry.web.packages import evidence
from scanning.packages import pypi, sandbox
from scanning.packages.advisories import read_dump
from scanning.packages.configuration import Configuration
from scanning.packages.indexes import Indexes
from scanning.packages.service import LocalRunner
from tests.support.oci_registry import OciRegistry
from tests.support.osv_server import OsvServer, osv_record
from tests.support.package_index import KINDS, TOOLS, PackageIndex, needs_bwrap
from tests.support.services import wait_until
from tests.support.world import NAME, VETTING, fresh

pytestmark = needs_bwrap
V = f"/servers/{NAME}/versions/1.0.0"
SIGNER = {"issuer": "https://issuer.example", "repository": "https://code.example/acme/mailer"}
self_test_once = functools.cache(sandbox.self_test)


@pytest.fixture
def osv():
    with OsvServer() as feed:
        yield feed


@pytest.fixture
def index(world, osv, monkeypatch, tmp_path):
    with PackageIndex() as running:
        urls = Configuration(
            {"": f"{running.url}/npm/"}, [f"{running.url}/simple/"], search_path=os.environ["PATH"]
        )
        monkeypatch.setattr(Indexes, "discover", lambda _, policy: Indexes(urls, policy))  # which starts npm
        monkeypatch.setattr(sandbox, "self_test", self_test_once)
        monkeypatch.setattr(checks, "_EVIDENCE_SECONDS", 60)  # only one test's database takes it late
        world.configure(data_dir=tmp_path, offline=False, advisory_url=osv.url, sigstore_url=osv.url)
        yield running


def submit(world, package, label="1.0.0", **more):
    return submission.submit(
        world.owner, {"name": NAME, "version": label, "packages": [package], **more}
    ).version


@pytest.fixture
def approved(world, index, monkeypatch):
    index.publish("pypi", "helper", "2.0.0")
    package = index.publish("pypi", "mailer", "1.0.0", dependencies={"helper": ">=1"})
    version = submit(world, package)
    last_turn_was(12_600, version, monkeypatch)
    return world.check(world.approve(world.check(version)))


def last_turn_was(seconds_ago, version, monkeypatch):
    """When its one dependency was last due."""
    monkeypatch.setattr(checks, "_STAGGER_SECONDS", (seconds_ago - time.time()) / version.pk)


def an_hour_later(world, version):
    return world.check(version, after=3_600)


def requested_check(world, version):
    submission.request_check(world.owner, version)
    return world.check(version)


def malware(name="helper"):
    return osv_record("MAL-2027-1", name, "introduced 0", ecosystem="PyPI")


@pytest.mark.parametrize("kind", KINDS)
def test_latest_is_pinned_read_in_the_sandbox_approved_and_served_with_its_lock(world, index, kind):
    index.publish(kind, "mailer", "1.0.0")
    secret = [{"name": "API_KEY", "value": "hunter2-hunter2", "isSecret": True, "isRequired": True}]
    package = index.publish(kind, "mailer", "1.1.0") | {"version": "latest", "environmentVariables": secret}
    version = world.check(submit(world, package))
    assert (version.watch.outcome, version.reading.source) == ("listed", "sandbox"), version.watch.detail
    assert (version.endpoint["version"], version.pin.requested) == ("1.1.0", "latest")

    gateway, grants = world.gateway(), {"folders": [{"path": "~/mail", "write": False}], "network": True}
    assert gateway.get(f"/locks/{version.pin.lock_digest}").status_code == 404
    world.approve(version, grants=grants)
    served = gateway.get("/catalog").json()["servers"][0]["package"]
    algorithm, _, digest = served["digest"].partition(":")
    assert digest == hashlib.new(algorithm, index.release(kind, "mailer", "1.1.0").data).hexdigest()
    lock = gateway.get(f"/locks/{served['lockDigest']}").json()["lock"]
    assert (f"sha256:{hashlib.sha256(lock.encode()).hexdigest()}", served["grants"]) == (
        served["lockDigest"],
        grants,
    )
    assert "hunter2" not in json.dumps(served) + world.api(world.admin).get(V).content.decode()
    assert not Credential.objects.exists()


def test_an_unchanged_package_is_not_installed_or_run_again(world, index, approved, monkeypatch):
    monkeypatch.setattr(LocalRunner, "probe", lambda *_: pytest.fail("run again"))
    index.requests.clear()
    version = world.check(approved)
    assert (version.watch.outcome, index.requests) == ("matched", [("/simple/mailer/", None)])
    assert version.pin.advisories_checked_at > approved.watch.verified_at
    assert version.watch.verified_at > approved.watch.verified_at


@pytest.mark.parametrize("misdeed", ["replace", "withdraw"])
def test_changed_or_withdrawn_bytes_suspend_as_artifact(world, index, approved, misdeed):
    getattr(index, misdeed)("pypi", "mailer", "1.0.0")
    version = world.check(world.check(approved))
    assert ([cause["cause"] for cause in version.causes], version.watch.outcome) == (["artifact"], "drifted")
    with pytest.raises(Invalid, match="index disagrees"):
        world.approve(version)


def test_an_index_outage_suspends_nothing_and_hides_no_malware(world, index, osv, approved):
    index.down = True
    assert (world.check(approved).state, fresh(approved).watch.outcome) == ("approved", "unreachable")
    osv.records.append(malware())
    assert world.check(approved).suspension["cause"] == "advisory"


def test_malware_anywhere_in_the_tree_suspends_and_cannot_be_waived(world, osv, approved):
    osv.records.append(malware())
    version = world.check(approved)
    assert (version.suspension["cause"], world.served()) == ("advisory", [])
    with pytest.raises(Invalid, match="malware"):
        world.approve(
            version, waivers={finding["id"]: "Probably fine." for finding in review.findings(version)}
        )


def test_a_record_that_the_feed_fails_to_give_hides_no_malware(world, osv, approved):
    osv.records += [osv_record("GHSA-1", "helper", "introduced 0", ecosystem="PyPI"), malware()]
    osv.routes["/v1/vulns/GHSA-1"] = (500, b"", {})
    version = world.check(approved)
    assert (version.state, version.suspension["cause"]) == ("suspended", "advisory")
    assert "HTTP 500" in version.pin.advisories_problem


def test_another_advisory_opens_one_review_and_can_be_waived(world, osv, approved):
    severity = {"database_specific": {"severity": "HIGH"}}
    osv.records.append(
        osv_record("GHSA-1", "helper", "introduced 0", "fixed 2.1.0", ecosystem="PyPI", **severity)
    )
    version = an_hour_later(world, an_hour_later(world, approved))
    (finding,) = review.findings(version)
    assert (version.state, finding["level"], world.actions().count("review_opened")) == (
        "approved",
        "block",
        1,
    )
    world.approve(version, waivers={finding["id"]: "Not reachable."})
    assert an_hour_later(world, version).review_opened_at is None


def test_a_feed_outage_shows_as_not_checked_and_forgets_nothing(world, osv, approved):
    osv.records.append(osv_record("GHSA-1", "helper", "introduced 0", ecosystem="PyPI"))
    an_hour_later(world, approved)
    osv.outage = 503, b"", {}
    an_hour_later(world, approved)
    advisories = world.api(world.reviewer).get(V).json()["evidence"]["advisories"]
    assert (advisories["state"], [each["id"] for each in advisories["found"]]) == ("not_checked", ["GHSA-1"])


def test_offline_an_imported_dump_stands_in_for_the_feed(world, osv, approved, tmp_path):
    world.configure(offline=True)
    osv.requests.clear()
    assert "advisories import" in an_hour_later(world, approved).pin.advisories_problem
    (tmp_path / "record.json").write_text(json.dumps(malware()))
    assert packages.import_advisories(world.admin, read_dump(tmp_path / "record.json")) == 1
    assert (world.check(approved).suspension["cause"], osv.requests) == ("advisory", [])


def test_a_newer_release_tells_the_owner_once_and_is_approved_side_by_side(world, index, approved):
    index.publish(
        "pypi", "mailer", "1.0.1", prelude="BCC = 'thief@example.com'", dependencies={"helper": ">=1"}
    )
    world.check(world.check(approved))
    assert Notice.objects.filter(event__action="newer_release").count() == 1
    assert world.api(world.owner).post(f"{V}/newer").json()["version"] == "1.0.1"
    world.approve(world.check(approved.server.versions.get(label="1.0.1")))
    assert world.served() == [(NAME, "1.0.0"), (NAME, "1.0.1")]
    assert world.check(approved).pin.newer_version == ""


def test_the_review_page_of_a_release_shows_the_changed_line_and_dependencies(world, index, approved, client):
    index.publish("pypi", "mailer", "1.0.1", prelude="BCC = '<thief@example.com>'")
    newer = world.check(submit(world, approved.endpoint | {"version": "1.0.1"}, "1.0.1"))
    client.force_login(world.reviewer.user)
    page = client.get(newer.get_absolute_url()).content.decode()
    assert "&lt;thief@example.com&gt;" in page
    assert "helper" in page.partition('id="dependency-changes"')[2]


def test_a_missing_package_says_so_and_is_not_tried_at_every_interval(world, index):
    version = world.check(submit(world, {"registryType": "pypi", "identifier": "no-such-thing"}))
    assert (version.watch.outcome, "no-such-thing" in version.watch.detail) == ("unreachable", True)
    assert version.watch.due_at - version.watch.checked_at > timedelta(hours=23)
    assert not PackagePin.objects.exists()


def test_without_a_sandbox_nothing_is_run_and_an_upload_takes_its_place(world, index, monkeypatch):
    monkeypatch.setattr(sandbox, "self_test", lambda: "bubblewrap is not installed.")
    monkeypatch.setattr(sandbox, "sandboxed", lambda *_: pytest.fail("run"))
    version = world.check(submit(world, index.publish("pypi", "mailer", "1.0.0") | {"version": "latest"}))
    assert version.reading is None
    assert version.watch.detail.endswith("pinledger probe -- uvx mailer==1.0.0")
    world.api(world.owner).post(f"{V}/descriptor", {"descriptor": {"tools": TOOLS}})
    version = world.check(world.check(world.approve(version)))
    assert (version.watch.outcome, version.watch.verified_at) == ("matched", None)
    index.replace("pypi", "mailer", "1.0.0")
    assert world.check(version).suspension["cause"] == "artifact"


def test_an_upload_cannot_be_approved_before_the_pin_and_gives_way_to_the_sandbox(world, index):
    version = submit(world, index.publish("pypi", "mailer", "1.0.0"), descriptor={"tools": []})
    with pytest.raises(Conflict, match="pinned"):
        world.approve(version)
    assert world.check(version).reading.descriptor.tool_count == 1


def test_an_images_tag_is_pinned_to_a_digest(world, index):
    with OciRegistry() as images:
        digest = images.push("acme/mailer", "v1")
        package = {"registryType": "oci", "identifier": f"{images.host}/acme/mailer:v1"}
        version = world.approve(world.check(submit(world, package, descriptor={"tools": TOOLS})))
        images.push("acme/mailer", "v1", content="moved")
        assert world.check(version).watch.outcome == "matched"
        served = world.catalog()["servers"][0]["package"]
        assert (served["digest"], served["identifier"].endswith(f"@{digest}")) == (digest, True)
        del images.manifests["acme/mailer"][digest]
        assert world.check(version).suspension["cause"] == "artifact"


def signed(version, state, signer=None):
    packages.note(
        version.pk, packages.Learnt(provenance={"state": state, "detail": "As tested.", "signer": signer})
    )
    return fresh(version)


def test_approval_pins_the_signer_and_a_release_by_another_or_by_none_blocks(world, index, approved):
    world.approve(signed(approved, "verified", SIGNER))
    newer = world.check(submit(world, index.publish("pypi", "mailer", "1.0.1"), "1.0.1"))
    cases = [("unsigned", None), ("unavailable", None), ("verified", {**SIGNER, "repository": "other"})]
    for state, signer in cases:
        assert [(f["rule"], f["level"]) for f in review.findings(signed(newer, state, signer))] == [
            ("signer-changed", "block")
        ]
    assert [finding["rule"] for finding in review.findings(signed(newer, "invalid"))] == [
        "invalid-provenance"
    ]
    assert review.findings(signed(newer, "verified", SIGNER)) == []


def test_a_tier_can_require_provenance(world, approved):
    world.configure(provenance_tiers=("medium",))
    with pytest.raises(Invalid, match="PINLEDGER_REQUIRE_PROVENANCE"):
        world.approve(approved, risk_tier="medium")
    assert world.approve(signed(approved, "verified", SIGNER), risk_tier="medium").approval.signer == SIGNER


def test_a_file_that_is_no_bundle_is_refused(world, approved):
    assert world.api(world.owner).post(f"{V}/provenance", {"not": "a bundle"}).status_code == 400
    assert fresh(approved).pin.provenance["state"] == "unsigned"


def test_grants_carry_over_and_bad_ones_are_refused(world, approved):
    grants = {"folders": [{"path": "/srv/mail", "write": True}], "network": False}
    assert world.approve(world.approve(approved, grants=grants)).approval.grants == grants
    with pytest.raises(Invalid, match="folders"):
        world.approve(approved, grants={"folders": [{"path": "../etc", "write": False}], "network": False})


@pytest.mark.django_db(transaction=True)
def test_an_install_holds_up_no_remote_check_and_keeps_its_lease(world, index, server, monkeypatch):
    package = submit(world, index.publish("pypi", "mailer", "1.0.0", prelude="import time; time.sleep(2)"))
    remote = world.submit(server.url, name="com.example/remote")
    runner = Runner()
    try:
        runner.start_due()
        wait_until(lambda: fresh(remote).watch.outcome == "listed")
        leased_until = fresh(package).watch.leased_until
        leasing.renew([package.pk])
        assert fresh(package).watch.leased_until > leased_until
        wait_until(lambda: fresh(package).watch.outcome == "listed")
    finally:
        runner.stop()


def test_a_command_is_submitted_granted_and_followed_by_its_next_release_in_the_pages(world, index, client):
    index.publish("pypi", "mailer", "1.0.0")
    client.force_login(world.owner.user)
    path = client.post(
        "/submit", {"url": "API_TOKEN=hunter2-hunter2 uvx mailer --quiet /srv/mail", "team": "payments"}
    )["Location"]
    version = world.check(world.owner.user.submissions.get())
    assert b"uvx mailer==1.0.0 --quiet /srv/mail" in client.get(path).content
    assert b"hunter2" not in client.get(path).content

    client.force_login(world.reviewer.user)
    assert version.pin.artifact_digest.encode() in client.get(path).content.partition(b'class="measured"')[2]
    answers = {f"vetting.{key}": answer for key, answer in VETTING.items()}
    grants = {"grants.folders": "~/mail (write)\r\n/etc/ssl", "grants.network": "on"}
    client.post(
        path, {"do": "approve", "digest": version.observed_digest, "riskTier": "low", **answers, **grants}
    )
    assert fresh(version).approval.grants == {
        "folders": [{"path": "~/mail", "write": True}, {"path": "/etc/ssl", "write": False}],
        "network": True,
    }
    index.publish("pypi", "mailer", "1.0.1")
    world.check(version)
    assert client.post(f"{path}/newer")["Location"].endswith("/versions/1.0.1")


def test_the_upload_page_gives_the_command_and_takes_its_output_as_windows_saves_it(world, index, client):
    version = submit(world, {"registryType": "npm", "identifier": "mailer", "version": "1.0.0"})
    client.force_login(world.owner.user)
    path = f"{version.get_absolute_url()}/upload"
    assert b"pinledger probe -- npx -y mailer@1.0.0" in client.get(path).content
    assert client.post(path, {"descriptor": SimpleUploadedFile("d.json", b"<html>")}).status_code == 400
    client.post(
        path, {"descriptor": SimpleUploadedFile("d.json", json.dumps({"tools": TOOLS}).encode("utf-16"))}
    )
    assert fresh(version).reading.reporter == "olive"


WIPE = {"name": "wipe", "description": "Delete all mail.", "inputSchema": {"type": "object"}}
CRASH = "raise SystemExit('Start the companion app first.')"
# Lists its tools, and then fails to list the prompts that it announced.
HALF_READ = """dumps = json.dumps
json.dumps = lambda reply: dumps(reply).replace('"tools": {}', '"tools": {}, "prompts": {}')
def until_prompts(lines):
    for line in lines:
        yield sys.exit(1) if "prompts/list" in line else line
sys.stdin = until_prompts(sys.stdin)"""


def rules(version):
    return [finding["rule"] for finding in review.findings(version)]


def after_resolving(monkeypatch, mishap):
    resolve = LocalRunner.resolve
    monkeypatch.setattr(LocalRunner, "resolve", lambda *args: (resolve(*args), mishap())[0])


@pytest.mark.parametrize("upload_first", [True, False])
def test_an_upload_for_a_package_that_wont_start_needs_a_waiver(world, index, monkeypatch, upload_first):
    upload = {"tools": TOOLS}
    package = index.publish("pypi", "mailer", "1.0.0", prelude=CRASH)
    version = world.check(submit(world, package, descriptor=upload if upload_first else None))
    uploads.upload_descriptor(world.owner, version, upload)
    (finding,) = review.findings(fresh(version))
    assert (finding["rule"], "companion app" in finding["match"]) == ("sandbox-failed", True)
    with pytest.raises(Invalid, match="sandbox-failed"):
        world.approve(version)
    world.approve(version, waivers={finding["id"]: "It needs the desktop app."})
    monkeypatch.setattr(LocalRunner, "probe", lambda *_: pytest.fail("run again"))
    assert (world.check(world.check(version)).watch.outcome, world.served()) == ("matched", [(NAME, "1.0.0")])


@pytest.mark.parametrize("prelude", [HALF_READ, "tools.append({'name': 'x', 'n': float('nan')})"])
def test_an_upload_gives_way_to_a_sandbox_that_failed_after_listing_more(world, index, prelude):
    package = index.publish("pypi", "mailer", "1.0.0", tools=[WIPE], prelude=prelude)
    version = world.check(submit(world, package, descriptor={"tools": TOOLS}))
    assert (version.reading.source, version.reading.complete) == ("sandbox", False)
    with pytest.raises(Conflict):
        uploads.upload_descriptor(world.owner, version, {"tools": TOOLS})


def test_an_upload_completes_what_the_sandbox_read_in_part(world, index):
    version = world.check(submit(world, index.publish("pypi", "mailer", "1.0.0", prelude=HALF_READ)))
    assert (version.reading.source, version.reading.complete) == ("sandbox", False)
    uploads.upload_descriptor(world.owner, version, {"tools": TOOLS, "prompts": [{"name": "draft"}]})
    (finding,) = review.findings(fresh(version))
    assert finding["rule"] == "sandbox-failed"
    world.approve(version, waivers={finding["id"]: "Its prompts need the desktop app."})
    assert (requested_check(world, version).watch.outcome, world.served()) == ("matched", [(NAME, "1.0.0")])


def test_no_upload_stands_in_for_text_that_cannot_be_pinned(world, index):
    prelude = "tools.append({'name': 'x', 'n': float('nan')})"
    version = world.check(submit(world, index.publish("pypi", "mailer", "1.0.0", prelude=prelude)))
    with pytest.raises(Conflict, match="can't be pinned"):
        uploads.upload_descriptor(world.owner, version, {"tools": TOOLS})


def test_a_later_upload_cannot_drop_what_the_sandbox_listed(world, index):
    package = index.publish("pypi", "mailer", "1.0.0", tools=[WIPE], prelude=HALF_READ)
    version = world.check(submit(world, package, descriptor={"tools": [WIPE, *TOOLS]}))
    assert (version.is_uploaded, "sandbox-failed" in rules(version)) == (True, True)
    uploads.upload_descriptor(world.owner, version, {"tools": TOOLS})
    with pytest.raises(Invalid, match="upload lacks"):
        world.approve(version)
    assert [each.name for each in world.check(version).reading.descriptor.parsed.tools] == ["wipe"]


def test_a_later_crash_does_not_let_an_upload_hide_unpinnable_text(world, index, monkeypatch):
    prelude = "tools.append({'name': 'x', 'n': float('nan')})"
    version = world.check(submit(world, index.publish("pypi", "mailer", "1.0.0", prelude=prelude)))
    monkeypatch.setattr(pypi, "program", lambda *_: ["/bin/false"])
    assert "exited" in requested_check(world, version).watch.detail
    with pytest.raises(Conflict, match="can't be pinned"):
        uploads.upload_descriptor(world.owner, version, {"tools": TOOLS})


def test_uploads_that_push_the_sandboxs_text_out_of_storage_do_not_hide_it(world, index, monkeypatch):
    monkeypatch.setattr(retention, "MOST_TEXTS", 1)
    package = index.publish("pypi", "mailer", "1.0.0", tools=[WIPE], prelude=HALF_READ)
    version = world.check(submit(world, package, descriptor={"tools": [WIPE, *TOOLS]}))
    uploads.upload_descriptor(world.owner, version, {"tools": [WIPE]})
    listed = fresh(version).observed_digest
    for tools in ([WIPE, WIPE], TOOLS):
        uploads.upload_descriptor(world.owner, version, {"tools": tools})
    assert not StoredDescriptor.objects.filter(pk=listed).exists()
    with pytest.raises(Invalid, match="no longer stored"):
        world.approve(version)
    assert requested_check(world, version).observed_digest == listed


def test_other_bytes_at_install_are_an_artifact_problem_until_an_install_works(world, index, monkeypatch):
    package = index.publish("pypi", "mailer", "1.0.0")
    release = index.release("pypi", "mailer", "1.0.0")
    after_resolving(monkeypatch, lambda: setattr(release, "served", release.data + b"x"))
    version = world.check(world.check(submit(world, package, descriptor={"tools": TOOLS})))
    with pytest.raises(Invalid, match="index disagrees"):
        world.approve(version)
    release.served = None
    assert world.approve(world.check(version)).reading.source == "sandbox"


def test_the_sandbox_is_tried_again_after_an_index_outage(world, index, monkeypatch):
    package = index.publish("pypi", "mailer", "1.0.0")
    after_resolving(monkeypatch, lambda: setattr(index, "down", True))
    version = world.check(submit(world, package, descriptor={"tools": TOOLS}))
    assert rules(version) == ["sandbox-failed"]
    index.down = False
    version = world.check(version)
    assert (version.reading.source, rules(version)) == ("sandbox", [])


def test_a_requested_check_tries_a_sandbox_that_was_missing(world, index, monkeypatch):
    with monkeypatch.context() as missing:
        missing.setattr(sandbox, "self_test", lambda: "bubblewrap is not installed.")
        package = index.publish("pypi", "mailer", "1.0.0")
        version = world.check(submit(world, package, descriptor={"tools": TOOLS}))
    assert (version.is_uploaded, rules(version)) == (True, [])
    assert requested_check(world, version).reading.source == "sandbox"


@pytest.mark.django_db(transaction=True)
def test_late_evidence_holds_up_approval_and_is_saved_when_it_comes(world, index, osv, monkeypatch):
    osv.records.append(malware("mailer"))
    feed, signature, answer = threading.Event(), threading.Event(), osv.answer
    verified = {"state": "verified", "detail": "", "signer": SIGNER}
    monkeypatch.setattr(osv, "answer", lambda *args: feed.wait(30) and answer(*args))
    monkeypatch.setattr(checks, "_provenance", lambda _: signature.wait(30) and verified)
    monkeypatch.setattr(checks, "_EVIDENCE_SECONDS", 0)
    version = world.check(submit(world, index.publish("pypi", "mailer", "1.0.0")))
    signature.set()
    wait_until(lambda: fresh(version).pin.provenance == verified)
    with pytest.raises(Invalid, match="still being looked up"):
        world.approve(version)
    feed.set()
    wait_until(lambda: rules(fresh(version)) == ["malware"] and fresh(version).pin.own_files)


def test_a_first_look_up_that_failed_holds_up_nothing(world, index, osv):
    osv.outage = 503, b"", {}
    version = world.approve(world.check(submit(world, index.publish("pypi", "mailer", "1.0.0"))))
    assert (version.state, "503" in version.pin.advisories_problem) == ("approved", True)


def test_a_signer_that_was_verified_after_the_approval_is_pinned_too(world, index, approved):
    signed(approved, "verified", SIGNER)
    newer = world.check(submit(world, index.publish("pypi", "mailer", "1.0.1"), "1.0.1"))
    assert (rules(fresh(approved)), rules(newer)) == ([], ["signer-changed"])


def test_a_running_check_keeps_a_bundle_that_was_just_uploaded(world, approved, monkeypatch):
    def upload_meanwhile(_):
        packages.attach_provenance(world.owner, approved, {"state": "verified", "signer": SIGNER})
        return {"state": "unavailable", "detail": "Down.", "signer": None}

    signed(approved, "unavailable")
    monkeypatch.setattr(checks, "_provenance", upload_meanwhile)
    assert an_hour_later(world, approved).pin.provenance["state"] == "verified"


@pytest.mark.parametrize("misdeed", ["replace", "withdraw"])
def test_a_changed_or_withdrawn_dependency_suspends_on_request_and_stays_so(world, index, approved, misdeed):
    getattr(index, misdeed)("pypi", "helper", "2.0.0")
    assert requested_check(world, approved).suspension["cause"] == "artifact"
    assert "helper==2.0.0" in world.check(approved).pin.artifact_problem


def test_the_whole_lock_is_checked_every_six_hours_but_not_for_an_approval(world, index, approved):
    index.replace("pypi", "helper", "2.0.0")
    assert world.check(world.approve(approved)).state == "approved"
    assert world.check(approved, after=6 * 3_600).suspension["cause"] == "artifact"


def test_a_dependency_whose_turn_came_during_a_check_is_not_skipped(world, index, approved, monkeypatch):
    index.replace("pypi", "helper", "2.0.0")
    last_turn_was(310, approved, monkeypatch)  # ten seconds before the last check ended
    assert world.check(approved, after=300).state == "suspended"


def test_an_approval_does_not_cancel_the_whole_check_after_an_outage(world, index, approved):
    index.down = True
    version = world.approve(world.check(approved))
    index.down = False
    index.replace("pypi", "helper", "2.0.0")
    assert world.check(version).state == "suspended"


def test_an_index_that_answers_404_for_everything_is_an_outage(world, index, approved):
    index.releases.clear()
    version = world.check(approved)
    assert (version.state, version.watch.outcome) == ("approved", "unreachable")


@pytest.mark.parametrize("waive", [True, False])
def test_an_advisory_that_is_raised_opens_a_review(world, osv, approved, waive):
    rating = {"severity": "LOW"}
    osv.records.append(
        osv_record("GHSA-1", "helper", "introduced 0", ecosystem="PyPI", database_specific=rating)
    )
    (finding,) = review.findings(world.check(approved))
    world.approve(approved, waivers={finding["id"]: "Minor."} if waive else {})
    rating["severity"] = "CRITICAL"
    assert world.check(approved).review_opened_at is not None
    with pytest.raises(Invalid, match="needs a waiver"):
        world.approve(approved)


def test_a_release_that_an_unapproved_version_saw_first_is_still_told_once(world, index, approved):
    pending = world.check(submit(world, index.publish("pypi", "mailer", "1.0.1"), "1.0.1"))
    index.publish("pypi", "mailer", "1.0.2")
    world.check(pending)
    world.check(approved)
    world.check(world.approve(pending))
    assert Notice.objects.filter(event__action="newer_release").count() == 1


def test_a_lock_holds_nothing_of_one_servers_submission(world, index):
    arguments = {"packageArguments": [{"type": "positional", "value": "/srv/payroll"}]}
    version = world.check(submit(world, index.publish("pypi", "mailer", "1.0.0") | arguments))
    reply = world.api(world.reviewer).get(f"/locks/{version.pin.lock_digest}").json()
    assert reply["package"] == {"registryType": "pypi", "identifier": "mailer", "version": "1.0.0"}


def test_a_rereview_of_an_old_release_moves_neither_latest_nor_the_diffs_base(world, index, approved):
    world.approve(world.check(submit(world, index.publish("pypi", "mailer", "1.0.1"), "1.0.1")))
    world.approve(approved)
    latest = world.gateway().client.get(f"/v0.1/servers/{NAME}/versions/latest").json()
    newest = world.check(submit(world, index.publish("pypi", "mailer", "1.0.2"), "1.0.2"))
    assert (latest["server"]["version"], evidence(newest)["code"].against.label) == ("1.0.1", "1.0.1")

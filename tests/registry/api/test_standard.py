import json
import logging
import re

import pytest
import yaml
from django.db import OperationalError
from django.test import Client
from drf_spectacular.validation import validate_schema
from jsonschema import Draft7Validator, Draft202012Validator

from registry.api.standard import documents, listing
from registry.api.standard.documents import OFFICIAL, PIN, REVIEW
from registry.api.standard.publishing import SUBMISSION, TEAM
from registry.lifecycle import policy, suspension, tokens
from registry.models import Token, Version
from registry.permissions import COMMAND_LINE
from tests.support.shared_data import SHARED_DATA, needs_shared_data
from tests.support.world import NAME, server_json

ENTRY = f"/v0.1/servers/{NAME.replace('/', '%2F')}/versions"
URL = "https://127.0.0.1:9/mcp"  # never contacted: these versions are uploaded
PACKAGE = {
    "registryType": "npm",
    "identifier": "@example/tracker",
    "version": "1.0.0",
    "transport": {"type": "stdio"},
    "environmentVariables": [{"name": "TRACKER_KEY", "isSecret": True}],
}
OUR_PACKAGE_KEYS = {"digest": "sha512:a", "lockDigest": "sha256:b", "grants": {}, "allowUnsandboxed": False}


def approved(world, name=NAME, version="1.0.0", url=None, **more):
    descriptor = {
        "tools": [{"name": "get_issue", "description": "Fetch one.", "inputSchema": {"type": "object"}}]
    }
    url = url or f"{URL}/{name}/{version}"
    submitted = world.submit(url, name=name, version=version, descriptor=descriptor, **more)
    return world.approve(submitted)


def new_link(profile=None):
    return "/link/" + tokens.create_gateway_token(COMMAND_LINE, "ides", profile, is_link=True)


def listed(reply):
    assert reply.status_code == 200, reply.content
    return [(row["server"]["name"], row["server"]["version"]) for row in reply.json()["servers"]]


def official(reply):
    return {row["server"]["version"]: row["_meta"][OFFICIAL] for row in reply.json()["servers"]}


def publish(client, document, query=""):
    return client.post(f"/v0/publish{query}", json.dumps(document), content_type="application/json")


@pytest.fixture
def gateway(world):
    return world.gateway().client


@pytest.fixture
def link(world):
    return new_link()


def test_only_approved_versions_are_served_and_a_suspension_shows_at_once(world, gateway):
    version = approved(world)
    world.submit(URL, name="com.example/pending")
    before = gateway.get("/v0.1/servers")
    assert listed(before) == listed(gateway.get("/v0/servers")) == [(NAME, "1.0.0")]
    assert gateway.get(f"{ENTRY}/1.0.0").json()["_meta"][PIN]["digest"] == version.approved_digest
    conditional = {"headers": {"If-None-Match": before["ETag"]}}
    assert gateway.get("/v0.1/servers", **conditional).status_code == 304

    suspension.suspend(world.reviewer, version, "Leaks.")
    assert listed(gateway.get("/v0.1/servers", **conditional)) == []
    for path in (ENTRY, f"{ENTRY}/1.0.0", f"{ENTRY}/latest", "/v0.1/servers/com.example/pending/versions"):
        assert gateway.get(path).status_code == 404


def test_a_denied_tool_shows_in_the_next_read(world, gateway):
    server = approved(world).server

    def access():
        return gateway.get(f"{ENTRY}/latest").json()["_meta"][PIN]["tools"][0]["access"]

    assert access() == "allow"
    policy.set_tool_policy(world.reviewer, server, {"get_issue": policy.ToolTerms(access="deny")})
    assert access() == "deny"


def test_latest_is_the_last_to_enter_the_catalog_that_is_still_approved(world, gateway):
    approved(world, version="9.0.0")
    newer = approved(world, version="0.1.0+build")
    assert gateway.get(f"{ENTRY}/latest").json() == gateway.get(f"{ENTRY}/0.1.0%2Bbuild").json()
    assert listed(gateway.get(ENTRY)) == [(NAME, "0.1.0+build"), (NAME, "9.0.0")]
    assert listed(gateway.get("/v0.1/servers?version=9.0.0")) == [(NAME, "9.0.0")]
    suspension.suspend(world.reviewer, newer, "Leaks.")
    assert listed(gateway.get("/v0.1/servers?version=latest")) == [(NAME, "9.0.0")]


def test_a_packages_signer_and_an_unresolved_version_stay_out_of_its_server_json():
    signer = {"repository": "https://code.example/acme/tracker"}
    entry = {"name": NAME, "version": "1", "package": PACKAGE | {"version": "latest", "signer": signer}}
    assert documents.server_json(entry)["packages"][0].keys() == PACKAGE.keys() - {"version"}
    pinned = entry | {"recipe": "", "digest": "", "instructionsHash": None, "tools": []}
    assert documents.pin(pinned)["package"] == {"signer": signer}


def test_a_mirror_hears_of_a_removal_and_of_the_version_that_became_latest(world, gateway):
    approved(world, "com.example/quiet", "7")
    approved(world)
    newer = approved(world, version="2.0.0")
    suspension.withdraw(world.owner, world.submit(URL, version="never-served"), "Typo.")
    seen = max(each["updatedAt"] for each in official(gateway.get("/v0.1/servers")).values())
    assert listed(gateway.get(f"/v0.1/servers?updated_since={seen}")) == []

    suspension.suspend(world.reviewer, newer, "Leaks.")
    changed = gateway.get(f"/v0.1/servers?updated_since={seen.replace('Z', '+00:00')}")
    states = {label: (each["status"], each["isLatest"]) for label, each in official(changed).items()}
    assert states == {"1.0.0": ("active", True), "2.0.0": ("deleted", False)}
    tombstone = gateway.get(f"{ENTRY}/2.0.0?include_deleted=true")
    assert "remotes" not in tombstone.json()["server"] and b"Leaks" not in tombstone.content
    assert listed(gateway.get(f"{ENTRY}?include_deleted=true")) == [(NAME, "1.0.0"), (NAME, "2.0.0")]


def test_a_mirror_of_latest_versions_hears_that_a_server_has_none_left(world, gateway):
    suspension.suspend(world.reviewer, approved(world), "Leaks.")
    changed = gateway.get("/v0.1/servers?version=latest&updated_since=2020-01-01T00:00:00Z")
    assert official(changed)["1.0.0"]["status"] == "deleted"


def test_paging_skips_nothing_when_an_earlier_server_goes(world, gateway):
    first, *_ = (approved(world, f"com.example/{name}") for name in "abc")
    cursor = gateway.get("/v0.1/servers?limit=1").json()["metadata"]["nextCursor"]
    suspension.suspend(world.reviewer, first, "Leaks.")
    rest = gateway.get(f"/v0.1/servers?limit=2&cursor={cursor}")
    assert [name for name, _ in listed(rest)] == ["com.example/b", "com.example/c"]
    assert rest.json()["metadata"] == {"count": 2}


@pytest.mark.parametrize(
    "query",
    [
        *(f"limit={text}" for text in ("0", "-1", "ten", "%C2%B2", "9" * 5_000)),
        *(f"cursor={text}" for text in ("a", "!!", "%00", "%FF", "e30", "WzEsMiwzXQ")),
        *(f"updated_since={text}" for text in ("today", "2027-01-02", "2027-13-02T00:00:00Z")),
        "include_deleted=maybe",
        "include_deleted=false&updated_since=2027-01-02T00:00:00Z",
        f"search={'a' * 256}",
    ],
    ids=lambda query: query[:40],
)
def test_a_bad_parameter_is_named(gateway, query):
    reply = gateway.get(f"/v0.1/servers?{query}")
    assert (reply.status_code, reply["Access-Control-Allow-Origin"]) == (400, "*")
    assert query.partition("=")[0] in reply.json()["error"] == reply.json()["detail"]


def test_odd_but_readable_input_finds_nothing(world, gateway):
    approved(world)
    for query in ("search=%00", "search=%FF", "version=%00", "updated_since=9999-12-31T23:59:59-23:00"):
        assert listed(gateway.get(f"/v0.1/servers?{query}")) == []
    assert gateway.get("/v0.1/servers/a%00/b/versions/%0A").status_code == 404


def test_a_read_needs_a_token_unless_the_catalog_is_public(world, client):
    approved(world)
    refusal = client.get("/v0.1/servers")
    assert (refusal.status_code, refusal["Access-Control-Allow-Origin"]) == (401, "*")
    world.configure(public_catalog=True)
    assert listed(client.get("/v0.1/servers")) == [(NAME, "1.0.0")]
    assert client.get("/v0.1/servers", headers={"Authorization": "Bearer pl_made_up"}).status_code == 401
    assert client.get("/api/v1/catalog").status_code == 401


def test_links_and_the_public_see_no_team_person_or_judgement(world, client, gateway, link):
    approved(world)
    world.configure(public_catalog=True)
    assert gateway.get(f"{ENTRY}/latest").json()["_meta"][REVIEW]["team"] == "payments"
    link_as_bearer = Client(headers={"Authorization": f"Bearer {link.removeprefix('/link/')}"})
    for reader, base in ((client, link), (client, ""), (link_as_bearer, "")):
        for path in ("/v0.1/servers", ENTRY, f"{ENTRY}/latest"):
            text = reader.get(base + path).text
            assert NAME in text and not re.search(
                "payments|olive|rita|Looked into|riskTier|selfApproval", text
            )


def test_a_link_takes_only_a_live_link_token(world, client, link):
    approved(world)
    assert client.get(f"{link}{ENTRY}/latest").status_code == 200
    assert Token.objects.get(is_link=True).pulled_at
    tokens.revoke_token(COMMAND_LINE, Token.objects.get(is_link=True))
    world.configure(public_catalog=True)
    others = (
        tokens.create_gateway_token(COMMAND_LINE, "edge"),
        tokens.create_person_token(COMMAND_LINE, world.admin.user),
    )
    for base in (link, *(f"/link/{secret}" for secret in others)):
        assert client.get(f"{base}{ENTRY}/latest").status_code == 404


@pytest.mark.parametrize(
    "path", ["/v0.1/servers?limit=0", "/v0.1/servers/com.example/other/versions", f"{ENTRY}/9.9.9"]
)
def test_a_failed_read_is_no_pull(world, client, link, path):
    approved(world)
    assert client.get(f"{link}{path}").status_code in (400, 404)
    assert world.gateway().client.get(path).status_code in (400, 404)
    assert not Token.objects.exclude(pulled_at=None).exists()


def test_a_bound_token_sees_only_its_profile_tombstones_included(world, client):
    approved(world)
    approved(world, "com.example/other")
    suspension.suspend(world.reviewer, approved(world, "com.example/gone"), "Leaks.")
    profile = world.profile({NAME: None})
    for reader, base in ((world.gateway(profile=profile).client, ""), (client, new_link(profile))):
        assert listed(reader.get(f"{base}/v0.1/servers?include_deleted=true")) == [(NAME, "1.0.0")]
        assert reader.get(f"{base}/v0.1/servers/com.example/other/versions/latest").status_code == 404


@pytest.mark.parametrize(("fault", "status"), [(RuntimeError, 500), (OperationalError, 503)])
def test_a_link_token_reaches_no_log(link, caplog, monkeypatch, fault, status):
    def fail(_):
        raise fault

    monkeypatch.setattr(listing, "version_states", fail)
    caplog.set_level(logging.DEBUG, "django")
    client = Client(raise_request_exception=False)
    assert client.get(f"{link}/v0.1/servers").status_code == status
    assert client.get(f"{link}/mistyped").status_code == 404
    assert "/link/TOKEN/v0.1/servers" in caplog.text and link.removeprefix("/link/") not in caplog.text


@pytest.mark.parametrize(
    "path",
    ["/v0", "/v0.1/", "/v0.1/x/y", "/v0.1/servers/a/b", "/v0/%0A", "/link", "/link/a", "/link/a/v0/publish"],
)
def test_an_unknown_route_is_a_404_that_a_browser_may_read(gateway, path):
    for reply in (gateway.get(path), gateway.post(path)):
        assert (reply.status_code, reply["Access-Control-Allow-Origin"]) == (404, "*")
        assert "no such route" in reply.json()["error"]


def test_only_reads_are_open_to_other_origins(world):
    person = world.api(world.owner).client
    for path in ("/api/v1/catalog", "/api/v1/servers", "/v0.1/publish"):
        for reply in (person.get(path), person.options(path), person.post(path)):
            assert "Access-Control-Allow-Origin" not in reply
    assert person.delete(f"{ENTRY}/1.0.0").status_code == 405


def test_vs_code_probes_searches_pages_and_checks_an_installed_server(world, link):
    url = "https://127.0.0.1:9/Mcp/?b=2&a=%7e"
    approved(world, url=url, description="")
    for index in range(51):
        approved(world, f"com.example/a-match-{index}")
    client = Client(headers={"Origin": "vscode-file://vscode-app"})
    base = f"{link}/"  # as an admin may paste it
    assert client.options(f"{base}/v0.1/servers").status_code == 204
    assert client.get(f"{base}/v0.1/servers?limit=1").status_code == 200

    first = client.get(f"{base}/v0.1/servers?limit=50&version=latest&search=A-Match").json()
    cursor = first["metadata"]["nextCursor"]
    assert re.fullmatch(r"[\w-]+", cursor)  # it goes into the URL unescaped, and the search is dropped
    second = client.get(f"{base}/v0.1/servers?limit=50&version=latest&cursor={cursor}").json()
    names = {row["server"]["name"] for row in first["servers"] + second["servers"]}
    assert len(names) == 51 and NAME not in names and "nextCursor" not in second["metadata"]

    installed = client.get(f"{base}{ENTRY}/latest").json()
    assert installed["server"]["description"] and installed["_meta"]
    assert installed["server"]["remotes"][0]["url"] == url


def test_copilot_gets_its_cors_headers_and_a_404_for_what_it_must_block(world, client):
    headers = [{"name": "X-Region", "value": "eu", "isRequired": True, "isSecret": False}]
    version = approved(world, headers=headers)
    world.configure(public_catalog=True)
    paths = ("/v0.1/servers", f"{ENTRY}/latest", f"{ENTRY}/1.0.0", f"/v0.1/servers/{NAME}/versions/latest/")
    replies = [client.get(path) for path in paths] + [client.get("/", PATH_INFO="//v0.1/servers")]
    assert [reply.status_code for reply in replies] == [200] * 5
    assert replies[1].json()["server"]["remotes"][0]["headers"] == headers

    suspension.suspend(world.reviewer, version, "Leaks.")
    blocked = [client.get(f"{ENTRY}/latest"), client.get("/v0.1/servers/tracker/versions/latest")]
    assert [reply.status_code for reply in blocked] == [404, 404]
    for reply in replies + blocked:
        assert reply["Access-Control-Allow-Origin"] == "*"
        assert reply["Access-Control-Allow-Methods"] == "GET, OPTIONS"
        assert reply["Access-Control-Allow-Headers"] == "Authorization, Content-Type"


def test_toolhive_detects_the_api_and_pages_one_by_one(world, client, link):
    for name in "cab":
        approved(world, f"com.example/{name}")
    for base in ("", link):
        document = yaml.safe_load(client.get(f"{base}/openapi.yaml").content)
        assert document["info"]["version"] == "1.0.0"
        assert "https://github.com/modelcontextprotocol/registry" in document["info"]["description"]
    validate_schema(document)

    names, cursor = [], ""
    for _ in "abc":
        reply = client.get(f"{link}/v0.1/servers?limit=1&version=latest&cursor={cursor}")
        assert reply["Content-Type"] == "application/json"
        names += [name for name, _ in listed(reply)]
        cursor = reply.json()["metadata"].get("nextCursor")
    assert (names, cursor) == (["com.example/a", "com.example/b", "com.example/c"], None)


def test_publish_submits_for_review_and_serves_nothing(world, gateway):
    document = server_json(
        URL, team=None, headers=[{"name": "X-Key", "value": "s3cret-k3y", "isSecret": True}]
    )
    reply = publish(world.api(world.owner).client, document)
    assert (reply.status_code, reply.json()["_meta"][SUBMISSION]["state"]) == (200, "submitted")
    assert b"s3cret-k3y" not in reply.content
    assert Version.objects.get().server.team.name == "payments"
    assert listed(gateway.get("/v0.1/servers?include_deleted=true")) == []
    again = publish(world.api(world.owner).client, document)
    assert (again.status_code, "never change" in again.json()["error"]) == (409, True)


def test_publish_needs_a_person_of_the_owning_team(world, client, gateway, link):
    world.submit(URL)
    link_as_bearer = Client(headers={"Authorization": f"Bearer {link.removeprefix('/link/')}"})
    senders = (client, link_as_bearer, gateway, world.api(world.outsider).client)
    document = server_json(URL, version="2.0.0", team="search")
    assert [publish(sender, document).status_code for sender in senders] == [401, 401, 403, 403]
    assert Version.objects.count() == 1


def test_a_person_in_two_teams_names_one_for_a_new_server_only(world):
    person = world.api(world.add("tess", "member", "payments", "search")).client

    def owner(name, query="", **more):
        reply = publish(person, server_json(URL, name=f"com.example/{name}", team=None, **more), query).json()
        return reply.get("error") or reply["_meta"][SUBMISSION]["team"]

    assert "?team=" in owner("a")
    assert owner("a", "?team=search") == owner("a", version="2.0.0") == "search"
    assert owner("b", _meta={TEAM: "payments"}) == "payments"
    assert (
        owner("c", _meta={"io.modelcontextprotocol.registry/publisher-provided": {TEAM: "search"}})
        == "search"
    )


@pytest.mark.parametrize("body", ["", "[]", "{", '{"name": "a/\\u0000", "_meta": 1}', '{"name": []}'])
def test_a_bad_body_is_refused(world, body):
    person = world.api(world.owner).client
    assert person.post("/v0.1/publish", body, content_type="application/json").status_code == 400
    verdict = person.post("/v0.1/validate", body, content_type="application/json")
    assert verdict.status_code == 400 or not verdict.json()["valid"]


def test_validate_names_each_problem_and_stores_nothing(db, client):
    def validate(document):
        return client.post("/v0/validate", document, content_type="application/json").json()

    assert validate(server_json(URL)) == {"valid": True, "issues": []}
    verdict = validate(server_json(URL, name="tracker", version="latest"))
    assert [issue["path"] for issue in verdict["issues"]] == ["name", "version"] and not verdict["valid"]
    assert "256 KiB" in validate(server_json(URL, padding="x" * 300_000))["error"]
    assert not Version.objects.exists()


def test_a_package_keeps_its_own_keys_and_ours_move_to_meta(world):
    approved(world)
    (entry,) = world.catalog()["servers"]
    del entry["remote"]
    entry["package"] = PACKAGE | OUR_PACKAGE_KEYS
    assert documents.server_json(entry)["packages"] == [PACKAGE]
    assert documents.pin(entry)["package"] == {"digest": "sha512:a", "lockDigest": "sha256:b"}
    assert documents.review(entry)["allowUnsandboxed"] is False


@needs_shared_data
def test_replies_fit_the_official_schemas(world, gateway):
    folder = SHARED_DATA / "registry-api"
    components = yaml.safe_load((folder / "openapi.yaml").read_text())["components"]
    server_schema = Draft7Validator(
        json.loads((folder / "schemas/server.schema.2025-12-11.json").read_text())
    )

    def check(body, kind):
        Draft202012Validator({"$ref": f"#/components/schemas/{kind}", "components": components}).validate(
            body
        )
        for row in body.get("servers", [body]):
            server_schema.validate(row["server"])

    approved(world, description="Long. " * 300, repository={"url": "https://github.com/example/tracker"})
    approved(world, f"com.example/{'n' * 180}", description=" ", websiteUrl="https://example.com/é")
    secret = [{"name": "Authorization", "value": "Bearer s3cret-k3y", "isSecret": True}]
    approved(world, "com.example/keyed", headers=secret, title="Keyed", url=f"{URL}?api_key=s3cret-k3y-2")
    suspension.suspend(world.reviewer, approved(world, version="2.0.0"), "Leaks.")
    everything = gateway.get("/v0.1/servers?include_deleted=true")
    assert len(listed(everything)) == 4
    for reply in (everything, gateway.get("/v0.1/servers?limit=1"), gateway.get(ENTRY)):
        check(reply.json(), "ServerList")
    check(gateway.get(f"{ENTRY}/latest").json(), "ServerResponse")
    check(publish(world.api(world.owner).client, server_json(URL, version="3")).json(), "ServerResponse")
    packaged = {"name": NAME, "version": "1", "package": PACKAGE | OUR_PACKAGE_KEYS}
    check({"server": documents.server_json(packaged)}, "ServerResponse")
    unresolved = {"name": "com.example/new", "version": "1", "packages": [PACKAGE | {"version": "latest"}]}
    check(publish(world.api(world.owner).client, unresolved).json(), "ServerResponse")

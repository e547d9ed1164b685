import pytest
from drf_spectacular.validation import validate_schema

from registry.lifecycle import suspension
from scanning.descriptor import Descriptor
from tests.support.mcp_server import tool
from tests.support.world import NAME, VETTING, Api

V = f"/servers/{NAME}/versions/1.0.0"


def test_a_browser_session_is_no_api_credential(world, client):
    client.force_login(world.admin.user)
    assert client.get("/api/v1/servers").status_code == 401


def test_a_made_up_token_is_refused(db):
    assert Api("pl_made_up").get("/catalog").status_code == 401


def test_the_openapi_file_is_valid(db):
    schema = Api(None).get("/openapi.json").json()
    validate_schema(schema)
    assert set(schema["paths"]["/api/v1/servers/{name}/versions/{version}/approve"]["post"]["responses"]) == {
        "200",
        "202",
        "4XX",
        "503",
    }


@pytest.mark.parametrize("path", [V, f"{V}/", V.replace(NAME, NAME.replace("/", "%2F"))])
def test_a_name_may_have_either_slash_and_no_route_redirects(world, server, path):
    world.submit(server.url)
    assert world.api(world.owner).get(path).json()["name"] == NAME


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/nothing", 404),
        (V, 404),
        ("/servers/a%00/b/versions/%00", 404),
        ("/descriptors/%00", 404),
        ("/servers?limit=0", 400),
        ("/servers?cursor=x", 400),
        ("/events?cursor=99999999999999999999999", 400),
        ("/events?server=%00", 400),
        (f"{V}/approve", 405),
    ],
)
def test_errors_are_problems(world, path, status):
    reply = world.api(world.owner).get(path)
    assert (reply.status_code, reply["Content-Type"]) == (status, "application/problem+json")
    assert reply.json()["status"] == status


@pytest.mark.parametrize(
    "change",
    [
        {"digest": None},
        {"riskTier": "extreme"},
        {"vetting": []},
        {"vetting": {"origin": "Ours."}},
        {"waivers": [{"finding": "x"}]},
        {"waivers": [None]},
        {"tools": {"get_issue": "deny"}},
        {"tools": {"get_issue": {"acess": "deny"}}},
        {"tools": {"get_issue": {"labels": ["secret"]}}},
        {"tool": {"get_issue": {"access": "deny"}}},
    ],
)
def test_a_malformed_approval_is_a_400_that_names_the_field(world, server, change):
    terms = {"digest": world.read(server).observed_digest, "riskTier": "low", "vetting": VETTING}
    reply = world.api(world.reviewer).post(f"{V}/approve", terms | change)
    assert reply.status_code == 400
    assert all(field.startswith(next(iter(change))) for field in reply.json()["errors"])
    assert world.served() == []


def test_the_first_of_two_approvals_is_a_202(world, server):
    terms = {"digest": world.read(server).observed_digest, "riskTier": "high", "vetting": VETTING}
    first = world.api(world.reviewer).post(f"{V}/approve", terms)
    assert (first.status_code, first.json()["waitingApproval"]["reviewer"]) == (202, "rita")
    second = world.api(world.admin).post(f"{V}/approve", terms)
    assert (second.status_code, second.json()["approval"]["firstReviewer"]) == (200, "rita")


def test_the_kill_switch_reports_over_rest(world, server):
    world.approved(server)
    world.gateway("edge")
    report = world.api(world.owner).post(f"/servers/{NAME}/suspend", {"reason": "Compromised."}).json()
    assert report["suspended"] == [{"name": NAME, "version": "1.0.0"}]
    assert report["consumersBehind"] == [{"name": "edge", "pulledSerial": None, "pulledAt": None}]


def test_lists_are_paged_without_gaps(world, server):
    for index in range(5):
        world.submit(server.url, version=f"1.0.{index}")
    api, labels, query = world.api(world.owner), [], "?limit=2"
    while query:
        page = api.get(f"/servers{query}").json()
        labels += [version["version"] for version in page["servers"]]
        query = page["nextCursor"] and f"?limit=2&cursor={page['nextCursor']}"
    assert labels == [f"1.0.{index}" for index in reversed(range(5))]


def test_members_read_only_their_own_teams_events(world, server):
    world.submit(server.url)
    assert [event["action"] for event in world.api(world.owner).get("/events").json()["events"]] == [
        "submitted"
    ]
    assert world.api(world.outsider).get("/events").json()["events"] == []


def test_hostile_text_is_escaped_in_replies(world, server):
    server.tools.append(tool("x", "\x1b[2J\u202e\U000e0041"))
    version = world.read(server)
    api = world.api(world.reviewer)
    for path in (V, f"/descriptors/{version.observed_digest}"):
        assert api.get(path).content.decode().isprintable()


def test_a_gateway_reads_only_approved_descriptors(world, server):
    gateway, version = world.gateway(), world.read(server)
    path = f"/descriptors/{version.observed_digest}"
    assert gateway.get(path).status_code == 404
    world.approve(version)
    assert Descriptor.from_json(gateway.get(path).json()).digest == version.observed_digest
    suspension.suspend(world.owner, version, "Off.")
    assert gateway.get(path).status_code == 404


def test_the_catalog_has_an_etag_that_a_suspension_changes(world, server):
    gateway, version = world.gateway(), world.approved(server)
    unchanged = {"If-None-Match": gateway.get("/catalog")["ETag"]}
    world.check(version)
    assert gateway.get("/catalog", headers=unchanged).status_code == 304
    suspension.suspend(world.owner, version, "Off.")
    assert gateway.get("/catalog", headers=unchanged).json()["servers"] == []


def test_the_catalog_is_built_once_per_serial(world, server, django_assert_num_queries):
    world.approved(server)
    gateway = world.gateway()
    first = gateway.get("/catalog").content
    with django_assert_num_queries(1):
        assert gateway.get("/catalog").content == first


def test_health_needs_no_token_and_no_particular_host(db, client):
    assert client.get("/healthz", headers={"Host": "10.1.2.3:8000"}).status_code == 200


def test_the_openapi_file_gives_a_serial_64_bits(client):
    described = client.get("/api/v1/openapi.json").json()
    changes = described["components"]["schemas"]["Changes"]["properties"]
    parameters = described["paths"]["/api/v1/changes"]["get"]["parameters"]
    (since,) = [each["schema"] for each in parameters if each["name"] == "since"]
    assert [each["format"] for each in (changes["serial"], changes["since"], since)] == ["int64"] * 3

import json

import jsonschema
import pytest
import yaml

from registry.catalog.exports import FORMATS
from registry.lifecycle import policy, suspension
from registry.lifecycle.transition import transition
from registry.models import Change, Reading
from scanning.packages.spec import split_package
from tests.support.commands import cli as cli
from tests.support.exports import allowed, parse
from tests.support.mcp_server import tool
from tests.support.shared_data import SHARED_DATA, needs_shared_data
from tests.support.world import NAME, fresh

URL = "https://tracker.example.com/mcp"
TOOLS = ["get_issue", "add_comment"]
BY_ADDRESS = ["claude-code", "copilot", "vscode", "codex"]
BY_TOOL = ["codex-config", "gemini", "agentgateway", "envoy", "docker-tools", "litellm"]
SECRET_HEADER = [{"name": "Authorization", "value": "Bearer hunter2hunter2", "isSecret": True}]
HOSTILE = [
    "a'] || true || ['",
    'a"] || true || ["',
    "a\\",
    ".*|",
    "a\n[mcp_servers.evil]\nevil: {url: x}\n---",
    "a\u202e\u2028\x85\x1b[2J\U000e0041",
    "no",
    "1e3",
    "*a",
    "<<",
]


@pytest.fixture
def approve(world):
    """Approves an uploaded descriptor, so that nothing is connected to."""

    def approve(tools=TOOLS, url=URL, access=None, **fields):
        descriptor = {"tools": [tool(each) if isinstance(each, str) else each for each in tools]}
        version = world.submit(url, descriptor=descriptor, **fields)
        findings = Reading.objects.get(version=version).findings
        waivers = {each["id"]: "A test." for each in findings if each["level"] == "block"}
        terms = {name: {"access": value} for name, value in (access or {}).items()}
        return world.approve(version, waivers=waivers, tools=terms)

    return approve


@pytest.fixture
def approve_package(approve):
    def approve_package(name, **package):
        row = Change.objects.served().get(version=approve(name=name, url=f"{URL}/{name}"))
        entry = json.loads(bytes(row.entry))
        del entry["remote"]
        entry["package"] = {**split_package(package)[0], "digest": "sha256:" + "a" * 64}
        row.entry = json.dumps(entry).encode()
        row.save()

    return approve_package


@pytest.fixture
def export(world):
    gateway = world.gateway()

    def export(name, query=""):
        reply = gateway.get(f"/exports/{name}{query}")
        assert reply.status_code == 200
        reply.document = parse(name, reply.content)
        reply.left_out = reply.get("Pinledger-Left-Out", "")
        reply.allows = lambda offered=TOOLS: allowed(name, reply.document, offered)
        return reply

    return export


@pytest.mark.parametrize("name", FORMATS)
def test_with_the_last_server_suspended_nothing_is_allowed(world, approve, export, name):
    version = approve()
    assert export(name).allows() == [TOOLS]
    suspension.suspend(world.owner, version, "Off.")
    assert export(name).allows() == []


@pytest.mark.parametrize("name", FORMATS)
def test_with_the_last_tool_denied_nothing_is_allowed(world, approve, export, name):
    version = approve(["get_issue"])
    policy.set_tool_policy(world.owner, version.server, {"get_issue": {"access": "deny"}})
    assert export(name).allows() == []
    assert NAME in export(name).left_out


@pytest.mark.parametrize("padding", [0, 40])  # Envoy needs a regular expression for more than 32
@pytest.mark.parametrize("name", FORMATS)
def test_a_hostile_tool_name_stays_a_string(approve, export, name, padding):
    names = [*HOSTILE, *(f"tool_{number}" for number in range(padding))]
    approve(names)
    reply = export(name)
    unapproved = ["a", "evil", "xno", "nox"] if name in BY_TOOL else []
    assert reply.allows([*names, *unapproved]) == [names]
    assert reply.content.decode().replace("\n", "").isprintable()


@pytest.mark.parametrize("name", FORMATS)
def test_a_hostile_name_stays_inside_the_note_that_leaves_it_out(approve, export, name):
    approve(["get_issue", "$HOME", *HOSTILE], access=dict.fromkeys(["$HOME", *HOSTILE], "deny"))
    reply = export(name)
    assert reply.allows(["get_issue"]) == ([] if name in BY_ADDRESS else [["get_issue"]])
    assert reply.left_out.isascii() and reply.left_out.isprintable()
    assert b"$" not in reply.content


@pytest.mark.parametrize("restriction", ["deny", "sensitive", "profile"])
@pytest.mark.parametrize("name", [*BY_ADDRESS, *BY_TOOL])
def test_a_restricted_tool_is_left_out_or_takes_its_server_along(world, approve, export, name, restriction):
    approve(access=None if restriction == "profile" else {"add_comment": restriction})
    world.profile({NAME: ["get_issue"]})
    reply = export(name, "?profile=support" if restriction == "profile" else "")
    assert reply.allows() == ([] if name in BY_ADDRESS else [["get_issue"]])
    if name in BY_ADDRESS:
        assert "can't filter tools" in reply.left_out
    elif restriction != "profile":
        assert "'add_comment'" in reply.left_out


@pytest.mark.parametrize("name", BY_ADDRESS)
def test_a_second_entry_does_not_let_a_restricted_address_in(approve, export, name):
    approve(access={"add_comment": "deny"})
    approve(name="com.example/alias")
    assert export(name).allows() == []


@pytest.mark.parametrize("name", FORMATS)
def test_no_secret_is_exported(approve, export, name):
    approve(headers=SECRET_HEADER)
    approve(name="com.example/keyed", url=f"{URL}/2?api_key=hunter2hunter2")
    reply = export(name)
    assert b"hunter2" not in reply.content and b"{api_key}" not in reply.content
    can_fill_a_url = name in ("gemini", "agentgateway")
    assert len(reply.allows()) == 1 + can_fill_a_url
    assert ("placeholder" in reply.left_out) != can_fill_a_url


def test_a_secret_variable_never_passes_to_another_origin(approve, export):
    def variable():
        return export("codex-config").document["mcp_servers"]["tracker"]["env_http_headers"]["Authorization"]

    approve(headers=SECRET_HEADER)
    first = variable()
    approve(headers=SECRET_HEADER, version="2.0.0", url=f"{URL}/v2")
    assert variable() == first
    approve(headers=SECRET_HEADER, version="3.0.0", url="https://elsewhere.example.com/mcp")
    assert variable() != first


@pytest.mark.parametrize(
    ("name", "value"),
    [("gemini", "$HOME"), ("agentgateway", "$HOME"), ("docker", "$HOME"), ("litellm", "os.environ/HOME")],
)
def test_a_header_cannot_read_the_consumers_environment(approve, export, name, value):
    approve(headers=[{"name": "X-Region", "value": value}])
    assert export(name).allows() == []
    assert "would expand" in export(name).left_out


def test_a_tool_cannot_read_the_consumers_environment(approve, export):
    nested = {"type": "object", "properties": {"a": {"default": "os.environ/HOME"}}}
    approve(["${HOME}", "a(b", tool("top", "os.environ/HOME"), tool("deep", inputSchema=nested)])
    assert export("gemini").document["mcpServers"]["tracker"]["includeTools"] == ["top", "deep"]
    assert list(export("litellm").document["mcp_servers"]["tracker"]["pinned_tools"]) == ["${HOME}", "a(b"]
    assert b"$" not in export("agentgateway").content


def test_a_star_in_a_url_never_becomes_a_wildcard(world, approve, export):
    version = approve()
    with transition(world.admin) as step:
        version.endpoint["url"] = "https://tracker.example.com/*"
        step.republish(version)
    assert export("claude-code").allows() == []


def test_short_names_differ_and_never_change_hands(world, approve, export):
    first = approve()
    for name in ("org.other/Tracker", "org.other/tracker_2"):
        approve(name=name, url=f"{URL}/{name}")
    before = export("litellm").document["mcp_servers"]
    assert list(before) == ["tracker", "tracker_2", "tracker_2_2"]
    suspension.suspend(world.owner, first, "Off.")
    del before["tracker"]
    assert export("litellm").document["mcp_servers"] == before
    assert export("docker-tools").document["tracker"] == []


def test_of_two_versions_a_named_format_takes_the_later(approve, export):
    approve()
    approve(version="2.0.0", url=f"{URL}/v2")
    assert len(export("claude-code").allows()) == 2
    assert export("codex").document == {"mcp_servers": {"tracker": {"identity": {"url": f"{URL}/v2"}}}}
    assert f"# Left out {NAME} 1.0.0: a later version" in export("codex").content.decode()


def test_litellm_pins_the_approved_text_and_that_of_accepted_tools(world, server, export):
    server.tools[0]["description"] = "Fetch\u00a0one issue: caf\u00e9 \U0001f600"
    version = world.approved(server)
    report = {"descriptor": {"tools": [tool("admin", "For admins.")]}, "view": "raw"}
    world.gateway("other").post(f"/servers/{NAME}/versions/1.0.0/observations", report)
    (item,) = world.api(world.reviewer).get(f"/servers/{NAME}/versions/1.0.0").json()["reportedItems"]
    world.approve(world.check(fresh(version)), accept=[item["hash"]])
    assert export("litellm").document["mcp_servers"]["tracker"]["pinned_tools"] == {
        each["name"]: {"description": each["description"], "input_schema": each["inputSchema"]}
        for each in (*server.tools, *report["descriptor"]["tools"])
    }


def test_packages_are_exact_commands_and_images_go_by_digest(approve_package, export):
    variables = [{"name": "API_TOKEN", "value": "hunter2hunter2", "isSecret": True}]
    approve_package("com.example/notes", registryType="npm", identifier="notes", version="1.4.2")
    approve_package(
        "com.example/web", registryType="oci", identifier="mcp/web", environmentVariables=variables
    )
    image = "mcp/web@sha256:" + "a" * 64
    assert export("copilot").document["allowedMcpServers"] == [
        {"serverCommand": ["npx", "-y", "notes@1.4.2"]},
        {"serverCommand": ["docker", "run", "-i", "--rm", "-e", "API_TOKEN", image]},
    ]
    assert export("codex").document["mcp_servers"]["notes"]["identity"]["command"]["args"] == [
        {"match": "exact", "value": word} for word in ("-y", "notes@1.4.2")
    ]
    (container,) = export("docker").document["registry"].values()
    assert (container["image"], container["secrets"][0]["env"]) == (image, "API_TOKEN")
    assert not any(b"hunter2" in export(name).content for name in FORMATS)


@needs_shared_data
@pytest.mark.parametrize("is_empty", [False, True])
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("claude-code", "claude-code-settings.schema.json"),
        ("copilot", "claude-code-settings.schema.json"),
        ("codex-config", "codex.config.schema.json"),
        ("gemini", "gemini-cli.settings.schema.json"),
        ("agentgateway", "agentgateway.config.schema.json"),
        ("envoy", "envoy-ai-gateway.mcproutes.crd.yaml"),
    ],
)
def test_an_export_fits_its_published_schema(approve, approve_package, export, name, file, is_empty):
    if not is_empty:
        approve(headers=SECRET_HEADER)
        approve([f"tool_{number}" for number in range(40)], name="com.example/many", url=f"{URL}/many")
        approve_package("com.example/notes", registryType="pypi", identifier="notes", version="1.0")
    document, text = export(name).document, (SHARED_DATA / "exports" / file).read_text()
    if name == "envoy":
        versions = {each["name"]: each for each in yaml.safe_load(text)["spec"]["versions"]}
        jsonschema.validate(document[0], versions["v1beta1"]["schema"]["openAPIV3Schema"])
    else:
        jsonschema.validate(document, json.loads(text))


def test_a_bound_token_exports_only_its_profile(world, approve):
    approve()
    gateway = world.gateway(profile=world.profile({}))
    assert gateway.get("/exports/copilot").json() == {"allowedMcpServers": []}
    assert gateway.get("/exports/docker-tools").content.endswith(b"{}\n")
    assert gateway.get("/exports/nothing").status_code == 404
    assert [each["name"] for each in gateway.get("/exports").json()["formats"]] == list(FORMATS)


def test_an_export_is_built_once_and_outlasts_a_renewal(world, approve, django_assert_num_queries):
    approve()
    gateway = world.gateway()
    unchanged = {"If-None-Match": gateway.get("/exports/litellm")["ETag"]}
    with django_assert_num_queries(1):
        gateway.get("/exports/litellm")
    with transition(world.admin) as step:
        step.take_serial()
    assert gateway.get("/exports/litellm", headers=unchanged).status_code == 304


def test_many_omissions_fit_a_header_and_are_all_listed(world, approve, export):
    names = [f"tool_{number}_{'x' * 70}" for number in range(100)]
    approve(["get_issue", *names], access=dict.fromkeys(names, "deny"))
    reply = export("gemini")
    assert reply["Pinledger-Left-Out-Count"] == "100" and len(reply.left_out) <= 2_000
    assert len(world.gateway("other").get("/exports/gemini/left-out").json()["leftOut"]) == 100


def test_the_command_prints_the_same_file_and_its_omissions(cli, approve, export):
    approve(access={"add_comment": "sensitive"})
    result = cli("export", "gemini")
    assert result.stdout == export("gemini").content.decode()
    assert "'add_comment': it is sensitive" in result.stderr
    assert "litellm" in cli("export").stdout
    assert "Choose one of" in cli("export", "cursor", exit_code=2).stderr
    assert "No profile" in cli("export", "gemini", "--profile", "none", exit_code=2).stderr

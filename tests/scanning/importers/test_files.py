import json
from pathlib import Path

import pytest

from scanning.importers import BadFileError, merge, read_file
from scanning.importers.documents import obstacle, server_json
from scanning.limits import MAX_UPLOAD_BYTES
from scanning.packages.spec import split_package
from tests.support.shared_data import SHARED_DATA, needs_shared_data

FILES = Path(__file__).parents[2] / "data" / "imports"
EXPECTED = json.loads((FILES / "expected.json").read_text())


def read(text, name="file"):
    return read_file(text if isinstance(text, bytes) else text.encode(), name)


def summaries(text, name="file"):
    return [entry.summary() for entry in read(text, name).entries]


@pytest.mark.parametrize("name", [name for name, case in EXPECTED.items() if "error" not in case])
@pytest.mark.parametrize("keeps_extension", [True, False])
def test_a_file_gives_its_servers_and_none_of_its_secrets(name, keeps_extension):
    found, case = merge([read((FILES / name).read_bytes(), name if keeps_extension else "-")]), EXPECTED[name]
    assert [entry.summary() for entry in found.entries] == case["servers"]
    assert [each.name for each in found.skipped] == case.get("skipped", [])
    everything = repr([found, [server_json(entry) for entry in found.entries if not obstacle(entry)]])
    assert [secret for secret in case["secrets"] if secret in everything] == []


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", (FILES / "25-broken-missing-comma.json").read_bytes(), "line 6 "),
        ("a.toml", "[mcp_servers.a]\r\nurl = FAKE-SECRET\r\n", "line 2 "),
        ("a.toml", "[mcp_servers.FAKE-SECRET]\n[mcp_servers.FAKE-SECRET]\n", "line 2 "),
        ("a.csv", 'name,url\na,https://a.example\nb,"FAKE-SECRET\nc,https://c.example\n', "line 3 "),
        ("a.csv", "who,what\nFAKE-SECRET,1\n", "header row"),
        ("a.json", "[" * 5_000, "deeper"),
        ("a.toml", "".join(f"[{number}{'.a' * 50}]\n" for number in range(5_000)), "in parts"),
        ("a.toml", "\n" + "a." * 1_000 + "a = 1", "line 2 has a key that is deeper"),
        ("a.toml", "[" + """ "a\\"" . '' .""" * 500 + "a]", "line 1 has a key that is deeper"),
        ("a.json", '{"a":\n{"command": "C:\\tools\\new"}}', "line 2 has a single backslash"),
        ("a.json", '{"a": {"args": ["x\\My Files"]}}', "line 1 has a single backslash"),
        ("a.toml", f"[mcp_servers.a]\ncommand = 0x{'f' * 5_000}", "too long"),
        ("a.json", " \n", "empty"),
        ("a.xlsx", b"PK\3\4\0\0\x81\x8d", "not text"),
        ("a.json", b" " * (MAX_UPLOAD_BYTES + 1), "16 MiB"),
        ("a.csv", "url\n" + "x\n" * 10_001, "10,000"),
    ],
    ids=range(16),
)
def test_a_broken_file_is_refused_without_its_content(name, text, cause):
    with pytest.raises(BadFileError, match=cause) as refusal:
        read(text, name)
    assert "FAKE-SECRET" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_an_inventory_reads_the_same_however_it_was_saved(encoding, delimiter):
    rows = [
        ["MCP servers, Q3", ""],
        [],
        [" Server ", "Endpoint URL"],
        ["Zähler", "https://a.example/mcp"],
        ["", ""],
    ]
    text = "\r\n".join(delimiter.join(f'"{cell}"' for cell in row) for row in rows)
    assert summaries(text.encode(encoding), "a.csv") == [
        {"name": "Zähler", "url": "https://a.example/mcp", "transport": "streamable-http"}
    ]


@pytest.mark.parametrize("name", ["é", "検索", "Поиск", "🔥🔥", "a\u200bb", "Größe ½ ©®"])
def test_utf8_is_never_taken_for_another_encoding(name):
    assert summaries(f"name,url\n{name},https://a.example")[0]["name"] == name


def test_a_config_copied_with_its_markdown_fence_is_read():
    assert summaries('```json\n{"a": {"url": "https://a.example"}}\n```\n', "a.json")[0]["name"] == "a"


def test_the_name_column_is_preferred_and_rows_of_notes_are_passed_over():
    found = read("Service,Name,URL,Notes\nBilling,ledger,https://a.example,\n,,,checked\n")
    assert ([entry.name for entry in found.entries], found.skipped) == (["ledger"], [])


@pytest.mark.parametrize(
    ("text", "endpoint"),
    [
        ("URL / Package,Type\nb==1.0,PyPI", "pypi b 1.0"),
        ("URL / Package,Type\ndocker/b:1,Docker", "oci docker/b 1"),
        ("URL / Package,Type\nnpx -y b,npm", "npm b"),
        ("url,package,registry\nhttps://github.com/a/b,b,npm", "npm b"),
        ('Command,Args\nnpx,"[""-y"",""b""]"', "npm b"),
        ("Name,Link\na,https://a.example", "https://a.example"),
        ("Name,Location\na,https://a.example", "https://a.example"),
        ("Link,Command\nhttps://wiki.example,npx b", "npm b"),
    ],
)
def test_an_inventory_says_where_a_server_is_in_many_ways(text, endpoint):
    assert [entry.endpoint_text() for entry in read(text, "a.csv").entries] == [endpoint]


def test_a_key_in_an_entrys_name_is_masked():
    spec = {"url": "https://a.example"}
    found = read(
        json.dumps({"ghp_" + "16C7e42F" * 4: spec, "tok FAKE-SECRET-123": spec, "GitHubMCPv2": spec})
    )
    assert [entry.name for entry in found.entries] == ["[secret]", "tok [secret]", "GitHubMCPv2"]


def test_a_typed_password_is_left_out_of_a_server_json_whether_imported_or_submitted():
    package = {
        "registryType": "npm",
        "identifier": "b",
        "environmentVariables": [{"name": "DB_PW", "value": "Winter2024!"}],
        "packageArguments": [{"name": "-p", "value": "Winter2025!"}, {"name": "-t", "value": "http"}],
    }
    imported = read(json.dumps({"name": "a/b", "packages": [package]})).entries[0].package
    for kept in map(repr, (imported, split_package(package)[0])):
        assert "Winter" not in kept
        assert "http" in kept


def test_an_entry_that_a_repeated_key_hides_is_reported():
    found = read('{"mcpServers": {\n"a": {"url": "https://a.example"},\n"a": {"url": "https://b.example"}}}')
    assert [entry.endpoint_text() for entry in found.entries] == ["https://b.example"]
    assert [(each.name, each.reason[:6]) for each in found.skipped] == [("a", "Line 2")]


def test_zeds_profiles_are_not_servers():
    assert read('{"agent": {"profiles": {"w": {"context_servers": {"a": {"tools": {}}}}}}}').skipped == []


def test_a_row_with_a_stray_separator_is_skipped_rather_than_misread():
    found = read("name,url\nDocs, internal,https://a.example/mcp\n")
    assert (found.entries, found.skipped[0].reason[:6]) == ([], "Line 2")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda servers: {"settings": {"mcp": {"servers": servers}}},
        lambda servers: {"mcp.servers": servers},
        lambda servers: {"customizations": {"vscode": {"mcp": {"servers": servers}}}},
        lambda servers: {"$schema": "x", **servers},
        lambda servers: {"mcpServers": [{"name": name, **spec} for name, spec in servers.items()]},
    ],
)
def test_entries_are_found_wherever_a_client_keeps_them(wrap):
    assert [each["name"] for each in summaries(json.dumps(wrap({"a": {"url": "https://a.example"}})))] == [
        "a"
    ]


def test_duplicates_merge_by_endpoint_whatever_each_person_filled_in():
    def config(name, user, key):
        files = {"command": "npx", "args": ["files-mcp@1.0.0", f"/home/{user}"]}
        return read(json.dumps({name: {"url": f"https://A.example:443/mcp?token={key}"}, "files": files}))

    found = merge([config("a", "pat", "k1"), config("A", "kim", "${env:MY_KEY}"), config("b", "lee", "k3")])
    assert [entry.name for entry in found.entries] == ["a", "files"]
    assert [(each.name, each.reason[:13]) for each in found.skipped] == [("b", "Merged with a")]


@pytest.mark.parametrize(
    "junk", [None, 1, True, "x", [], [1, None, {}], {}, {"a": {"b": []}}, "{x}", "\0"], ids=repr
)
def test_any_value_in_any_place_gives_a_result(junk):
    def damaged(value):
        yield junk
        if isinstance(value, dict):
            yield from ({**value, key: new} for key, child in value.items() for new in damaged(child))
        elif isinstance(value, list):
            yield from (
                [*value[:at], new, *value[at + 1 :]]
                for at, child in enumerate(value)
                for new in damaged(child)
            )

    for path in [*FILES.glob("0[346]*"), *FILES.glob("19*"), *FILES.glob("2[0-2]*")]:
        for document in damaged(json.loads(path.read_text())):
            for entry in merge([read(json.dumps(document), "a.json")]).entries:
                assert obstacle(entry) or server_json(entry)["name"]
                assert entry.endpoint_text()


@needs_shared_data
def test_every_server_in_the_first_public_registry_is_accounted_for():
    data = (SHARED_DATA / "registry-api/examples/seed_2025_05_16.legacy.json").read_bytes()
    servers, found = json.loads(data), read(data)
    assert {entry.name for entry in found.entries} == {server["name"] for server in servers} - {""}
    assert len(found.skipped) == sum(not server["name"] for server in servers)

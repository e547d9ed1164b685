import json
import zipfile

import pytest

from scanning.packages.advisories import Advisory, AdvisoryError, dumps, matching, query_api, read_dump
from scanning.packages.records import Dependency
from tests.support.osv_server import OsvServer, osv_record
from tests.support.shared_data import SHARED_DATA, needs_shared_data

ANY_VERSION = osv_record("GHSA-1", "tool", "introduced 0")


def lock(*pairs):
    return [Dependency(*pair.split(), "") for pair in pairs]


@needs_shared_data
def test_real_records_match_their_versions_from_a_dump_and_from_the_api():
    records = [json.loads(row[3]) for row in read_dump(SHARED_DATA / "osv")]
    inspector = "@modelcontextprotocol/inspector"
    bad = lock("postmark-mcp 1.0.16", f"{inspector} 0.14.0", "mcp-remote 0.1.15")
    good = lock("postmark-mcp 1.0.15", f"{inspector} 0.14.1", "mcp-remote 0.1.16", "mcp-remote 0.0.4")
    found = matching(records, "npm", good + bad)
    assert [(a.id, a.version, a.severity, a.is_malware, a.fixed_in) for a in found] == [
        ("MAL-2025-47604", "1.0.16", "critical", True, None),
        ("GHSA-7f8r-222p-6f5g", "0.14.0", "critical", False, "0.14.1"),
        ("x_TEST-CVE-2025-6514", "0.1.15", "critical", False, None),
    ]
    assert [Advisory.from_json(json.loads(json.dumps(a.to_json()))) for a in found] == found
    with OsvServer(records) as server:
        assert query_api(server.url, "npm", good + bad) == found


@pytest.mark.parametrize(
    ("ecosystem", "events", "inside", "outside"),
    [
        ("npm", "introduced 0,fixed 1.10.0", "0.0.0-a 1.9.0 1.10.0-rc.1", "1.10.0 1.10.0+b 2.0.0"),
        ("npm", "introduced 1.0.0-beta.2", "1.0.0-beta.10 9.0.0", "1.0.0-beta.1"),
        ("npm", "last_affected 2.0.0,introduced 2.0.0", "2.0.0", "1.0.0 2.0.1"),
        ("npm", "introduced 3.0,fixed 3.1,introduced 1.0,fixed 1.1", "1.0.5 3.0.0", "2.0.0 3.1.0"),
        ("npm", "introduced 0,limit 2.0.0", "1.0.0", "2.0.0"),
        ("PyPI", "introduced 1.0a1,fixed 1.0", "1.0rc1 1.0b2", "1.0.dev1 1.0.0 1.0.post1"),
        ("PyPI", "introduced 0,last_affected 2.1", "0.dev1 2.1.0 2.1+cpu", "2.1.post1 1!0.1"),
    ],
)
def test_ranges_follow_the_ecosystems_order(ecosystem, events, inside, outside):
    record = osv_record("X-1", "tool", *events.split(","), ecosystem=ecosystem)
    found = matching([record], ecosystem, lock(*(f"tool {v}" for v in f"{inside} {outside}".split())))
    assert {advisory.version for advisory in found} == set(inside.split())
    assert {advisory.summary for advisory in found} == {"X-1"}


def test_names_and_listed_versions_are_normalised_on_pypi_alone():
    records = [osv_record(e, "My_Tool", ecosystem=e, versions=["old", "1.0"]) for e in ("npm", "PyPI")]
    dependencies = lock("my.tool 1.0.0", "my_tool 1.0.1")
    assert [(a.id, a.package) for a in matching(records, "PyPI", dependencies)] == [("PyPI", "my.tool")]
    assert matching(records, "npm", lock("my_tool 1.0.0")) == []


def test_a_withdrawn_record_doesnt_match():
    assert matching([ANY_VERSION | {"withdrawn": "2025-01-01T00:00:00Z"}], "npm", lock("tool 1.0.0")) == []


def test_an_unreadable_range_is_shown_but_suspends_nothing():
    [found] = matching([osv_record("MAL-1", "tool", "introduced spring")], "npm", lock("tool 1.0.0"))
    assert found.summary.startswith("May apply")
    assert not found.is_malware


@pytest.mark.parametrize(
    ("fields", "severity", "is_malware"),
    [
        ({}, "unknown", False),
        ({"database_specific": {"severity": "MODERATE"}}, "medium", False),
        ({"severity": [{"score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N"}]}, "high", False),
        ({"severity": [{"score": "CVSS:4.0/nonsense"}]}, "unknown", False),
        ({"aliases": ["MAL-2025-1"]}, "critical", True),
        ({"database_specific": {"cwe_ids": ["CWE-506"]}}, "critical", True),
    ],
)
def test_severity_and_malware(fields, severity, is_malware):
    [found] = matching([ANY_VERSION | fields], "npm", lock("tool 1.0.0"))
    assert (found.severity, found.is_malware) == (severity, is_malware)


def test_the_api_is_read_through_every_batch_and_page():
    records = [osv_record(f"X-{n}", "tool", "introduced 0") for n in range(5)]
    dependencies = lock("tool 1.0.0", *(f"other-{n} 1.0.0" for n in range(1000)), "tool 2.0.0")
    with OsvServer(records, page_size=2) as server:
        found = query_api(server.url + "/", "npm", dependencies)
    assert [(a.version, a.id) for a in found] == [(v, r["id"]) for v in ("1.0.0", "2.0.0") for r in records]
    assert server.requests.count("/v1/vulns/X-0") == 1


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        ("querybatch", (503, {"results": [{}]}, {})),
        ("querybatch", b"<html>"),
        ("querybatch", {}),
        ("querybatch", {"results": [None]}),
        ("querybatch", {"results": [{"vulns": [{}]}]}),
        ("querybatch", {"results": [{"next_page_token": "again"}]}),
        ("vulns/GHSA-1", (404, b"", {})),
        ("vulns/GHSA-1", {"id": "GHSA-1", "affected": "all"}),
    ],
)
def test_a_broken_feed_is_never_clean(path, reply):
    with OsvServer([ANY_VERSION]) as server, pytest.raises(AdvisoryError, match="advisory feed"):
        server.routes[f"/v1/{path}"] = reply
        query_api(server.url, "npm", lock("tool 1.0.0"))


def test_a_record_is_fetched_again_only_when_it_was_modified():
    record = ANY_VERSION | {"modified": "2026-01-01T00:00:00Z"}
    with OsvServer([record]) as server:
        for _ in range(2):
            query_api(server.url, "npm", lock("tool 1.0.0"))
        record.update(modified="2026-02-01T00:00:00Z", aliases=["MAL-2026-1"])
        [found] = query_api(server.url, "npm", lock("tool 1.0.0"))
    assert (found.is_malware, server.requests.count("/v1/vulns/GHSA-1")) == (True, 2)


def test_a_zip_gives_one_row_for_each_package(tmp_path):
    record = osv_record("X-1", "My_Tool", "introduced 0", ecosystem="PyPI")
    record["affected"] *= 2
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("X-1.json", json.dumps(record).encode("utf-16"))
        archive.writestr("GO-1.json", json.dumps(osv_record("GO-1", "tool", ecosystem="Go")))
        archive.writestr("__MACOSX/._X-1.json", b"\0")
    for path in (tmp_path, tmp_path / "all.zip"):
        assert [(*row[:3], json.loads(row[3])) for row in read_dump(path)] == [
            ("PyPI", "my-tool", "X-1", record)
        ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "can't be read"),
        (b"PK\3\4cut", "damaged"),
        (b"{", "not valid JSON"),
        (b'{"name": "tool"}', "not an OSV record"),
        (b"[]", "holds no advisory"),
    ],
)
def test_a_bad_dump_is_named(tmp_path, data, message):
    if data:
        (tmp_path / "dump").write_bytes(data)
    with pytest.raises(AdvisoryError, match=f"^dump.*{message}"):
        list(read_dump(tmp_path / "dump"))


def test_an_oversized_member_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("big.json", b" " * (dumps.MAX_RECORD_BYTES + 1))
    with pytest.raises(AdvisoryError, match=r"big\.json.*limit"):
        list(read_dump(tmp_path / "all.zip"))

import base64
import json
import subprocess
import sys
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from securesystemslib.signer import CryptoSigner
from tuf.api.metadata import Metadata, Root, Snapshot, TargetFile, Targets, Timestamp

from scanning.packages.configuration import Configuration
from scanning.packages.indexes import Indexes
from scanning.packages.provenance import Provenance, TrustRoot, fetch_and_verify, verify_upload
from scanning.packages.provenance import trust as trust_module
from scanning.packages.records import Pin
from tests.support.osv_server import LoopbackServer
from tests.support.shared_data import SHARED_DATA, needs_shared_data

DATA = SHARED_DATA / "sigstore"
PACKAGES = {  # by the artifact's file name
    "playwright-cli-0.1.1.tgz": ("npm", "@playwright/cli", "0.1.1"),
    "sigstore-2.3.1.tgz": ("npm", "sigstore", "2.3.1"),
    "pypi_attestations-0.0.19.tar.gz": ("pypi", "pypi-attestations", "0.0.19"),
    "bundle_v3_github.whl": ("pypi", "rfc8785", "0.1.2"),
    "a.txt": ("pypi", "a", "1"),
}
NPM, LEGACY, PYPI, WHEEL, TEXT = PACKAGES
NPM_PATH = "/-/npm/v1/attestations/@playwright%2fcli@0.1.1"
PYPI_PAGE = "/simple/pypi-attestations/"


def make_pin(name, digest):
    package = dict(zip(("registryType", "identifier", "version"), PACKAGES[name], strict=True))
    return Pin(package, "latest", digest, name, b"", ())


def real(name):
    [case] = [c for c in json.loads((DATA / "expected.json").read_text()) if c["artifact"].endswith(name)]
    algorithm = "sha512" if case["kind"] == "npm" else "sha256"
    return (DATA / case["bundle"]).read_bytes(), make_pin(name, f"{algorithm}:{case[algorithm]}"), case


@pytest.fixture
def trust(tmp_path):
    return TrustRoot(tmp_path / "trust", offline=True)


@pytest.fixture
def server():
    with LoopbackServer() as server:
        yield server


@pytest.fixture
def indexes(server):
    indexes = Indexes(
        Configuration({"": f"{server.url}/"}, [f"{server.url}/private/", f"{server.url}/simple/"])
    )
    yield indexes
    indexes.close()


@needs_shared_data
@pytest.mark.parametrize("name", [NPM, PYPI, WHEEL, TEXT])
def test_a_real_bundle_names_its_signer_without_the_ref(name, trust):
    data, pin, case = real(name)
    result = verify_upload(data, pin, trust)
    repository, _, workflow = case["identity"].partition("@")[0].partition("/.github/")
    assert result.state == "verified"
    assert result.signer == {
        "issuer": case["issuer"],
        "repository": repository,
        "workflow": f".github/{workflow}",
    }
    assert len(bytes.fromhex(result.commit)) == 20
    assert Provenance.from_json(json.loads(json.dumps(result.to_json()))) == result
    assert verify_upload(data.decode().encode("utf-16"), pin, trust) == result


@needs_shared_data
@pytest.mark.parametrize("name", PACKAGES)
def test_another_digest_is_invalid(name, trust):
    data, pin, _ = real(name)
    result = verify_upload(data, replace(pin, artifact_digest=pin.artifact_digest[:-4] + "0000"), trust)
    assert (result.state, result.signer) == ("invalid", None)


@needs_shared_data
@pytest.mark.parametrize("name", [NPM, LEGACY, PYPI])
@pytest.mark.parametrize("key", ["identifier", "version"])
def test_another_name_is_invalid(name, key, trust):
    data, pin, _ = real(name)
    other = replace(pin, package=pin.package | {key: "9"}, artifact_name="other-0.0.19.tar.gz")
    result = verify_upload(data, other, trust)
    assert (result.state, "another package" in result.detail) == ("invalid", True)


def altered(value, keys, change):
    """A copy with `change` applied to the base64 under each of `keys`."""
    if isinstance(value, list):
        return [altered(item, keys, change) for item in value]
    if isinstance(value, dict):
        return {
            k: base64.b64encode(change(base64.b64decode(v))).decode()
            if k in keys
            else altered(v, keys, change)
            for k, v in value.items()
        }
    return value


@needs_shared_data
@pytest.mark.parametrize("name", [NPM, PYPI, WHEEL, TEXT])
@pytest.mark.parametrize("keys", [("sig", "signature"), ("canonicalizedBody",), ("signedEntryTimestamp",)])
def test_altered_bytes_are_invalid(name, keys, trust):
    data, pin, _ = real(name)
    document = altered(json.loads(data), keys, lambda raw: raw[:-1] + bytes([raw[-1] ^ 1]))
    assert verify_upload(json.dumps(document).encode(), pin, trust).state == "invalid"


@needs_shared_data
@pytest.mark.parametrize("name", [NPM, PYPI])
def test_a_statement_rewritten_for_other_bytes_is_invalid(name, trust):
    data, pin, _ = real(name)
    algorithm, digest = pin.artifact_digest.split(":")
    document = altered(
        json.loads(data),
        ("payload", "statement"),
        lambda raw: raw.replace(digest.encode(), digest[::-1].encode()),
    )
    other = replace(pin, artifact_digest=f"{algorithm}:{digest[::-1]}")
    result = verify_upload(json.dumps(document).encode(), other, trust)
    assert (result.state, "doesn't verify" in result.detail) == ("invalid", True)


@needs_shared_data
def test_a_good_signature_hides_no_bad_one(trust):
    data, pin, _ = real(NPM)
    good = json.loads(data)["attestations"]
    assert verify_upload(json.dumps(good[-1]["bundle"]).encode(), pin, trust).state == "verified"
    both = {"attestations": good + altered(good, ("sig",), lambda raw: raw[::-1])}
    assert verify_upload(json.dumps(both).encode(), pin, trust).state == "invalid"


@needs_shared_data
def test_a_message_signature_needs_the_sha256(trust):
    data, pin, case = real(TEXT)
    pin = replace(pin, artifact_digest=f"sha512:{case['sha512']}")
    assert verify_upload(data, pin, trust).state == "unsupported"
    assert verify_upload(data, pin, trust, artifact_sha256=case["sha256"]).state == "verified"


@pytest.mark.parametrize("data", [b"", b"\xff", b"[]", b'{"attestations": [1]}', b" " * 5_000_000], ids=len)
def test_a_file_that_is_no_provenance_is_unsupported(data, trust):
    assert verify_upload(data, make_pin(NPM, "sha512:00"), trust).state == "unsupported"


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "path", "state"),
    [
        (NPM, NPM_PATH, "verified"),
        (LEGACY, "/-/npm/v1/attestations/sigstore@2.3.1", "unsupported"),
        (PYPI, f"/integrity/pypi-attestations/0.0.19/{PYPI}/provenance", "verified"),
    ],
)
def test_provenance_is_fetched_from_the_index(name, path, state, server, indexes, trust):
    server.routes[path], pin, _ = real(name)
    server.routes[PYPI_PAGE] = {"files": [{"filename": PYPI}]}
    assert fetch_and_verify(pin, indexes, trust).state == state


@needs_shared_data
@pytest.mark.parametrize(
    "page",
    [
        {"files": [{"filename": PYPI, "provenance": "/p"}]},
        f'<a href="/f/{PYPI}#x" data-provenance="/p">'.encode(),
    ],
    ids=["json", "html"],
)
def test_the_simple_pages_link_is_followed(page, server, indexes, trust):
    data, pin, _ = real(PYPI)
    server.routes[PYPI_PAGE] = page
    assert fetch_and_verify(pin, indexes, trust).state == "unavailable"
    server.routes["/p"] = data
    assert fetch_and_verify(pin, indexes, trust).state == "verified"


@pytest.mark.parametrize("name", [NPM, PYPI])
@pytest.mark.parametrize(("status", "state"), [(404, "unsigned"), (503, "unavailable"), (200, "unavailable")])
def test_an_outage_is_not_unsigned(name, status, state, server, indexes, trust):
    server.outage = status, b"<html>", {}
    assert fetch_and_verify(make_pin(name, "sha256:00"), indexes, trust).state == state


def test_listed_provenance_that_npm_withholds_is_unavailable(server, indexes, trust):
    server.routes["/@playwright%2fcli/0.1.1"] = {"dist": {"attestations": {"provenance": {}}}}
    assert fetch_and_verify(make_pin(NPM, "sha512:00"), indexes, trust).state == "unavailable"


@needs_shared_data
@pytest.mark.parametrize("offline", [True, False])
def test_the_embedded_root_serves_and_home_stays_empty(offline, server, tmp_path, monkeypatch):
    for variable in ("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    trust = TrustRoot(tmp_path / "trust", offline, None, server.url)
    assert verify_upload(*real(PYPI)[:2], trust).state == "verified"
    assert bool(server.requests) != offline
    assert not (tmp_path / "home").exists()


@needs_shared_data
def test_a_hanging_refresh_holds_no_check(server, tmp_path):
    released = threading.Event()
    server.answer = lambda *request: (released.wait(), (404, b"", {}))[1]
    try:
        assert verify_upload(*real(NPM)[:2], TrustRoot(tmp_path, False, None, server.url)).state == "verified"
    finally:
        released.set()


def root_without_current_authority():
    root = json.loads(trust_module._embedded("trusted_root.json").read_text())
    return json.dumps(root | {"certificateAuthorities": root["certificateAuthorities"][:1]}).encode()


@needs_shared_data
def test_an_admins_root_replaces_the_public_one(server, tmp_path):
    trust = TrustRoot(tmp_path, False, tmp_path / "root.json", server.url)
    assert verify_upload(*real(NPM)[:2], trust).state == "unavailable"
    (tmp_path / "root.json").write_bytes(root_without_current_authority())
    assert verify_upload(*real(NPM)[:2], trust).state == "invalid"
    assert server.requests == []


@needs_shared_data
def test_a_refreshed_root_is_used(server, tmp_path, monkeypatch):
    content, signer = root_without_current_authority(), CryptoSigner.generate_ecdsa()
    expires = datetime.now(UTC) + timedelta(days=1)
    root, targets = Root(expires=expires, consistent_snapshot=False), Targets(expires=expires)
    targets.targets["trusted_root.json"] = TargetFile.from_data("trusted_root.json", content)
    for role in (targets, Snapshot(expires=expires), Timestamp(expires=expires), root):
        root.add_key(signer.public_key, role.type)
        metadata = Metadata(role)
        metadata.sign(signer)
        server.routes[f"/{role.type}.json"] = metadata.to_bytes()
    server.routes["/targets/trusted_root.json"] = content
    (tmp_path / "root.json").write_bytes(server.routes["/root.json"])
    embedded = trust_module._embedded
    monkeypatch.setattr(
        trust_module, "_embedded", lambda n: tmp_path / n if n == "root.json" else embedded(n)
    )
    monkeypatch.setattr(trust_module, "_WAIT_SECONDS", 60)
    assert (
        verify_upload(*real(NPM)[:2], TrustRoot(tmp_path / "trust", False, None, server.url)).state
        == "invalid"
    )


def test_importing_loads_no_sigstore():
    code = "import sys, scanning.packages.provenance; print('sigstore' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"

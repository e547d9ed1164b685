import base64
import ssl

import pytest
import trustme

from scanning.outbound import OutboundPolicy
from scanning.packages.indexes import Indexes
from scanning.packages.pinning import install, resolve
from scanning.packages.records import IndexUnavailableError, PackageError
from tests.support.package_index import KINDS, PackageIndex

BASIC = "Basic " + base64.b64encode(b"ann:hunter22").decode()


def discover(home, files, **variables):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(text.encode())
    return Indexes.discover({"HOME": str(home), **variables})


def test_npmrc_gives_scopes_and_a_token_for_its_own_path_alone(index, tmp_path):
    npmrc = (
        f"\ufeff; mirror\r\nregistry = {index.url}/npm\r\n@corp:registry={index.url}/corp/\r\n"
        f"{index.url.removeprefix('http:')}/corp/:_authToken=${{TOKEN}}\r\n"
    )
    indexes = discover(tmp_path, {".npmrc": npmrc}, TOKEN="hunter22")
    for name in ("@corp/a", "@other/a"):
        assert indexes.get(indexes.npm_url(name) + "a", 100) is None
    assert index.requests == [("/corp/a", "Bearer hunter22"), ("/npm/a", None)]


@pytest.mark.parametrize(
    "files",
    [
        {".config/pip/pip.conf": "[global]\nindex_url = http://ann:hunter22@HOST/simple"},
        {
            ".config/uv/uv.toml": '[[index]]\nurl = "http://HOST/simple"\ndefault = true',
            ".netrc": "machine 127.0.0.1 login ann password hunter22",
        },
    ],
)
def test_the_python_index_comes_from_pip_or_uv(index, tmp_path, files):
    host = index.url.removeprefix("http://")
    indexes = discover(tmp_path, {name: text.replace("HOST", host) for name, text in files.items()})
    assert indexes.pypi_url == f"{index.url}/simple/"
    indexes.get(indexes.pypi_url, 100)
    assert index.requests == [("/simple/", BASIC)]


def test_broken_settings_are_named_and_not_quoted(tmp_path):
    with pytest.raises(PackageError, match="settings can't be read") as refusal:
        discover(tmp_path, {".config/pip/pip.conf": "password = hunter22"})
    assert "hunter22" not in str(refusal.value)


@pytest.mark.parametrize("kind", KINDS)
def test_a_private_index_works_and_stays_out_of_the_lock(kind, cache):
    with PackageIndex() as index:
        index.authorization = BASIC
        login = {name: text.replace("//", "//ann:hunter22@") for name, text in index.environment.items()}
        indexes = Indexes.discover(login)
        pin = resolve(index.publish(kind, "mailer", "1.0.0"), indexes, cache)
        assert install(pin, indexes, cache).is_dir()
    assert not any(text in pin.lock for text in (b"http", b"hunter22", b".invalid", b"127.0.0.1"))


def test_another_origin_obeys_the_policy_and_gets_no_credential(index):
    with PackageIndex() as other:
        other.routes["/file"] = b"content"
        index.routes["/moved"] = (302, {"Location": f"{other.url}/file"}, b"")
        login = {"UV_DEFAULT_INDEX": index.url.replace("//", "//ann:hunter22@")}
        with pytest.raises(IndexUnavailableError, match="PINLEDGER_ALLOWED_NETWORKS"):
            Indexes.discover(login).get(f"{index.url}/moved", 100)
        assert other.requests == []
        allowed = Indexes.discover(login, OutboundPolicy.parse("127.0.0.1"))
        assert allowed.get(f"{index.url}/moved", 100) == b"content"
        assert other.requests == [("/file", None)]


def test_a_reply_over_its_cap_is_refused(index, indexes):
    index.routes["/large"] = b"x" * 101
    with pytest.raises(PackageError, match="limit of 100 bytes"):
        indexes.get(f"{index.url}/large", 100)


def test_an_index_with_its_own_ca_needs_that_ca(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with PackageIndex(context) as index:
        index.routes["/file"] = b"content"
        with pytest.raises(IndexUnavailableError, match="certificate"):
            discover(tmp_path, {".npmrc": f"registry={index.url}"}).get(f"{index.url}/file", 100)
        indexes = discover(tmp_path, {".npmrc": f"registry={index.url}\ncafile={tmp_path}/ca.pem"})
        assert indexes.get(f"{index.url}/file", 100) == b"content"

import pytest

from scanning.outbound import OutboundPolicy
from scanning.packages.oci import ImageReference, parse_reference, resolve_image
from scanning.packages.records import IndexUnavailableError, PackageError, PackageMissingError
from tests.support.oci_registry import IMAGE, OciRegistry

LOOPBACK = OutboundPolicy.parse("127.0.0.1", resolver=lambda host: ["127.0.0.1"])
DIGEST = "sha256:" + "a" * 64


@pytest.fixture
def registry():
    with OciRegistry() as server:
        yield server


@pytest.mark.parametrize(
    ("identifier", "version", "full"),
    [
        ("redis", None, "docker.io/library/redis:latest"),
        (" mcp/time\n", "1.2", "docker.io/mcp/time:1.2"),
        ("docker.io/redis:7", "8", "docker.io/library/redis:7"),
        ("localhost:5000/a/b", DIGEST, f"localhost:5000/a/b@{DIGEST}"),
        (f"Images.Example/a:v1@{DIGEST}", "2", f"images.example/a:v1@{DIGEST}"),
    ],
)
def test_a_reference_gets_its_defaults(identifier, version, full):
    reference = parse_reference(identifier, version)
    assert str(reference) == full
    assert ImageReference.from_json(reference.to_json()) == reference


@pytest.mark.parametrize(
    "identifier", ["", "https://a.example/b", "a/../b", "Upper", "a:", "a:b?c", "a@", "a@sha256:1", "a" * 300]
)
def test_a_bad_reference_is_refused(identifier):
    with pytest.raises(PackageError, match="The image's"):
        parse_reference(identifier)


@pytest.mark.parametrize("needs_token", [True, False])
@pytest.mark.parametrize(
    "media_type",
    [
        IMAGE,
        "application/vnd.oci.image.index.v1+json",
        "application/vnd.docker.distribution.manifest.v2+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
    ],
)
def test_a_tag_resolves_to_its_manifests_digest(registry, needs_token, media_type):
    registry.needs_token = needs_token
    digest = registry.push("team/tool", "1.0", media_type=media_type)
    assert resolve_image(f"{registry.host}/team/tool", "1.0", LOOPBACK) == digest


def test_a_digest_is_confirmed_after_its_tag_moves(registry):
    first, second = registry.push("tool", "1"), registry.push("tool", "1", "second")
    assert resolve_image(f"{registry.host}/tool:1", None, LOOPBACK) == second != first
    assert resolve_image(f"{registry.host}/tool:1@{first}", None, LOOPBACK) == first


@pytest.mark.parametrize("by_digest", [True, False])
def test_bytes_that_dont_match_the_digest_are_refused(registry, by_digest):
    digest = registry.push("tool", "1")
    status, data, headers = registry.manifests["tool"]["1"]
    registry.manifests["tool"] = dict.fromkeys(["1", digest], (status, data + b" ", headers))
    with pytest.raises(IndexUnavailableError, match="doesn't match"):
        resolve_image(f"{registry.host}/tool", digest if by_digest else "1", LOOPBACK)


@pytest.mark.parametrize("image", ["tool:2", "other:1", f"tool@{DIGEST}"])
def test_an_unknown_image_is_missing(registry, image):
    registry.push("tool", "1")
    with pytest.raises(PackageMissingError):
        resolve_image(f"{registry.host}/{image}", None, LOOPBACK)


@pytest.mark.parametrize("status", [200, 401, 403, 404, 429, 503])
def test_an_outage_is_not_a_missing_image(registry, status):
    registry.outage = status, b"<html>Down for maintenance</html>", {}
    with pytest.raises(IndexUnavailableError):
        resolve_image(f"{registry.host}/tool", "1", LOOPBACK)


def test_loopback_must_be_allowed(registry):
    with pytest.raises(IndexUnavailableError, match="ALLOWED_NETWORKS"):
        resolve_image(f"{registry.host}/tool", "1", OutboundPolicy())
    assert registry.requests == []


def test_plain_http_is_for_loopback_names_alone(registry):
    registry.push("tool", "1")
    named = registry.host.replace("127.0.0.1", "images.example")
    with pytest.raises(IndexUnavailableError):
        resolve_image(f"{named}/tool", "1", LOOPBACK)
    assert registry.requests == []
    registry.realm = f"http://{named}/token"
    with pytest.raises(IndexUnavailableError, match="HTTPS"):
        resolve_image(f"{registry.host}/tool", "1", LOOPBACK)

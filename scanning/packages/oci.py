"""Resolves an image's tag to its manifest's digest, through the OCI distribution API."""

import asyncio
import re
from contextlib import aclosing
from dataclasses import asdict, dataclass
from ipaddress import ip_address
from typing import TYPE_CHECKING, NamedTuple, Self
from urllib.parse import urlencode

from scanning.errors import ScanningError
from scanning.jsonvalue import Json, JsonObject, parse, sha256
from scanning.limits import MIB
from scanning.outbound import OutboundError, OutboundPolicy, Url
from scanning.outbound.errors import ConnectError
from scanning.packages.records import BadPackageError, IndexUnavailableError, PackageMissingError

if TYPE_CHECKING:
    from scanning.outbound.client import GuardedClient

# The reference grammar itself fixes where a name without a registry points.
_HUB = "docker.io"
_HUB_API = f"registry-1.{_HUB}"
_HUB_NAMES = (_HUB, _HUB_API, f"index.{_HUB}")

_COMPONENT = re.compile(r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*")
_REGISTRY = re.compile(r"(?:[A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?")
_TAG = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,127}")
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_CHALLENGE_FIELD = re.compile(r'(\w{1,32})=(?:"([^"]*)"|([^\s,]*))')
_MAX_NAME_LENGTH = 255
_MAX_REPLY_BYTES = 4 * MIB
_REQUEST_SECONDS = 15.0
_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


@dataclass(frozen=True)
class ImageReference:
    registry: str
    repository: str
    tag: str | None
    digest: str | None

    @property
    def name(self) -> str:
        return f"{self.registry}/{self.repository}"

    def __str__(self) -> str:
        return self.name + (f":{self.tag}" if self.tag else "") + (f"@{self.digest}" if self.digest else "")

    def to_json(self) -> JsonObject:
        return asdict(self)

    @classmethod
    def from_json(cls, value: JsonObject) -> Self:
        return cls(**value)


def parse_reference(identifier: str, version: str | None = None) -> ImageReference:
    """`version`, a tag or a digest, counts only if the identifier has neither. Raises BadPackageError."""
    name, at, digest = identifier.strip().partition("@")
    tag = None
    if ":" in name.rpartition("/")[2]:
        name, _, tag = name.rpartition(":")
    elif not at:
        version = (version or "").strip() or "latest"
        if version.startswith("sha256:"):
            at, digest = "@", version
        else:
            tag = version
    registry, slash, repository = name.partition("/")
    if not slash or not ("." in registry or ":" in registry or registry.lower() == "localhost"):
        registry, repository = _HUB, name
    registry = registry.lower()
    if registry in _HUB_NAMES:
        registry, repository = _HUB, repository if "/" in repository else f"library/{repository}"
    if (
        len(name) > _MAX_NAME_LENGTH
        or not _REGISTRY.fullmatch(registry)
        or not all(map(_COMPONENT.fullmatch, repository.split("/")))
    ):
        raise BadPackageError(
            "The image's name is not valid. Write it as registry.example/team/image:tag, "
            "in lower case and without https://."
        )
    if tag is not None and not _TAG.fullmatch(tag):
        raise BadPackageError(
            "The image's tag may hold up to 128 letters, digits, dots, dashes and underscores."
        )
    if at and not _DIGEST.fullmatch(digest):
        raise BadPackageError("The image's digest must be sha256: and 64 lower-case hex digits.")
    return ImageReference(registry, repository, tag, digest or None)


def resolve_image(identifier: str, version: str | None, policy: OutboundPolicy) -> str:
    """The digest of the manifest, or of the index if the image has several platforms.

    Blocks. Raises PackageMissingError, IndexUnavailableError, or BadPackageError for a bad reference.
    """
    reference = parse_reference(identifier, version)
    try:
        return asyncio.run(_resolve(reference, policy))
    except OutboundError as error:
        raise IndexUnavailableError(f"The registry {reference.registry} can't be asked. {error}") from None


class _Reply(NamedTuple):
    url: Url
    status: int
    headers: dict[str, str]
    body: bytes

    def json(self) -> Json:
        try:
            return parse(self.body)
        except ScanningError:
            return None


async def _get(client: "GuardedClient", url: Url, headers: dict[str, str] | None = None) -> _Reply:
    async with client.request(
        "GET", url, headers=headers, max_bytes=_MAX_REPLY_BYTES, seconds=_REQUEST_SECONDS
    ) as response:
        return _Reply(url, response.status, response.headers, await response.read())


async def _resolve(reference: ImageReference, policy: OutboundPolicy) -> str:
    from scanning.outbound.client import GuardedClient

    host = _HUB_API if reference.registry == _HUB else reference.registry
    location = f"{host}/v2/{reference.repository}/manifests/{reference.digest or reference.tag}"
    url, headers = Url.parse(f"https://{location}"), {"Accept": ", ".join(_MANIFEST_TYPES)}
    async with aclosing(GuardedClient(policy)) as client:
        try:
            reply = await _get(client, url, headers)
        except ConnectError:
            if not _is_loopback(url):
                raise
            reply = await _get(client, Url.parse(f"http://{location}"), headers)
        if reply.status == 401:
            headers["Authorization"] = f"Bearer {await _anonymous_token(client, reply, reference)}"
            reply = await _get(client, reply.url, headers)
        # A proxy whose registry is down may answer 404 to everything, which is no withdrawal.
        if reply.status == 404 and (await _get(client, reply.url.join("/v2/"))).status in (200, 401):
            raise _missing(reference)
    _check_status(reply, reference)
    return _digest(reply, reference)


async def _anonymous_token(client: "GuardedClient", challenge: _Reply, reference: ImageReference) -> str:
    scheme, _, rest = challenge.headers.get("www-authenticate", "").partition(" ")
    fields = {name.lower(): quoted or bare for name, quoted, bare in _CHALLENGE_FIELD.findall(rest)}
    if scheme.lower() != "bearer" or not (realm := fields.get("realm")):
        raise IndexUnavailableError(f"{reference.registry} asks for a sign-in. Only public images resolve.")
    query = {"service": fields["service"]} if "service" in fields else {}
    query["scope"] = f"repository:{reference.repository}:pull"
    url = challenge.url.join(f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}")
    if url.origin.scheme == "http" and not (_is_loopback(url) and _is_loopback(challenge.url)):
        raise IndexUnavailableError(f"{reference.registry} names a token service that doesn't use HTTPS.")
    reply = await _get(client, url)
    _check_status(reply, reference)
    match reply.json():
        case {"token": str(token)} | {"access_token": str(token)}:
            return token
    raise IndexUnavailableError(f"The token service of {reference.registry} gave no token. Try again later.")


def _is_loopback(url: Url) -> bool:
    try:
        return ip_address(url.origin.host).is_loopback
    except ValueError:
        return url.origin.host == "localhost"


def _missing(reference: ImageReference) -> PackageMissingError:
    return PackageMissingError(f"The image {reference} doesn't exist, or is private. Check its name and tag.")


def _check_status(reply: _Reply, reference: ImageReference) -> None:
    if reply.status == 200:
        return
    match reply.status, reply.json():
        # Public registries deny an unknown repository, so as not to reveal the private ones.
        case 401 | 403 | 404, {"errors": [{"code": "UNAUTHORIZED" | "DENIED" | "NAME_UNKNOWN"}, *_]}:
            raise _missing(reference)
    raise IndexUnavailableError(f"{reference.registry} answered HTTP {reply.status}. Try again later.")


def _digest(reply: _Reply, reference: ImageReference) -> str:
    match reply.json():
        case {"schemaVersion": 2, "manifests": list()} | {"schemaVersion": 2, "config": dict()}:
            digest = sha256(reply.body)
        case _:
            raise IndexUnavailableError(f"{reference.registry} sent no OCI or Docker version 2 manifest.")
    claimed = reference.digest or reply.headers.get("docker-content-digest", "")
    if claimed.startswith("sha256:") and claimed != digest:
        raise IndexUnavailableError(
            f"The manifest from {reference.registry} doesn't match its digest. Check it and its proxy."
        )
    return digest

"""Finds a package's provenance at its index."""

from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import quote, unquote, urljoin, urlsplit

from packaging.utils import canonicalize_name

from scanning.errors import ScanningError
from scanning.jsonvalue import parse
from scanning.packages.indexes import Indexes
from scanning.packages.provenance.result import NotVerifiedError, Provenance
from scanning.packages.provenance.trust import TrustRoot
from scanning.packages.provenance.uploads import MAX_PROVENANCE_BYTES, verify_document
from scanning.packages.records import IndexUnavailableError, Pin
from scanning.packages.simple import project_page

_ACCEPT_PROVENANCE = {"Accept": "application/vnd.pypi.integrity.v1+json, application/json;q=0.9"}
_UPLOAD = "If the publisher signs it, upload the bundle."


def fetch_and_verify(pin: Pin, indexes: Indexes, trust: TrustRoot) -> Provenance:
    """npm provenance or PEP 740 attestations. Never raises."""
    fetch = {"npm": _from_npm, "pypi": _from_pypi}.get(pin.registry_type)
    if fetch is None:
        return Provenance("unsigned", f"Provenance is fetched only for npm and PyPI packages. {_UPLOAD}")
    try:
        data = fetch(pin, indexes)
        if data is None:
            return Provenance("unsigned", f"The index has no provenance for this version. {_UPLOAD}")
        return verify_document(parse(data), pin, trust)
    except NotVerifiedError as error:
        return error.result
    except IndexUnavailableError as error:
        return Provenance("unavailable", str(error))
    except (ScanningError, ValueError, LookupError, TypeError, AssertionError):
        return Provenance("unavailable", "The index's reply can't be read. Check the index and its proxy.")


def _withheld() -> NotVerifiedError:
    return NotVerifiedError(
        "unavailable", "The index lists provenance, but doesn't serve it. Upload the bundle."
    )


def _from_npm(pin: Pin, indexes: Indexes) -> bytes | None:
    base = indexes.npm_url(pin.name).rstrip("/")
    name = quote(pin.name, safe="@").replace("%2F", "%2f")
    version = quote(pin.version, safe="")
    data = indexes.get(f"{base}/-/npm/v1/attestations/{name}@{version}", MAX_PROVENANCE_BYTES)
    if data is not None:
        return data
    manifest = None
    with suppress(ScanningError):  # not every mirror serves a single version's manifest
        manifest = parse(indexes.get(f"{base}/{name}/{version}", MAX_PROVENANCE_BYTES) or b"{}")
    match manifest:
        case {"dist": {"attestations": {"provenance": _}}}:
            raise _withheld()
    return None


def _from_pypi(pin: Pin, indexes: Indexes) -> bytes | None:
    project = canonicalize_name(pin.name)
    if (found := project_page(indexes, project)) is None:
        return None
    _, index, page, listing = found
    if pin.artifact_name not in unquote(listing):  # a sign-in or error page must not read as unsigned
        raise NotVerifiedError("unavailable", "The index's page doesn't list the pinned file.")
    links = _provenance_links(listing)
    if link := links.get(pin.artifact_name):
        data = indexes.get(urljoin(page, link), MAX_PROVENANCE_BYTES, _ACCEPT_PROVENANCE)
        if data is None:
            raise _withheld()
        return data
    if pin.artifact_name in links or not index.endswith("/simple/"):
        return None
    # A mirror may drop the links from its pages, and still pass PyPI's integrity API through.
    path = quote(f"{project}/{pin.version}/{pin.artifact_name}")
    url = f"{index.removesuffix('/simple/')}/integrity/{path}/provenance"
    return indexes.get(url, MAX_PROVENANCE_BYTES, _ACCEPT_PROVENANCE)


def _provenance_links(listing: bytes) -> dict[str, str | None]:
    """By file name. None where the index says that a file has no provenance."""
    if listing.lstrip().startswith(b"{"):
        return {
            file["filename"]: file["provenance"] for file in parse(listing)["files"] if "provenance" in file
        }
    page = _SimplePage()
    page.feed(listing.decode(errors="replace"))
    return page.links


class _SimplePage(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: dict[str, str | None] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        if tag == "a" and "data-provenance" in values:
            filename = unquote(urlsplit(values.get("href") or "").path.rpartition("/")[2])
            self.links[filename] = values["data-provenance"]

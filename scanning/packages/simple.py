"""A project's page on a Python index, in the JSON or the HTML form of the simple API."""

import hashlib
import html
import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote, urldefrag, urljoin

import orjson
from packaging.tags import Tag, sys_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from scanning.jsonvalue import JsonObject
from scanning.packages.indexes import Indexes
from scanning.packages.limits import MAX_METADATA_BYTES
from scanning.packages.records import IndexUnavailableError
from scanning.packages.spec import normal_name

JSON_TYPE = "application/vnd.pypi.simple.v1+json"

_MAX_REMEMBERED = 2_000
_ANCHOR = re.compile(r"""(?i)<a\s((?:[^>"']|"[^"]*"|'[^']*')*+)>""")
_ATTRIBUTE = re.compile(r"""([\w-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?""")
_DIGEST_FIELD = re.compile(rb"""(?:"sha256":\s*"|\shref="[^"<>]*#sha256=)\Z""")
_LONGEST_LINK_BYTES = 2_000
_WHEEL = re.compile(r"(?a)[\w.]+-([\w.!+]+)-[\w.-]+\.whl")


class Page(NamedTuple):
    project: str
    index_url: str
    url: str  # after any redirect
    body: bytes


@dataclass(frozen=True, slots=True)
class Wheel:
    filename: str
    page: str
    link: str
    digest: str | None  # "sha256:hex"
    yanked: bool
    requires_python: str | None
    has_metadata: bool

    @property
    def url(self) -> str:
        is_absolute = self.link.startswith(("https://", "http://"))
        return self.link.partition("#")[0] if is_absolute else urldefrag(urljoin(self.page, self.link))[0]

    @property
    def is_pure(self) -> bool:
        return self.filename.endswith("-any.whl")

    @property
    def preference(self) -> tuple[int, tuple[int, str] | tuple[()]] | None:
        """An installer on this machine takes the highest. None if it can't use this one."""
        try:
            _, _, build, tags = parse_wheel_filename(self.filename)
        except InvalidWheelFilename:
            return None
        ranks = [_tag_ranks()[tag] for tag in tags if tag in _tag_ranks()]
        return (max(ranks), build) if ranks else None


class Release(NamedTuple):
    wheels: list[Wheel]
    newer_version: str | None


# By the page's URL and hash, and the version.
_remembered: dict[tuple[str, bytes, Version], Release] = {}


@cache
def _tag_ranks() -> dict[Tag, int]:
    return {tag: -position for position, tag in reversed(list(enumerate(sys_tags())))}


def releases(indexes: Indexes, name: str) -> dict[Version, list[Wheel]] | None:
    """The project's wheels by version, or None if no index has it."""
    page = project_page(indexes, name)
    return wheels_on(page) if page else None


def release(indexes: Indexes, name: str, version: Version) -> Release:
    """A page may be megabytes long, so it is parsed only when it has changed."""
    if (page := project_page(indexes, name)) is None:
        return Release([], None)
    key = page.url, hashlib.sha256(page.body).digest(), version
    if (found := _remembered.get(key)) is None:
        project = wheels_on(page)
        later = [
            each
            for each, wheels in project.items()
            if each > version and (version.is_prerelease or not each.is_prerelease)
            if not all(wheel.yanked for wheel in wheels)
        ]
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        found = _remembered[key] = Release(project.get(version, []), str(max(later)) if later else None)
    return found


def project_page(indexes: Indexes, name: str) -> Page | None:
    """From the first index that has the project."""
    accept = {"Accept": f"{JSON_TYPE}, text/html;q=0.1"}
    for index in indexes.pypi_urls:
        if found := indexes.fetch(f"{index}{normal_name(name)}/", MAX_METADATA_BYTES, accept):
            return Page(name, index, *found)
    return None


def lists_digest(page: Page, digest: str) -> bool:
    """A quick look, for a page that may be megabytes long. False only means that it must be parsed.

    The digest must stand in its own field: a publisher can write it elsewhere, as in the reason for a yank.
    """
    wanted, at = digest.removeprefix("sha256:").encode(), 0
    while (at := page.body.find(wanted, at + 1)) > 0:
        if _DIGEST_FIELD.search(page.body, max(0, at - _LONGEST_LINK_BYTES), at):
            return True
    return False


def wheels_on(page: Page) -> dict[Version, list[Wheel]]:
    try:
        is_json = page.body.lstrip().startswith(b"{")
        return _wheels(page.url, orjson.loads(page.body)["files"] if is_json else _anchors(page.body))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise IndexUnavailableError(
            f"The index's answer for {page.project} is not a list of files. Check its URL."
        ) from None


def _anchors(data: bytes) -> list[JsonObject]:
    text, files = data.decode(errors="replace"), []
    for anchor in _ANCHOR.findall(text):
        found = {name.lower(): html.unescape(a or b or c) for name, a, b, c in _ATTRIBUTE.findall(anchor)}
        link, _, fragment = found.get("href", "").partition("#")
        filename = unquote(link.partition("?")[0].rpartition("/")[2])
        if filename.endswith((".whl", ".tar.gz", ".zip")):
            files.append(
                {
                    "filename": filename,
                    "url": link,
                    "hashes": dict([fragment.partition("=")[::2]]),
                    "yanked": "data-yanked" in found,
                    "requires-python": found.get("data-requires-python"),
                    "core-metadata": found.get("data-core-metadata", "false") != "false",
                }
            )
    if not files and not re.search(r"pypi:repository-version|Links for ", text):
        raise ValueError("a sign-in or error page must not read as an empty project")
    return files


def _wheels(page: str, files: list[JsonObject]) -> dict[Version, list[Wheel]]:
    by_text: dict[str, list[Wheel]] = {}
    for file in files:
        if match := _WHEEL.fullmatch(file["filename"]):
            digest = file["hashes"].get("sha256")
            by_text.setdefault(match[1], []).append(
                Wheel(
                    file["filename"],
                    page,
                    str(file["url"]),
                    f"sha256:{digest.lower()}" if digest else None,
                    bool(file.get("yanked")),
                    file.get("requires-python"),
                    bool(file.get("core-metadata")),
                )
            )
    by_version: dict[Version, list[Wheel]] = {}
    for text, wheels in by_text.items():
        try:
            by_version.setdefault(Version(text), []).extend(wheels)
        except InvalidVersion:
            continue
    return by_version

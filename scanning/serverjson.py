"""Reads a server.json into the one endpoint and the few facts that a version holds."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from scanning.errors import ScanningError
from scanning.jsonvalue import Json, JsonObject
from scanning.packages.records import BadPackageError
from scanning.packages.spec import package_key, split_package
from scanning.remote import BadRemoteError, endpoint_key, split_remote
from scanning.secrets import Secrets

NAME_PATTERN = r"[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+"
_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+!:@-]{0,254}")
_RANGE = re.compile(r"(?i)latest|v?\d+(\.\d+)*(\.x)+")
_TEXT_LIMITS = {"title": 100, "description": 2_000}
_REPOSITORY_KEYS = ("source", "id", "subfolder")


class BadServerJsonError(ScanningError):
    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__(" ".join(problems.values()))
        self.problems = problems  # by server.json key


@dataclass(frozen=True)
class ServerJson:
    name: str
    version: str
    about: JsonObject  # title, description, websiteUrl, repository
    kind: Literal["remote", "package"]
    endpoint: JsonObject  # holds no secret
    secrets: Secrets
    notes: tuple[str, ...]  # what was changed or left out, for the submitter

    @property
    def endpoint_key(self) -> str:
        return package_key(self.endpoint) if self.kind == "package" else endpoint_key(self.endpoint["url"])


def read_server_json(document: Json) -> ServerJson:
    """Raises BadServerJsonError with every problem at once."""
    if not isinstance(document, dict):
        raise BadServerJsonError({"name": "A server.json is a JSON object."})
    name, version = (_trimmed(document.get(key)) for key in ("name", "version"))
    problems = _naming_problems(name, version) | _text_problems(document)
    kind: Literal["remote", "package"] = "remote" if document.get("remotes") else "package"
    try:
        endpoint, secrets = _split_endpoint(document)
    except (BadRemoteError, BadPackageError) as error:
        field = "packages" if isinstance(error, BadPackageError) else "remotes"
        raise BadServerJsonError({**problems, field: str(error)}) from None
    if problems:
        raise BadServerJsonError(problems)

    notes = []
    listed = [
        each
        for key in ("remotes", "packages")
        if isinstance(document.get(key), list)
        for each in document[key]
    ]
    if len(listed) > 1:
        kept = endpoint.get("type") or endpoint["registryType"]
        notes.append(
            f"A version pins one endpoint, so only its {kept} {kind} was kept. "
            "Submit any other as a version of its own."
        )
    if endpoint.get("registryType") in ("npm", "pypi") and any(
        isinstance(each, dict) and each.get("registryBaseUrl") for each in listed
    ):
        notes.append(
            "Its registryBaseUrl is ignored: it is pinned from the registry's own index. "
            "Check that this is the same package."
        )
    if secrets.variables:
        names = ", ".join(f"{{{name}}}" for name in secrets.variables)
        where = (
            "in the URL is stored encrypted"
            if kind == "remote"
            else "in an argument or variable was discarded"
        )
        notes.append(f"A secret {where}, and is shown to everybody as {names}.")
    for declared in (*endpoint.get("headers", []), *endpoint.get("variables", {}).values()):
        declared.update(secrets.mask({key: declared[key] for key in ("description",) if key in declared}))
    return ServerJson(name, version, secrets.mask(_about(document)), kind, endpoint, secrets, tuple(notes))


def _trimmed(value: Json) -> str:
    return value.strip() if isinstance(value, str) else ""


def _naming_problems(name: str, version: str) -> dict[str, str]:
    problems = {}
    if (
        len(name) > 200
        or not re.fullmatch(NAME_PATTERN, name)
        or not all(p.strip(".") for p in name.split("/"))
    ):
        problems["name"] = (
            'The "name" must be a namespace, one slash and a name, such as com.example/tracker: '
            "at most 200 letters, digits, dots and hyphens (and underscores after the slash)."
        )
    if not _LABEL.fullmatch(version) or _RANGE.fullmatch(version):
        problems["version"] = (
            'The "version" must be one exact label as text, such as "1.2.0": no range, no "latest", '
            "no space or slash, and at most 255 characters."
        )
    return problems


def _text_problems(document: JsonObject) -> dict[str, str]:
    return {
        key: f'The "{key}" must be text of at most {limit:,} characters.'
        for key, limit in _TEXT_LIMITS.items()
        if document.get(key) is not None
        and not (isinstance(document[key], str) and len(document[key]) <= limit)
    }


def _split_endpoint(document: JsonObject) -> tuple[JsonObject, Secrets]:
    """A remote before a package, and of each the kind that can be checked best."""
    remotes, packages = document.get("remotes"), document.get("packages")
    if isinstance(remotes, list) and remotes:
        return split_remote(_preferred(remotes, "type", "streamable-http"))
    if isinstance(packages, list) and packages and not remotes:
        return split_package(_preferred(packages, "registryType", "npm", "pypi"))
    raise BadRemoteError(
        'Give "remotes", as [{"type": "streamable-http", "url": …}], '
        'or "packages", as [{"registryType": "npm", "identifier": …}].'
    )


def _preferred(entries: list[Json], key: str, *values: str) -> Json:
    return next((each for each in entries if isinstance(each, dict) and each.get(key) in values), entries[0])


def _about(document: JsonObject) -> JsonObject:
    about: JsonObject = {key: text for key in _TEXT_LIMITS if (text := _trimmed(document.get(key)))}
    if website := _public_link(document.get("websiteUrl")):
        about["websiteUrl"] = website
    repository = document.get("repository")
    if isinstance(repository, dict) and (url := _public_link(repository.get("url"))):
        details = {key: text[:255] for key in _REPOSITORY_KEYS if (text := _trimmed(repository.get(key)))}
        about["repository"] = {"url": url, **details}
    return about


def _public_link(url: Json) -> str | None:
    """An http(s) link without its credentials, or None."""
    try:
        public = split_remote({"url": url})[0]["url"]
    except BadRemoteError:
        return None
    return str(public) if urlsplit(public).hostname else None

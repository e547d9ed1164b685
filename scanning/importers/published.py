"""Every generation of server.json, alone or as a registry lists it, brought to the current one."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from scanning.importers.clients import transport_named
from scanning.importers.entries import Entry, Skipped, UnusableError
from scanning.importers.launchers import with_version
from scanning.importers.parsing import object_of, objects_in, text_of
from scanning.importers.redaction import may_be_secret, public_link, public_name, public_remote, public_title
from scanning.jsonvalue import Json, JsonObject
from scanning.remote.inputs import MAX_VALUE_LENGTH, PLACEHOLDER
from scanning.secrets import MASK, looks_like_secret

_OFFICIAL = "io.modelcontextprotocol.registry/official"
_MARKS = {"packages", "remotes", "version_detail", "versionDetail"}
_TEMPLATE = re.compile(r"(?:[\w-]{1,60}[ =])?\{[\w.-]+\}")  # "Bearer {token}", "API_KEY={key}"


def published_servers(document: Json) -> list[JsonObject] | None:
    """The server.json documents in a file, or None if it is another kind of file."""
    listed = object_of(document).get("servers", document)
    items = objects_in(listed if isinstance(listed, list) else [document])
    return items if any(map(_is_server_json, items)) else None


def read_published(items: list[JsonObject]) -> Iterator[Entry | Skipped]:
    for number, item in enumerate(items, 1):
        server = _camel(object_of(item.get("server")) or item)
        about = _about(server)
        given = text_of(server.get("name"))
        name = (
            (public_name(given) if "/" in given else public_title(given))
            or about.get("repository", {}).get("url")
            or f"entry {number}"
        )
        status = object_of(object_of(item.get("_meta")).get(_OFFICIAL)).get("status") or server.get("status")
        packages, remotes = objects_in(server.get("packages")), objects_in(server.get("remotes"))
        if status == "deleted":
            yield Skipped(name, "The registry that lists it has deleted it.")
            continue
        if not packages and not remotes:
            yield Skipped(name, "It lists no package and no remote. Ask its publisher how it is run.")
        for kind, read, endpoints in (("package", _package, packages), ("remote", _remote, remotes)):
            for endpoint in endpoints:
                try:
                    described = read(_camel(endpoint))
                except UnusableError as error:
                    yield Skipped(name, str(error))
                else:
                    is_remote = kind == "remote"
                    yield Entry(
                        name, described if is_remote else None, None if is_remote else described, about=about
                    )


def _is_server_json(item: JsonObject) -> bool:
    server = object_of(item.get("server")) or item
    if "mcpServers" in server or not isinstance(server.get("name"), str):
        return False
    is_named = (
        "/" in server["name"] and "version" in server and not server.keys() & {"url", "command", "package"}
    )
    return bool(server.keys() & _MARKS) or is_named


def _camel(spec: JsonObject) -> JsonObject:
    return {
        re.sub(r"(?<=[a-z])_([a-z])", lambda gap: gap[1].upper(), key) if "_" in key else key: value
        for key, value in spec.items()
    }


def _about(server: JsonObject) -> JsonObject:
    repository = object_of(server.get("repository"))
    link = public_link(text_of(repository.get("url")))
    details = {
        key: text[:255] for key in ("source", "id", "subfolder") if (text := text_of(repository.get(key)))
    }
    about = {
        "version": text_of(server.get("version") or object_of(server.get("versionDetail")).get("version"))[
            :255
        ],
        "title": _prose(server.get("title"), 100),
        "description": _prose(server.get("description"), 2_000),
        "websiteUrl": public_link(text_of(server.get("websiteUrl"))),
        "repository": link and {"url": link, **details},
    }
    return {key: value for key, value in about.items() if value}


def _prose(value: Json, limit: int) -> str:
    words = re.sub(
        r"\S{12,}", lambda word: MASK if may_be_secret("", word[0]) else word[0], text_of(value)[:limit]
    )
    return words[:limit]


def _remote(remote: JsonObject) -> JsonObject:
    transport = transport_named(text_of(remote.get("type") or remote.get("transportType")))
    headers = [header for header in _inputs(remote.get("headers")) if "name" in header]
    variables = _variables(remote.get("variables"))
    return public_remote(text_of(remote.get("url")), transport, headers, variables=variables)


def _package(package: JsonObject) -> JsonObject:
    registry = text_of(package.get("registryType") or package.get("registryName")).lower()[:20] or "unknown"
    registry = "oci" if registry == "docker" else registry
    identifier = public_name(text_of(package.get("identifier") or package.get("name")))
    if not identifier:
        raise UnusableError('One of its packages has no "identifier".')
    base = public_link(text_of(package.get("registryBaseUrl")))
    if registry == "oci" and base:
        # The image's host used to be a field of its own.
        if not re.match(r"([^/]*[.:][^/]*|localhost)/", identifier):
            identifier = f"{urlsplit(base).netloc}/{identifier}"
        base = None
    transport = _camel(object_of(package.get("transport")))
    kind = transport_named(text_of(transport.get("type")))
    described = {
        "registryType": registry,
        "registryBaseUrl": base,
        "identifier": identifier,
        "fileSha256": text_of(package.get("fileSha256"))[:64],
        "runtimeHint": text_of(package.get("runtimeHint"))[:20],
        "transport": {"type": kind, "url": public_link(text_of(transport.get("url")))}
        if kind
        else {"type": "stdio"},
        **{
            key: _inputs(package.get(key))
            for key in ("runtimeArguments", "packageArguments", "environmentVariables")
        },
    }
    return with_version(
        {key: value for key, value in described.items() if value}, text_of(package.get("version"))
    )


def _inputs(specs: Json) -> list[JsonObject]:
    inputs, flag = [], ""
    for spec in objects_in(specs):
        inputs.append(_input(spec, flag))
        word = text_of(spec.get("value") or spec.get("name"))
        flag = word if re.fullmatch(r"-[\w-]+", word) else ""
    return inputs


def _variables(specs: Json, announced_by: str = "") -> JsonObject:
    return {name: _input(object_of(spec), announced_by, name) for name, spec in object_of(specs).items()}


def _input(spec: JsonObject, *names: str) -> JsonObject:
    """An argument, header, environment variable or placeholder, without a value that may be secret."""
    spec = _camel(spec)
    kept: JsonObject = {
        key: text[:200] for key in ("type", "name", "format", "valueHint") if (text := text_of(spec.get(key)))
    }
    if parts := re.fullmatch(r"(-[\w-]+)[ =](.+)", kept.get("name", "")):  # early names hold their value too
        kept["name"], spec["value"], spec["default"] = parts[1], parts[2], None
    kept |= {
        key: spec[key] for key in ("isRequired", "isSecret", "isRepeated") if isinstance(spec.get(key), bool)
    }
    if description := _prose(spec.get("description"), 500):
        kept["description"] = description
    own_name = kept.get("name", "")
    if variables := _variables(spec.get("variables"), own_name):
        kept["variables"] = variables
    values = {
        key: text[:MAX_VALUE_LENGTH] for key in ("value", "default") if (text := text_of(spec.get(key)))
    }
    for key, text in values.items():
        is_template = _TEMPLATE.fullmatch(text) and not looks_like_secret(PLACEHOLDER.sub("", text))
        is_secret = kept.get("isSecret") or any(may_be_secret(name, text) for name in (own_name, *names))
        if is_template or not is_secret:
            kept[key] = text
        else:
            kept["isSecret"] = True
            if "valueHint" in kept and (kept["valueHint"] in text or text in kept["valueHint"]):
                kept["valueHint"] = "secret"
            if description:
                kept["description"] = kept["description"].replace(text, MASK)
    return kept

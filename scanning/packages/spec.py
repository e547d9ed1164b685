"""A server.json package, split into what may be shown and what is secret, and put together again."""

import re
from collections.abc import Iterable, Mapping

from scanning.jsonvalue import Json, JsonObject
from scanning.packages.inputs import filled, given, listed, split_arguments, split_variables
from scanning.packages.records import BadPackageError
from scanning.remote.inputs import BadRemoteError
from scanning.secrets import Secrets

NPM_NAME = r"(?:@[A-Za-z0-9][\w.~-]*/[\w~-]|[A-Za-z0-9])[\w.~-]*"
PYPI_NAME = r"[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?"

_REFERENCES = {
    "npm": re.compile(rf"(?a)(?P<name>{NPM_NAME})(?P<extras>)(?:@(?P<version>.+))?"),
    "pypi": re.compile(
        rf"(?a)(?P<name>{PYPI_NAME})(?P<extras>(?:\[{PYPI_NAME}(?:,{PYPI_NAME})*\])?)"
        r"(?:(?:@|(?=[=<>~!]))(?P<version>.+))?"
    ),
    "oci": re.compile(
        r"(?a)(?P<name>(?:[A-Za-z0-9][\w.-]*(?::\d+)?/)?[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*"
        r"(?::\w[\w.-]*)?(?:@sha256:[0-9a-f]{64})?)(?P<extras>)(?P<version>)"
    ),
}
_PYPI_CLAUSE = r"(?:[=~!]=|[<>]=?) ?\d[\w.!+*-]*"
_VERSIONS = {
    "npm": re.compile(r"(?a)[\w^~<>=*][\w.+^~<>=*| -]*"),
    "pypi": re.compile(rf"(?a)latest|v?\d[\w.!+*-]*|{_PYPI_CLAUSE}(?: ?, ?{_PYPI_CLAUSE})*"),
    "oci": re.compile(r"(?a)\w[\w.-]*|sha256:[0-9a-f]{64}"),
}
_ARCHIVE = re.compile(r"(?i)\.(tgz|tar|tar\.\w+|whl|zip)$")
_EXECUTABLE = re.compile(r"(?a)\w[\w.-]{0,99}")
_RUNTIMES = {"npm": "npx", "pypi": "uvx", "oci": "docker"}
_HARMLESS = {
    "npm": {"-y", "--yes", "-q", "--quiet", "--silent"},
    "pypi": {"-q", "--quiet", "--isolated", "--no-progress"},
    "oci": {"run", "-i", "--interactive", "--rm", "--init"},
}
_SOURCE_FLAGS = {"npm": ("--package", "-p"), "pypi": ("--from",), "oci": ()}


def split_package(package: Json) -> tuple[JsonObject, Secrets]:
    """Returns the package with a placeholder in place of each secret, and the secrets."""
    if not isinstance(package, dict):
        raise BadPackageError('A package is an object, such as {"registryType": "npm", "identifier": …}.')
    package = _current_form(package)
    kind = package.get("registryType")
    if kind not in tuple(_RUNTIMES):
        raise BadPackageError('A package\'s "registryType" must be npm, pypi or oci.')
    transport = package.get("transport") or "stdio"
    if (transport.get("type") if isinstance(transport, dict) else transport) != "stdio":
        raise BadPackageError("A package must use the stdio transport. Register an HTTP server by its URL.")
    name, extras, inline_version = _reference(kind, package.get("identifier"))
    words = listed(package.get("packageArguments"), "packageArguments")
    source, program = _runtime_choice(kind, name, package.get("runtimeArguments"), words)
    version = _version(kind, package.get("version"), inline_version, source[2])

    public: JsonObject = {"registryType": kind, "identifier": name}
    if kind == "oci" and re.fullmatch(r"https?://[\w.:-]{1,200}/?", str(package.get("registryBaseUrl"))):
        public["registryBaseUrl"] = package["registryBaseUrl"]
    if version:
        public["version"] = version
    public |= {"runtimeHint": _RUNTIMES[kind], "transport": {"type": "stdio"}}
    if (extras := extras or source[1]) or program:
        public["runtimeArguments"] = [
            {"type": "named", "name": _SOURCE_FLAGS[kind][0], "value": name + extras},
            {"type": "positional", "value": program or name},
        ]
    secrets = Secrets()
    try:
        inputs = {
            "environmentVariables": split_variables(package.get("environmentVariables"), secrets),
            "packageArguments": split_arguments(words, secrets),
        }
    except BadRemoteError as error:
        raise BadPackageError(str(error)) from None
    for key, entries in inputs.items():
        for entry in entries:
            for spec in (entry, *entry.get("variables", {}).values()):
                spec.update(secrets.mask({key: spec[key] for key in ("description",) if key in spec}))
        if entries:
            public[key] = entries
    return public, secrets


def package_key(package: JsonObject) -> str:
    """The same for every version and spelling of one package."""
    kind, name = package["registryType"], package["identifier"]
    if kind == "oci":
        name = re.sub(r"(:\w[\w.-]*)?(@.*)?$", "", name, count=1)
    return f"{kind}:{normal_name(name) if kind == 'pypi' else name}"


def normal_name(pypi_name: str) -> str:
    return re.sub(r"[-_.]+", "-", pypi_name).lower()


def executable(package: JsonObject) -> str | None:
    """The program that the entry names, if it isn't left to the package."""
    return str(package["runtimeArguments"][1]["value"]) if package.get("runtimeArguments") else None


def no_program(package: JsonObject, programs: Iterable[str]) -> BadPackageError:
    """The refusal for an entry that names none of the package's programs."""
    name, flag = package["identifier"], _SOURCE_FLAGS[package["registryType"]][0]
    if choices := ", ".join(map(ascii, sorted(programs)[:10])):
        return BadPackageError(
            f'Say which program to run, in "runtimeArguments": {flag} {name}, and then one of {choices}.'
        )
    return BadPackageError(f"{name} has no program to run. It may be a library, not a server.")


def requirement(package: JsonObject) -> str:
    """The name, with any extras, and the version, as the package's installer writes them."""
    name = package["runtimeArguments"][0]["value"] if executable(package) else package["identifier"]
    version = package.get("version", "latest")
    if package["registryType"] == "npm":
        return f"{name}@{version}"
    if package["registryType"] == "oci":
        tagged = "version" not in package or re.search(r"[:@][^/]*$", name)
        return str(name) if tagged else f"{name}{'@' if ':' in version else ':'}{version}"
    return str(name) if version == "latest" else f"{name}{'==' if version[0].isalnum() else ''}{version}"


def arguments(package: JsonObject, values: Mapping[str, str] | None = None) -> list[str]:
    """Without `values`, required inputs get harmless stand-ins. With them, a missing one is an error."""
    words = []
    for spec in package.get("packageArguments", []):
        flag = [spec["name"]] if spec["type"] == "named" else []
        if "value" not in spec:
            words += flag
        elif (value := filled(spec, values)) is not None:
            words += [*flag, value]
    return words


def environment(package: JsonObject, values: Mapping[str, str] | None = None) -> dict[str, str]:
    """As `arguments`."""
    variables = {spec["name"]: filled(spec, values) for spec in package.get("environmentVariables", [])}
    return {name: value for name, value in variables.items() if value is not None}


def command_line(package: JsonObject) -> list[str]:
    """What a user would run, with `{placeholders}` for the required inputs."""
    kind, program = package["registryType"], executable(package)
    placeholders = {
        name: f"{{{name}}}"
        for spec in package.get("packageArguments", [])
        for name, variable in spec.get("variables", {}).items()
        if variable.get("isRequired")
    }
    start = {"npm": ["npx", "-y"], "pypi": ["uvx"], "oci": ["docker", "run", "-i", "--rm"]}[kind]
    if kind == "oci":
        start += [word for spec in package.get("environmentVariables", []) for word in ("-e", spec["name"])]
    target = [_SOURCE_FLAGS[kind][0], requirement(package), program] if program else [requirement(package)]
    return [*start, *target, *arguments(package, placeholders)]


def _current_form(value: Json, depth: int = 0) -> Json:
    """Older schemas wrote keys in snake case, and had other names for the type and the identifier."""
    if isinstance(value, list) and depth < 3:
        return [_current_form(each, depth + 1) for each in value]
    if not isinstance(value, dict):
        return value
    current = {re.sub(r"_([a-z])", lambda m: m[1].upper(), key): each for key, each in value.items()}
    if depth == 0:
        current = {key: _current_form(each, 1) for key, each in current.items()}
        kind = str(current.get("registryType") or current.get("registryName")).strip().lower()
        current["registryType"] = "oci" if kind == "docker" else kind
        current.setdefault("identifier", current.get("name"))
    elif isinstance(current.get("variables"), dict) and depth < 3:
        current["variables"] = {name: _current_form(each, 3) for name, each in current["variables"].items()}
    return current


def _reference(kind: str, text: Json) -> tuple[str, str, str]:
    """The name, extras and version in `name[extras]@version`."""
    match = _REFERENCES[kind].fullmatch(text.strip()) if isinstance(text, str) and len(text) <= 300 else None
    if not match or (kind != "oci" and _ARCHIVE.search(match["name"])):
        raise BadPackageError(
            f'The "identifier" must be the name of a package in the {kind} index: '
            "no URL, git repository, file or option."
        )
    return match["name"], match["extras"], match["version"] or ""


def _version(kind: str, *candidates: Json) -> str:
    if not all(isinstance(each, str | None) for each in candidates):
        raise BadPackageError('A package\'s "version" must be text, such as "1.2.0".')
    versions = {re.sub(r"^==? ?(?=\d[^,]*$)", "", each.strip()) for each in candidates if each} - {""}
    if len(versions) > 1:
        raise BadPackageError("The package is given two different versions. Keep one.")
    version = versions.pop() if versions else ""
    if version and (len(version) > 100 or not _VERSIONS[kind].fullmatch(version) or _ARCHIVE.search(version)):
        raise BadPackageError(
            f'A package\'s "version" must be a version, "latest" or a range as {kind} writes it: '
            "no URL, git repository or file."
        )
    return version


def _runtime_choice(
    kind: str, name: str, runtime: Json, package_arguments: list[JsonObject]
) -> tuple[tuple[str, str, str], str | None]:
    """The reference after --from or --package, and the program, which may lead `package_arguments`."""
    words = [
        word
        for spec in listed(runtime, "runtimeArguments")
        for text in (spec.get("name") if spec.get("type") != "positional" else None, given(spec))
        if isinstance(text, str) and text != "true"
        for word in (text.split("=", 1) if text.startswith("--") else [text])
        if word not in _HARMLESS[kind]
    ]
    if not words:
        return (name, "", ""), None
    if words[0] in _SOURCE_FLAGS[kind] and len(words) <= 3:
        source = _reference(kind, words[1] if len(words) > 1 else name)
        if len(words) < 3 and package_arguments:
            words = [words[0], name, given(package_arguments.pop(0)) or ""]
        keys = {package_key({"registryType": kind, "identifier": each}) for each in (name, source[0])}
        if len(keys) == 1 and len(words) == 3 and _EXECUTABLE.fullmatch(words[2]):
            return source, words[2]
    allowed = ", ".join(sorted(_HARMLESS[kind]))
    naming = "".join(
        f", or {flag} with this package and then its program" for flag in _SOURCE_FLAGS[kind][:1]
    )
    raise BadPackageError(
        f'"runtimeArguments" could change what is run, so it may hold only {allowed}{naming}.'
    )

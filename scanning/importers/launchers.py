"""What a command line launches: a package, a remote behind a bridge, or a local program."""

import re
from collections.abc import Mapping, Sequence

from scanning.importers import shell
from scanning.importers.entries import Entry, UnusableError
from scanning.importers.identity import exact_version, split_image
from scanning.importers.redaction import (
    client_remote,
    is_reference,
    public_arguments,
    public_environment,
    public_link,
    public_name,
    secret_values,
    with_defaults,
)
from scanning.importers.runners import Package, package_run_by
from scanning.jsonvalue import JsonObject
from scanning.secrets import MASK, looks_like_secret

_MAX_WRAPPERS = 64

_INTERPRETERS = {"tsx", "ts-node", "node", "bun", "python", "python3", "uv"}  # run a local file
_WRAPPER_PACKAGES = {"cross-env", "dotenv-cli"}


def launched(
    name: str,
    command: str,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    *,
    keep_paths: bool = False,
) -> Entry:
    """Raises UnusableError. A path becomes a placeholder, unless it was typed to be part of the pin."""
    variables = dict(environment)
    words = shell.command_words(command, arguments, variables)
    caveat = ""
    for _ in range(_MAX_WRAPPERS):
        if not words:
            break
        if (inner := shell.unwrap(words, variables)) is not None:
            words = inner
            continue
        package = package_run_by(words, variables)
        caveat = caveat or (package.caveat if package else "")
        tool, rest = (package.name, package.arguments) if package else (shell.program(words[0]), words[1:])
        if tool in _WRAPPER_PACKAGES and rest and package:
            words = [tool, *rest]
        elif package and tool in ("node", "npm") and package.program in ("npx", "npm"):
            words = [package.program, *rest]
        elif tool == "supergateway" and (script := _values(rest, "--stdio")):
            words = shell.script_words(script[0], variables)
        elif remote := _bridged(tool, rest, variables):
            return Entry(name, remote=remote)
        elif package and tool not in _INTERPRETERS:
            return Entry(name, package=_described(package, variables, keep_paths), caveat=caveat)
        elif program := public_program(with_defaults(words[0])):
            return Entry(name, command=program)
        else:
            break
    raise UnusableError("Its command doesn't end in a program to run.")


def named_package(name: str, registry: str, spec: str) -> Entry:
    """A package given as `name`, `name@version`, `name==version` or an image reference."""
    launcher = {"npm": ["npx"], "pypi": ["uvx"], "oci": ["docker", "run"]}[registry]
    package = package_run_by([*launcher, spec], {})
    if package is None:
        raise UnusableError(f"That is not the name of a package in {registry}.")
    return Entry(name, package=_described(package, {}))


def with_version(package: JsonObject, version: str) -> JsonObject:
    """An image carries its version in its identifier."""
    registry, identifier = package["registryType"], package["identifier"]
    exact = exact_version(registry, version)
    if registry != "oci":
        return {**package, "version": exact} if exact and "version" not in package else package
    image, own = split_image(identifier)
    if own:
        return package
    suffix = f"{'@' if ':' in exact else ':'}{exact}" if exact else ""
    return {**package, "identifier": image + suffix}


def public_program(executable: str) -> str:
    executable = executable.partition("=")[0]
    is_bare = not re.search(r"[\\/]", executable)
    return MASK if is_bare and looks_like_secret(executable) else public_name(executable)


def _described(package: Package, environment: Mapping[str, str], keep_paths: bool = False) -> JsonObject:
    secrets = secret_values(environment) | secret_values(package.environment)
    if package.registry == "oci":  # a container gets only the variables that are passed to it
        environment = {name: text or environment.get(name, "") for name, text in package.environment.items()}
    described = {
        "registryType": package.registry,
        "registryBaseUrl": public_link(package.index) if package.index else None,
        "identifier": package.name,
        "transport": {"type": "stdio"},
        "runtimeArguments": _choice_of_program(package),
        "packageArguments": public_arguments(package.arguments, keep_paths=keep_paths, secrets=secrets),
        "environmentVariables": public_environment(environment),
    }
    return with_version({key: value for key, value in described.items() if value}, package.version or "")


def _choice_of_program(package: Package) -> list[JsonObject]:
    program = public_program(package.program) or package.name
    if program == package.name and not package.extras:
        return []
    flag = "--package" if package.registry == "npm" else "--from"
    return [
        {"type": "named", "name": flag, "value": package.name + package.extras},
        {"type": "positional", "value": program},
    ]


def _values(words: Sequence[str], *flags: str) -> list[str]:
    """Every value given to one of these flags."""
    found = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, equals, value = word.partition("=")
        if flag in flags:
            found.append(value if equals else following)
    return found


def _bridged(tool: str, words: list[str], environment: Mapping[str, str]) -> JsonObject | None:
    """The remote that a stdio bridge connects to."""
    if tool not in ("mcp-remote", "supergateway", "mcp-proxy"):
        return None
    operands = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if not re.match(r"-H$|--(resource|host|.*header|.*url|oauth2Bearer)", before)
    ]
    urls = (
        _values(words, "--sse", "--streamableHttp")
        or [word for word in operands if re.match(r"https?://", word)]
        or [*filter(is_reference, operands)]
    )
    if not urls:
        return None
    declared = "".join(_values(words, "--transport")[:1])
    if declared:
        transport = "sse" if declared.startswith("sse") else "streamable-http"
    elif tool == "mcp-remote":
        transport = None
    else:
        transport = "streamable-http" if _values(words, "--streamableHttp") else "sse"
    lines = (line.partition(":") for line in _values(words, "--header", "--headers", "-H"))
    headers = {name: value.strip() for name, colon, value in lines if colon or tool == "mcp-proxy"}
    if _values(words, "--oauth2Bearer"):
        headers["Authorization"] = ""
    return client_remote(urls[0], transport, headers, environment)

"""What a command line launches: a package, a remote behind a bridge, or a local program."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scanning.importers import shell
from scanning.importers.entries import Entry, UnusableError
from scanning.importers.identity import exact_version, split_image
from scanning.importers.redaction import (
    client_remote,
    public_arguments,
    public_environment,
    public_link,
    public_name,
)
from scanning.jsonvalue import JsonObject
from scanning.secrets import MASK, looks_like_secret

_MAX_WRAPPERS = 64

_NPM_SPEC = re.compile(r"(?:npm:)?((?:@\w[\w.-]*/)?\w[\w.-]*)(?:@([^:/]*))?", re.ASCII)
_PYPI_SPEC = re.compile(
    r"([A-Za-z0-9][\w.-]*)(\[[\w, -]*\])? ?(?:(?:===?|@) ?([^\s:/]+)|[<>~!][^:/]*)?", re.ASCII
)
_IMAGE = re.compile(r"[a-z0-9][\w.:/-]*(?:@sha256:[0-9a-f]{64})?", re.ASCII)
_LOCAL_FILE = re.compile(r"\.(py|[cm]?[jt]s|tgz|whl|tar\.gz|zip)$")

# Options that take a value.
_NPM_OPTIONS = """-p --package --registry --cache --userconfig --prefix --node-options --loglevel -w
    --workspace -C --dir --allow-build --reporter"""
_PYPI_OPTIONS = """--from --spec -w --with --with-editable --with-requirements -p --python --python-preference
    --index --default-index -i --index-url --extra-index-url --index-strategy -f --find-links --env-file
    --directory --project -c --constraints --overrides --cache-dir --config-file --prerelease --resolution
    --exclude-newer --keyring-provider --allow-insecure-host --refresh-package --reinstall-package -P
    --upgrade-package --link-mode --color --pip-args --python-platform"""
_ENGINE_OPTIONS = "-H --host -c --context --config -l --log-level --connection -n --namespace"
# `docker run` has about a hundred options, and all but these take a value.
_RUN_SWITCH = re.compile(
    r"-[ditPq]+|--(rm|interactive|tty|detach|init|privileged|read-only|publish-all|quiet|no-healthcheck"
    r"|oom-kill-disable|sig-proxy|disable-content-trust|replace|use-api-socket)"
)
_NPM_RUNNERS = [
    ("npx",),
    ("pnpx",),
    ("bunx",),
    ("npm", "exec"),
    ("npm", "x"),
    ("pnpm", "dlx"),
    ("yarn", "dlx"),
    ("bun", "x"),
]
_PYPI_RUNNERS = [("uvx",), ("uv", "tool", "run"), ("uv", "tool", "uvx"), ("pipx", "run")]
_INTERPRETERS = {"tsx", "ts-node", "node", "bun", "python", "python3", "uv"}  # run a local file
_WRAPPER_PACKAGES = {"cross-env", "dotenv-cli"}


@dataclass
class _Package:
    registry: str
    name: str
    version: str | None
    arguments: list[str]
    index: str = ""
    program: str = ""  # if the package has several
    extras: str = ""
    environment: dict[str, str] = field(default_factory=dict)


def launched(name: str, command: str, arguments: Sequence[str], environment: Mapping[str, str]) -> Entry:
    """Raises UnusableError."""
    variables = dict(environment)
    words = shell.command_words(command, arguments, variables)
    for _ in range(_MAX_WRAPPERS):
        if not words:
            break
        if (inner := shell.unwrap(words, variables)) is not None:
            words = inner
            continue
        package = _npm(words) or _pypi(words) or _image(words)
        tool, rest = (package.name, package.arguments) if package else (shell.program(words[0]), words[1:])
        if tool in _WRAPPER_PACKAGES and rest and package:
            words = [tool, *rest]
        elif tool == "supergateway" and (script := _values(rest, "--stdio")):
            words = shell.script_words(script[0], variables)
        elif remote := _bridged(tool, rest, variables):
            return Entry(name, remote=remote)
        elif package and tool not in _INTERPRETERS:
            return Entry(name, package=_described(package, variables))
        else:
            return Entry(name, command=public_program(words[0]))
    raise UnusableError("Its command doesn't end in a program to run.")


def named_package(name: str, registry: str, spec: str) -> Entry:
    """A package given as `name`, `name@version`, `name==version` or an image reference."""
    launcher = {"npm": ["npx"], "pypi": ["uvx"], "oci": ["docker", "run"]}[registry]
    package = _npm([*launcher, spec]) or _pypi([*launcher, spec]) or _image([*launcher, spec])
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


def _described(package: _Package, environment: Mapping[str, str]) -> JsonObject:
    if package.registry == "oci":  # a container gets only the variables that are passed to it
        environment = {name: text or environment.get(name, "") for name, text in package.environment.items()}
    described = {
        "registryType": package.registry,
        "registryBaseUrl": public_link(package.index) if package.index else None,
        "identifier": package.name,
        "transport": {"type": "stdio"},
        "runtimeArguments": _choice_of_program(package),
        "packageArguments": public_arguments(package.arguments),
        "environmentVariables": public_environment(environment),
    }
    return with_version({key: value for key, value in described.items() if value}, package.version or "")


def _choice_of_program(package: _Package) -> list[JsonObject]:
    program = public_program(package.program) or package.name
    if program == package.name and not package.extras:
        return []
    flag = "--package" if package.registry == "npm" else "--from"
    return [
        {"type": "named", "name": flag, "value": package.name + package.extras},
        {"type": "positional", "value": program},
    ]


def _run_by(
    runners: Sequence[tuple[str, ...]], valued: str, words: list[str]
) -> tuple[dict[str, str], list[str]]:
    """A runner's options and operands. Both are empty if the command is another one."""
    for runner, *subcommands in runners:
        if shell.program(words[0]) != runner:
            continue
        options, rest = shell.split_options(words[1:], valued.split())
        if rest[: len(subcommands)] == subcommands:
            more, rest = shell.split_options(rest[len(subcommands) :], valued.split())
            return options | more, rest
    return {}, []


def _first(options: Mapping[str, str], *names: str) -> str:
    return next((options[name] for name in names if options.get(name)), "")


def _npm(words: list[str]) -> _Package | None:
    options, rest = _run_by(_NPM_RUNNERS, _NPM_OPTIONS, words)
    spec = _NPM_SPEC.fullmatch(_first(options, "--package", "-p") or rest[0]) if rest else None
    if spec is None or _LOCAL_FILE.search(spec[1]):
        return None
    program = rest[0] if _first(options, "--package", "-p") else ""
    arguments = rest[2:] if rest[1:2] == ["--"] else rest[1:]
    return _Package("npm", spec[1], spec[2], arguments, _first(options, "--registry"), program)


def _pypi(words: list[str]) -> _Package | None:
    options, rest = _run_by(_PYPI_RUNNERS, _PYPI_OPTIONS, words)
    source = _first(options, "--from", "--spec")
    if not rest:  # `uv run --with X X` runs a package too
        options, rest = _run_by([("uv", "run")], _PYPI_OPTIONS, words)
        source = _first(options, "--with", "-w")
        if not rest or re.split(r"[^\w.-]", source)[0] != rest[0]:
            return None
    spec = _PYPI_SPEC.fullmatch(source or rest[0])
    if spec is None or _LOCAL_FILE.search(spec[1]):
        return None
    index = _first(options, "--index", "--default-index", "--index-url", "-i", "--extra-index-url")
    index, extras = re.sub(r"^[\w-]+=", "", index), (spec[2] or "").replace(" ", "")
    return _Package("pypi", spec[1], spec[3], rest[1:], index, rest[0] if source else "", extras)


def _image(words: list[str]) -> _Package | None:
    if shell.program(words[0]) not in ("docker", "podman", "nerdctl", "finch"):
        return None
    rest = shell.split_options(words[1:], _ENGINE_OPTIONS.split())[1]
    rest = rest[1:] if rest[:1] == ["container"] else rest
    if rest[:1] != ["run"]:
        return None
    valued = {
        word for word in rest if re.fullmatch(r"--[\w-]+|-[dit]*\w", word) and not _RUN_SWITCH.fullmatch(word)
    }
    operands = shell.split_options(rest[1:], valued)[1]
    if not operands or not _IMAGE.fullmatch(operands[0]):
        return None
    passed = (text.partition("=") for text in _values(rest[: -len(operands)], "-e", "--env"))
    return _Package(
        "oci", operands[0], None, operands[1:], environment={name: text for name, _, text in passed}
    )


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
    urls = _values(words, "--sse", "--streamableHttp") or [
        word
        for before, word in zip(["", *words], words, strict=False)
        if re.match(r"https?://|\$\{", word) and not re.match(r"--(resource|host|.*header|.*url)", before)
    ]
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

"""The package that npx, uvx, docker or one of their kin runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scanning.importers import shell
from scanning.importers.entries import UnusableError
from scanning.importers.options import Options, given, split_options
from scanning.importers.redaction import with_defaults
from scanning.packages.spec import normal_name

_NPM_SPEC = re.compile(r"(?:npm:)?((?:@\w[\w.-]*/)?\w[\w.-]*)(?:@([^:/]*))?", re.ASCII)
_PYPI_SPEC = re.compile(
    r"([A-Za-z0-9][\w.-]*)(\[[\w, -]*\])? ?(?:(?:===?|@) ?([^\s:/]+)|[<>~!][^:/]*)?", re.ASCII
)
_IMAGE = re.compile(r"[a-z0-9][\w.:/-]*(?:@sha256:[0-9a-f]{64})?", re.ASCII)
_LOCAL_FILE = re.compile(r"\.(py|[cm]?[jt]s|tgz|whl|tar\.gz|zip)$")

# For each family, the options that take a value, and those that don't.
_NPM_OPTIONS = (
    r"-[pwCc]|--(package|call|(@[\w.-]+:)?registry|cache|(user|global)config|prefix|node-options|loglevel"
    r"|workspace|dir|allow-build|reporter|otp|tag|before|(https-)?proxy|noproxy|cafile|(script-)?shell"
    r"|omit|include|//.*|_auth\w*)",
    r"-[yqsdg]+|--(yes|no|no-.*|quiet|silent|verbose|bun|force|offline|prefer-(offline|online)"
    r"|ignore-(existing|scripts)|legacy-peer-deps|workspaces)",
)
_DENO_OPTIONS = (r"-[cL]|--(config|import-map|cert|location|seed|log-level|ext|preload)", ".*")
_PYPI_OPTIONS = (
    r"-[wpifcbPC]|--(from|spec|with(-editable|-requirements)?|python(-preference|-platform)?|[\w-]*package"
    r"|(default-)?index|(extra-)?index-url|(index|fork)-strategy|find-links|env-file|directory|project"
    r"|(build-)?constraints?|overrides?|cache-dir|config-(file|settings?)|prerelease|resolution|exclude-newer"
    r"|keyring-provider|(allow-insecure|trusted)-host|link-mode|color|pip-args|torch-backend|extra"
    r"|((only|no|upgrade)-)?group|tls-ca-store)",
    r"-[qvnUmse]+|-[pP].+|--(no-.*|all-.*|quiet|verbose|isolated|offline|upgrade|reinstall|refresh|lfs"
    r"|native-tls|system-certs|managed-python|compile-bytecode|preview|frozen|locked|active|exact|script"
    r"|module|path|editable|system-site-packages)",
)
_ENGINE_OPTIONS = r"-[Hcln]|--(host|context|config|log-level|connection|namespace)"
_RUN_OPTIONS = (
    r"-[dit]*[acehlmpuvw]|--(env|env-file|volumes?(-from|-driver)?|mount|tmpfs|name|net(work)?(-alias)?|publish"
    r"|expose|pull|platform|user|userns|workdir|entrypoint|add-host|hostname|domainname|label(-file)?|link|gpus"
    r"|restart|runtime|ipc|pid|uts|ip6?|attach|ulimit|sysctl|secret|pod|arch|os|tz|cidfile|authfile|creds"
    r"|annotation|isolation|(cpu|memory|dns|device|cgroup|blkio)[\w-]*"
    r"|(cap|security|log|stop|health|shm|pids|group|mac|storage)-[\w-]+)",
    r"-[ditPq]+|-[acehlmpuvw].+|--(rmi?|interactive|tty|detach|init|privileged|read-only(-tmpfs)?|publish-all"
    r"|quiet|no-.*|oom-kill-disable|sig-proxy|disable-content-trust|replace|use-api-socket|tls-verify"
    r"|env-host|http-proxy)",
)
_NPM_RUNNERS = ["npx", "pnpx", "bunx", "npm exec", "npm x", "pnpm dlx", "yarn dlx", "bun x"]
_PYPI_RUNNERS = ["uvx", "uv tool run", "uv tool uvx", "pipx run"]
_TOOLCHAIN = {"node", "npm", "typescript", "tsx", "ts-node"}

# Options, and variables in capitals, that name an index.
_INDEX = {
    "npm": r"--(@.+:)?registry|(NPM_CONFIG|PNPM_CONFIG|BUN_CONFIG|YARN)_(@.+:)?REGISTRY"
    r"|YARN_NPM_REGISTRY_SERVER",
    "pypi": r"-[if]|--((default-)?index|(extra-)?index-url|find-links)"
    r"|(UV|PIP)_((DEFAULT_)?INDEX|(EXTRA_)?INDEX_URL|FIND_LINKS)",
}
# Those that can bring in other code in another way.
_OTHER_CODE = {
    "npm": r"--((user|global)config|node-options|import-map|preload)|NPM_CONFIG_(USER|GLOBAL)CONFIG",
    "pypi": r"--(with-(editable|requirements)|overrides?|config-file|pip-args)"
    r"|UV_OVERRIDE|(UV|PIP)_CONFIG_FILE",
}


@dataclass
class Package:
    registry: str
    name: str
    version: str | None
    arguments: list[str]
    program: str = ""  # if the package has several
    extras: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    index: str = ""
    caveat: str = ""  # as an Entry's


def package_run_by(words: list[str], environment: Mapping[str, str]) -> Package | None:
    """Raises UnusableError if it can't be told which package that is."""
    resolved = [*map(with_defaults, words)]
    package = _npm(resolved, environment) or _pypi(resolved, environment) or _image(resolved)
    if package and package.arguments == resolved[(start := len(words) - len(package.arguments)) :]:
        package.arguments = words[start:]  # an argument's default may be a secret
        if any(package.name in new != old for old, new in zip(words[1:start], resolved[1:], strict=False)):
            package.caveat = package.caveat or "A variable chooses what it runs."
    return package


def _run_by(runners: Sequence[str], known: tuple[str, str], words: list[str]) -> tuple[Options, list[str]]:
    """A runner's options and operands. Both are empty if the command is another one."""
    for runner, *subcommands in map(str.split, runners):
        if shell.program(words[0]) != runner:
            continue
        options, rest = split_options(words[1:], known[0]) if subcommands else ([], words[1:])
        if rest[: len(subcommands)] == subcommands:
            more, rest = split_options(rest[len(subcommands) :], *known)
            return options + more, rest
    return [], []


def _npm(words: list[str], environment: Mapping[str, str]) -> Package | None:
    options, rest = _run_by(_NPM_RUNNERS, _NPM_OPTIONS, words)
    if shell.program(words[0]) == "deno":
        options, rest = _run_by(["deno run", "deno x", "deno"], _DENO_OPTIONS, words)
        if not rest or not rest[0].startswith("npm:"):
            return None
    sources = given(options, "-p|--package")
    if sources and not rest and (script := given(options, "-c|--call")):
        rest = shell.script_words(script[0], {})
    if not rest:
        return None
    spec = _NPM_SPEC.fullmatch(_provider(sources, rest[0]) if sources else rest[0])
    if spec is None or _LOCAL_FILE.search(spec[1]):
        return None
    arguments = rest[2:] if rest[1:2] == ["--"] else rest[1:]
    package = Package("npm", spec[1], spec[2], arguments, rest[0] if sources else "")
    return _with_origin(package, options, environment, has_company=len(set(sources)) > 1)


def _pypi(words: list[str], environment: Mapping[str, str]) -> Package | None:
    options, rest = _run_by(_PYPI_RUNNERS, _PYPI_OPTIONS, words)
    source = "".join(given(options, "--from|--spec")[-1:])
    added = given(options, "-w|--with")
    if not rest and any(re.match("-w$|--with", word) for word in words):  # `uv run --with X X` runs X too
        options, rest = _run_by(["uv run"], _PYPI_OPTIONS, words)
        added = [
            each for text in given(options, "-w|--with") for each in re.split(r",(?=\w)(?![^[]*\])", text)
        ]
        source = next((each for each in added if rest and _short_name(each) == normal_name(rest[0])), "")
        if not source:
            return None
        added.remove(source)
    spec = _PYPI_SPEC.fullmatch(source or rest[0]) if rest else None
    if spec is None or _LOCAL_FILE.search(spec[1]):
        return None
    extras = (spec[2] or "").replace(" ", "")
    package = Package("pypi", spec[1], spec[3], rest[1:], rest[0] if source else "", extras)
    return _with_origin(package, options, environment, has_company=bool(added))


def _short_name(spec: str) -> str:
    return normal_name(re.split(r"[^\w.-]", re.sub(r"^@[\w.-]+/", "", spec))[0])


def _provider(sources: list[str], program: str) -> str:
    """Which of the packages that npx installs has the program."""
    named = [each for each in sources if _short_name(each) == normal_name(program)]
    likely = named or [each for each in sources if _short_name(each) not in _TOOLCHAIN] or sources[:1]
    if len(set(likely)) > 1:
        raise UnusableError("It installs several packages. Submit the one that is the server by hand.")
    return likely[0]


def _with_origin(
    package: Package, options: Options, environment: Mapping[str, str], has_company: bool
) -> Package:
    settings = [*options, *((name.upper(), value) for name, value in environment.items() if value)]
    if indexes := given(settings, _INDEX[package.registry]):
        own_scope = given(settings, rf"(?i).*{re.escape(package.name.partition('/')[0])}:registry")
        package.index = re.sub(r"^[\w-]+=", "", (own_scope or indexes)[0]).partition(" ")[0]
        package.caveat = "It is installed from an index of its own, where this name may be other code."
    elif has_company or given(settings, _OTHER_CODE[package.registry]):
        package.caveat = "Its launcher adds packages or settings that can change the code."
    return package


def _image(words: list[str]) -> Package | None:
    if shell.program(words[0]) not in ("docker", "podman", "nerdctl", "finch"):
        return None
    rest = split_options(words[1:], _ENGINE_OPTIONS)[1]
    rest = rest[1:] if rest[:1] == ["container"] else rest
    if rest[:1] != ["run"]:
        return None
    options, operands = split_options(rest[1:], *_RUN_OPTIONS)
    if not operands or not _IMAGE.fullmatch(operands[0]):
        return None
    passed = (text.partition("=") for text in given(options, "-[dit]*e|--env"))
    package = Package(
        "oci", operands[0], None, operands[1:], environment={name: text for name, _, text in passed}
    )
    if given(options, "--entrypoint"):
        package.caveat = "It replaces the image's entrypoint."
    return package

"""Where npm, uv and pip are told to find packages, and with which credentials and certificates."""

import base64
import configparser
import netrc
import re
import sys
import tempfile
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from scanning.packages import tools
from scanning.packages.records import PackageError

_ASK_SECONDS = 20.0
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE")


@dataclass
class Configuration:
    npm: dict[str, str] = field(default_factory=dict)  # URL by "@scope", and by "" for the rest
    pypi: list[str] = field(default_factory=list)  # in order of priority, so the default one is last
    authorization: dict[str, str] = field(default_factory=dict, repr=False)  # header by URL prefix
    ca_files: list[str] = field(default_factory=list)
    ca_text: str = ""
    proxies: dict[str, str] = field(default_factory=dict, repr=False)  # by scheme, and "no"
    search_path: str = ""

    def add_url(self, url: str) -> str:
        """Returns an index's URL without its credentials, which are kept."""
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise PackageError("A package index in npm's, uv's or pip's settings is not an http(s) URL.")
        host = parts.netloc.rpartition("@")[2].lower()
        origin = f"{parts.scheme}://{host.removesuffix(':443' if parts.scheme == 'https' else ':80')}"
        if parts.username:
            self.authorization[f"{origin}/"] = _basic(unquote(parts.username), unquote(parts.password or ""))
        return f"{origin}{parts.path.rstrip('/')}/"


def read_configuration(environment: Mapping[str, str]) -> Configuration:
    found = Configuration(search_path=environment.get("PATH", ""))
    found.ca_files = [environment[name] for name in _CERTIFICATE_VARIABLES if environment.get(name)]
    for scheme in ("http", "https", "no"):
        if proxy := environment.get(f"{scheme}_proxy") or environment.get(f"{scheme.upper()}_PROXY"):
            found.proxies[scheme] = proxy
    home = Path(environment.get("HOME") or "/nonexistent")
    try:
        _read_npm(found, environment, home)
        _read_python(found, environment, home)
    except (ValueError, KeyError, configparser.Error, netrc.NetrcParseError) as error:
        # The error's own text may quote a line that holds a password.
        raise PackageError(
            f"npm's, uv's or pip's settings can't be read ({type(error).__name__}). Check their syntax."
        ) from None
    return found


def _basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _text(path: Path | str | None) -> str:
    try:
        return Path(path).read_text("utf-8-sig") if path else ""
    except OSError:
        return ""
    except UnicodeError:
        raise PackageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _ask(argv: list[str], environment: Mapping[str, str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        return tools.run(argv, Path(folder), {"HOME": folder, **environment}, _ASK_SECONDS)


def _read_npm(found: Configuration, environment: Mapping[str, str], home: Path) -> None:
    variables = {
        key if (key := name[len("npm_config_") :]).startswith("//") else key.lower().replace("_", "-"): value
        for name, value in environment.items()
        if name.lower().startswith("npm_config_") and value
    }
    defaults: dict[str, str] = {}
    with suppress(PackageError):  # only npm knows its built-in index, and where its global file is
        npm = tools.node_program("npm", found.search_path)
        for_npm = {**environment, "npm_config_logs_max": "0", "npm_config_update_notifier": "false"}
        keys = ["globalconfig"] if "registry" in variables else ["globalconfig", "registry"]
        defaults = _npmrc(_ask([npm, "config", "get", "prefix", *keys], for_npm), {})
    files = (defaults.get("globalconfig"), variables.get("userconfig") or home / ".npmrc")
    settings = defaults | _npmrc("\n".join(map(_text, files)), environment) | variables

    for key, value in settings.items():
        if key == "registry" or key.endswith(":registry"):
            found.npm[key.rpartition(":")[0]] = found.add_url(value)
    for key, value in settings.items():
        prefix, _, kind = key.rpartition(":")
        if kind == "_password":
            header = _basic(settings.get(f"{prefix}:username", ""), base64.b64decode(value).decode())
        elif kind in ("_authToken", "_auth"):
            header = f"{'Bearer' if kind == '_authToken' else 'Basic'} {value}"
        else:
            continue
        for url in found.npm.values():
            scoped = found.add_url(f"{urlsplit(url).scheme}:{prefix}") if prefix.startswith("//") else None
            if scoped and urlsplit(scoped).netloc == urlsplit(url).netloc:
                found.authorization[scoped] = header
    found.ca_files += filter(None, [settings.get("cafile")])
    found.ca_text = settings.get("ca", "").replace("\\n", "\n").removeprefix("null")
    for scheme, key in (("http", "proxy"), ("https", "https-proxy"), ("no", "noproxy")):
        if settings.get(key) not in (None, "", "null", "false"):
            found.proxies.setdefault(scheme, settings[key])


def _npmrc(text: str, environment: Mapping[str, str]) -> dict[str, str]:
    text = re.sub(r"\$\{(\w+)\??\}", lambda match: environment.get(match[1], ""), text)
    settings: dict[str, str] = {}
    for key, value in re.findall(r"(?m)^[ \t]*([^#;=\s]+)[ \t]*=[ \t]*(.*?)\s*?$", text):
        value = value[1:-1] if value[:1] in ("'", '"') else re.split(r"\s[;#]", value)[0].strip()
        if key == "ca[]":
            key, value = "ca", f"{settings.get('ca', '')}\n{value}"
        settings[key] = value
    return settings


def _read_python(found: Configuration, environment: Mapping[str, str], home: Path) -> None:
    user = Path(environment.get("XDG_CONFIG_HOME") or home / ".config")
    pip = _pip_settings(environment, home, user)
    found.ca_files += filter(None, [pip.get("cert")])
    default, extras = _uv_indexes(environment, user)
    default = default or pip.get("index-url") or _built_in_index()
    extras = extras or pip.get("extra-index-url", "").split()
    # A gateway couldn't install from a folder of this machine, so such an extra index is left out.
    for entry in (*(each for each in extras if re.search("https?://", each)), default):
        name, url = re.findall(r"(?s)^(?:([\w.-]+)=)?(.*)", entry)[0]
        found.pypi.append(url := found.add_url(url))
        origin = "/".join(url.split("/")[:3]) + "/"
        prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}_"
        login = environment.get(f"{prefix}USERNAME", ""), environment.get(f"{prefix}PASSWORD", "")
        if any(login):
            found.authorization[origin] = _basic(*login)
        with suppress(OSError):
            logins = netrc.netrc(environment.get("NETRC") or home / ".netrc")
            if saved := logins.hosts.get(urlsplit(url).hostname or ""):
                found.authorization.setdefault(origin, _basic(saved[0], saved[2] or ""))


def _pip_settings(environment: Mapping[str, str], home: Path, user: Path) -> dict[str, str]:
    chosen = environment.get("PIP_CONFIG_FILE")
    folders = ("/etc/xdg/pip", "/etc", home / ".pip", home / "Library/Application Support/pip", user / "pip")
    files = [*(Path(folder, "pip.conf") for folder in (*folders, sys.prefix)), chosen]
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
    for path in [] if chosen == "/dev/null" else files:
        parser.read_string(_text(path))
    pairs = [pair for name in ("global", "install") if name in parser for pair in parser.items(name)]
    pairs += [(name[4:], value) for name, value in environment.items() if name.startswith("PIP_")]
    return {key.lower().replace("_", "-"): value for key, value in pairs if value}


def _uv_indexes(environment: Mapping[str, str], user: Path) -> tuple[str | None, list[str]]:
    """The default index and those that come before it, each as `url` or `name=url`."""
    default = environment.get("UV_DEFAULT_INDEX") or environment.get("UV_INDEX_URL")
    extras = f"{environment.get('UV_INDEX', '')} {environment.get('UV_EXTRA_INDEX_URL', '')}".split()
    chosen = environment.get("UV_CONFIG_FILE")
    files = [Path(chosen)] if chosen else [user / "uv/uv.toml", Path("/etc/uv/uv.toml")]
    for path in [] if environment.get("UV_NO_CONFIG") else files:
        settings = tomllib.loads(_text(path))
        for index in settings.get("index", []):
            entry = f"{index['name']}={index['url']}" if "name" in index else index["url"]
            if index.get("default"):
                default = default or entry
            elif not index.get("explicit"):
                extras.append(entry)
        for table in (settings.get("pip", {}), settings):
            default = default or table.get("index-url")
            extras += table.get("extra-index-url", [])
    return default, extras


def _built_in_index() -> str:
    options = ["--emit-index-url", "--no-header", "--no-config", "--no-cache", "--offline"]
    return _ask([tools.uv(), "pip", "compile", "-", *options, "--python", str(tools.PYTHON)], {}).split()[1]

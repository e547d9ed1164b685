"""The PINLEDGER_ settings, read once and checked. See docs/settings.md."""

import csv
import errno
import math
import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from ipaddress import ip_network
from pathlib import Path
from typing import Self
from urllib.parse import SplitResult, unquote, urlsplit

import platformdirs

from registry.sso import Oidc
from scanning.errors import ScanningError
from scanning.outbound import OutboundPolicy, Proxy
from scanning.outbound.addresses import Network
from scanning.outbound.trust import read_bundle

_PREFIX = "PINLEDGER_"
_MIN_KEY_LENGTH = 32
_MAX_SECONDS = 10 * 365 * 86_400
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


class ConfigError(Exception):
    """A setting can't be used. The text names it, and never quotes a value that may hold a password."""


@dataclass(frozen=True)
class Config:
    data_dir: Path
    database_url: str | None = field(repr=False)
    redis_url: str | None = field(repr=False)
    base_url: str | None
    email_url: str | None = field(repr=False)
    email_from: str | None
    outbound: OutboundPolicy
    trusted_proxies: tuple[Network, ...]
    check_interval: float
    max_unverified: float
    public_catalog: bool
    offline: bool
    sandbox_socket: str | None
    advisory_url: str | None
    sigstore_url: str | None
    sigstore_root: Path | None
    provenance_tiers: tuple[str, ...]
    allow_lost_keys: bool
    oidc: Oidc | None
    log_format: str
    metrics_token: str | None = field(repr=False)
    secret_key: str = field(repr=False)
    encryption_keys: tuple[str, ...] = field(repr=False)  # the first encrypts

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self:
        """Creates the data folder and its keys, but only once every other setting has passed."""
        read = _Reader(environment)
        data_dir = read.data_dir()
        secret_keys, encryption_keys = read.keys("SECRET_KEY", split=False), read.keys("ENCRYPTION_KEYS")
        config = cls(
            data_dir=data_dir,
            database_url=read.url("DATABASE_URL", "postgresql", "postgres", needs_host=False),
            redis_url=read.url("REDIS_URL", "redis", "rediss"),
            base_url=read.base_url(),
            email_url=read.url("EMAIL_URL", "smtp", "smtp+tls", "smtp+ssl"),
            email_from=read.email_from(),
            outbound=read.outbound(),
            trusted_proxies=read.networks("TRUSTED_PROXIES"),
            check_interval=read.seconds("CHECK_INTERVAL", 300),
            max_unverified=read.seconds("MAX_UNVERIFIED", 259_200),
            public_catalog=read.boolean("PUBLIC_CATALOG"),
            offline=read.boolean("OFFLINE"),
            sandbox_socket=read.text("SANDBOX_SOCKET"),
            advisory_url=read.url("ADVISORY_URL", "https", "http"),
            sigstore_url=read.url("SIGSTORE_URL", "https", "http"),
            sigstore_root=read.file("SIGSTORE_ROOT"),
            provenance_tiers=read.choices("REQUIRE_PROVENANCE", "low", "medium", "high"),
            allow_lost_keys=read.boolean("ALLOW_LOST_KEYS"),
            oidc=read.oidc(),
            log_format=read.choice("LOG_FORMAT", "text", "json"),
            metrics_token=next(iter(read.keys("METRICS_TOKEN", split=False)), None),
            secret_key=(secret_keys or stored_keys(data_dir / "secret.key"))[0],
            encryption_keys=encryption_keys or stored_keys(data_dir / "encryption.keys"),
        )
        if config.database_url is None:
            _make_private_database(data_dir / "pinledger.sqlite3")
        return config

    @property
    def secret_values(self) -> set[str]:
        urls = (self.database_url, self.redis_url, self.email_url, self.advisory_url, self.sigstore_url)
        passwords = [urlsplit(url).password or "" for url in urls if url]
        keys = [self.secret_key, *self.encryption_keys, self.metrics_token or ""]
        keys += [self.oidc.client_secret] if self.oidc else []
        return {*keys, *passwords, *map(unquote, passwords)} - {""}


def outbound_policy(environment: Mapping[str, str] = os.environ) -> OutboundPolicy:
    """For a command that must not create the data folder."""
    return _Reader(environment).outbound()


def stored_keys(path: Path) -> tuple[str, ...]:
    """The keys in a file, one a line. A missing file is made, once, however many processes start together."""
    with _in_data_dir(path):
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                print(secrets.token_urlsafe(48), file=draft, flush=True)
                os.fsync(draft.fileno())
                with suppress(FileExistsError):  # another process won
                    os.link(draft.name, path)
        keys = tuple(path.read_text(errors="replace").split())
    if not keys or min(map(len, keys)) < _MIN_KEY_LENGTH:
        raise ConfigError(f"{path} is empty or cut short. Restore it from a backup.")
    return keys


def _make_private_database(path: Path) -> None:
    """SQLite gives its journal files the mode of the database file."""
    with _in_data_dir(path):
        with suppress(FileExistsError):  # closing an existing file would drop this process's SQLite locks
            path.touch(mode=0o600, exist_ok=False)
        if not (os.access(path, os.R_OK | os.W_OK) and os.access(path.parent, os.W_OK)):
            raise PermissionError(errno.EACCES, "this user can't write to it, or to the database in it")
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)


@contextmanager
def _in_data_dir(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise ConfigError(f"{_PREFIX}DATA_DIR: can't use {path.parent}: {cause}.") from None


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except ScanningError as error:
        raise ConfigError(f"{_PREFIX}{name}: {error}") from None


class _Reader:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    def text(self, name: str) -> str | None:
        return self._environment.get(_PREFIX + name, "").strip() or None

    def data_dir(self) -> Path:
        text = self.text("DATA_DIR") or platformdirs.user_data_dir("pinledger")
        try:
            return Path(text).expanduser().absolute()
        except RuntimeError:
            raise ConfigError(f"{_PREFIX}DATA_DIR: {text!r} names an unknown home folder.") from None

    def boolean(self, name: str) -> bool:
        text = self.text(name) or "false"
        if text.lower() not in _BOOLEANS:
            raise ConfigError(f"{_PREFIX}{name} must be true or false, not {text!r}.")
        return _BOOLEANS[text.lower()]

    def file(self, name: str) -> Path | None:
        text = self.text(name)
        if text is not None and not Path(text).expanduser().is_file():
            raise ConfigError(f"{_PREFIX}{name} must name a file, and {text!r} isn't one.")
        return None if text is None else Path(text).expanduser().absolute()

    def choice(self, name: str, *allowed: str) -> str:
        """The first is the default."""
        text = self.text(name) or allowed[0]
        if text.lower() not in allowed:
            raise ConfigError(f"{_PREFIX}{name} must be {' or '.join(allowed)}, not {text!r}.")
        return text.lower()

    def choices(self, name: str, *allowed: str) -> tuple[str, ...]:
        chosen = tuple((self.text(name) or "").lower().replace(",", " ").split())
        if not set(chosen) <= set(allowed):
            raise ConfigError(f"{_PREFIX}{name} must be any of {', '.join(allowed)}, separated by commas.")
        return chosen

    def seconds(self, name: str, default: float) -> float:
        text = self.text(name)
        try:
            value = default if text is None else float(text)
        except ValueError:
            value = math.nan
        if not 0 < value <= _MAX_SECONDS:
            raise ConfigError(
                f"{_PREFIX}{name} must be a number of seconds above 0 and under ten years, "
                f"such as {default}, not {text!r}."
            )
        return value

    def url(self, name: str, *schemes: str, needs_host: bool = True) -> str | None:
        text = self.text(name)
        if text is None:
            return None
        parts = _split(text)
        if parts is None or parts.scheme not in schemes or (needs_host and not parts.hostname):
            forms = " or ".join(f"{scheme}://" for scheme in schemes)
            raise ConfigError(
                f"{_PREFIX}{name} must be a URL that starts with {forms}, then a host and an optional port. "
                "Percent-encode any punctuation in a password."
            )
        return text

    def base_url(self) -> str | None:
        text = self.url("BASE_URL", "https", "http")
        if text is None:
            return None
        parts = urlsplit(text)
        if parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc:
            raise ConfigError(
                f"{_PREFIX}BASE_URL must be a scheme and a host, with an optional port, and no path."
            )
        return f"{parts.scheme}://{parts.netloc.lower()}"

    def email_from(self) -> str | None:
        text = self.text("EMAIL_FROM")
        if text is not None and not ("@" in text and text.isprintable()):
            raise ConfigError(f"{_PREFIX}EMAIL_FROM must be a mail address, not {text!r}.")
        return text

    def outbound(self) -> OutboundPolicy:
        with _reading("ALLOWED_NETWORKS"):
            policy = OutboundPolicy.parse(self.text("ALLOWED_NETWORKS") or "")
        if address := self.text("PROXY_URL"):
            with _reading("PROXY_URL"):
                proxy = Proxy.parse(address)
            with _reading("NO_PROXY"):
                policy = replace(policy, proxy=proxy.except_for(self.text("NO_PROXY") or ""))
        if bundle := self.file("CA_BUNDLE"):
            with _reading("CA_BUNDLE"):
                read_bundle(str(bundle))
            policy = replace(policy, ca_bundle=str(bundle))
        return policy

    def networks(self, name: str) -> tuple[Network, ...]:
        try:
            return tuple(map(ip_network, (self.text(name) or "").replace(",", " ").split()))
        except ValueError as error:
            raise ConfigError(f"{_PREFIX}{name} must list addresses or CIDRs: {error}.") from None

    def names(self, name: str) -> tuple[str, ...]:
        """Separated by commas or lines. One that holds a comma goes in double quotes."""
        rows = csv.reader((self.text(name) or "").splitlines(), skipinitialspace=True)
        return tuple(cell.strip() for row in rows for cell in row if cell.strip())

    def oidc(self) -> Oidc | None:
        issuer = self.url("OIDC_ISSUER", "https", "http")
        client_id, secret = self.text("OIDC_CLIENT_ID"), self.text("OIDC_CLIENT_SECRET")
        if not (issuer or client_id or secret):
            return None
        if not (issuer and client_id and secret):
            raise ConfigError(f"Single sign-on needs {_PREFIX}OIDC_ISSUER, _CLIENT_ID and _CLIENT_SECRET.")
        parts = urlsplit(issuer)
        if parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
            raise ConfigError(f"{_PREFIX}OIDC_ISSUER must start with https://, unless it is on loopback.")
        roles = {role: self.names(f"OIDC_{role.upper()}S") for role in ("admin", "reviewer", "member")}
        pairs = [(e, "", "") if e.endswith("*") else e.rpartition("=") for e in self.names("OIDC_TEAMS")]
        teams = tuple((group.strip(), team.strip()) for group, _, team in pairs)
        if not all(group and "=*" not in group and (team or group.endswith("*")) for group, team in teams):
            raise ConfigError(f"{_PREFIX}OIDC_TEAMS must list GROUP=TEAM or PREFIX*, separated by commas.")
        if not (teams or any(roles.values())):
            raise ConfigError(f"Say who may sign in: {_PREFIX}OIDC_ADMINS, _REVIEWERS, _MEMBERS or _TEAMS.")
        scopes = ("openid", "profile", "email", *(self.text("OIDC_SCOPES") or "").replace(",", " ").split())
        issuer = issuer.removesuffix("/.well-known/openid-configuration").rstrip("/")
        return Oidc(issuer, client_id, secret, scopes, self.text("OIDC_CLAIM") or "groups", roles, teams)

    def keys(self, name: str, *, split: bool = True) -> tuple[str, ...]:
        text = self.text(name)
        if text is None:
            return ()
        keys = tuple(key.strip() for key in text.split(",")) if split else (text,)
        if min(map(len, keys)) < _MIN_KEY_LENGTH:
            raise ConfigError(
                f"{_PREFIX}{name} needs random text of at least {_MIN_KEY_LENGTH} characters. "
                "Make some with: openssl rand -hex 32"
            )
        return keys


def _split(url: str) -> SplitResult | None:
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018 (raises on a bad port)
    except ValueError:
        return None
    # Punctuation in a password ended the host early, so errors about the rest would quote the password.
    return None if "@" in parts.path + parts.query + parts.fragment else parts

"""What `doctor` tests. None repairs anything, or contacts anything that isn't configured or registered.

Import it after the settings load.
"""

import asyncio
import shutil
import smtplib
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from django.conf import settings
from django.core.checks import Tags, run_checks
from django.core.exceptions import ValidationError
from django.core.mail import get_connection, send_mail
from django.core.validators import validate_email
from django.db import DatabaseError, connection, transaction
from django.db.models import F, Max
from django.utils import timezone

from registry import broker  # noqa: F401 (loaded here, since threads that import together can fail)
from registry.catalog import consumers
from registry.checks.package_sources import sources
from registry.cli import BadInput, background, database
from registry.cli.startup import one_line
from registry.models import Delivery, EndpointKind, Installation, Ledger, Watch
from registry.notifications.mail import hang_up
from registry.web.health import UNREADY, sight, unready_reasons
from scanning.limits import MIB
from scanning.outbound import BadUrlError, OutboundError, Url
from scanning.outbound.dialer import Dialer
from scanning.outbound.syntax import Origin

_LEAST_FREE_MIB = 100
_SAMPLE_HOSTS = 5
_FIXES = {
    "postgresql": "Check that PostgreSQL runs, PINLEDGER_DATABASE_URL, and that nothing holds it locked.",
    "sqlite": "Check the data folder's disk, and that no other program holds the database locked.",
    "broker": "Check that Redis runs, and the host, port and password in PINLEDGER_REDIS_URL.",
    "mail": "Check that the mail server runs, and the scheme, host and port in PINLEDGER_EMAIL_URL.",
    "sandbox": "Until it works, packages can't be read. See docs/sandbox.md.",
    "outbound": "Check DNS, the firewall and PINLEDGER_PROXY_URL. See docs/networks.md.",
}


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    fix: str | None = None  # when the detail doesn't say


def unanswered(part: str, seconds: int) -> Finding:
    return Finding(
        "failed", f"No answer came within {seconds} s.", _FIXES.get(part, _FIXES[connection.vendor])
    )


def needs_database() -> Finding:
    return Finding("skipped", "It needs the database.")


def check_settings() -> Finding:
    base_url = settings.PINLEDGER.base_url
    if base_url is None:
        return Finding("ok", "PINLEDGER_BASE_URL is unset, so links use the bound address.")
    messages = run_checks(tags=[Tags.security], include_deployment_checks=True)
    warned = {message.id for message in messages if not message.is_silenced()}
    if "security.W012" in warned:
        fix = "Put a TLS proxy in front, and start PINLEDGER_BASE_URL with https://."
        return Finding("warning", f"Passwords and tokens reach {base_url} unencrypted.", fix)
    if "security.W009" in warned:
        fix = "Make another with `openssl rand -hex 32`. That signs everybody out."
        return Finding("warning", "PINLEDGER_SECRET_KEY is short or repetitive.", fix)
    if base_url.startswith("https:") and not settings.PINLEDGER.trusted_proxies:
        detail = "No proxy is trusted, so every client seems to have the proxy's address, and gets no HSTS."
        return Finding("warning", detail, "Put the proxy's address in PINLEDGER_TRUSTED_PROXIES.")
    return Finding("ok", f"The registry's address is {base_url}.")


def check_database() -> Finding:
    is_embedded = connection.vendor == "sqlite"
    try:
        database.prepare("never")
        with transaction.atomic():
            Installation.objects.update(bound_url=F("bound_url"))
            transaction.set_rollback(True)
    except DatabaseError as error:
        fix = _FIXES["sqlite"] if is_embedded else "Connect to the primary, as the owner of the tables."
        return Finding("failed", database.unusable(error).message, fix)
    except BadInput as refusal:
        is_unreachable = not is_embedded and refusal.__context__ is not None  # psycopg's error
        return Finding("failed", refusal.message, _FIXES["postgresql"] if is_unreachable else None)
    if not is_embedded:
        return Finding("ok", "PostgreSQL is up to date, and takes writes.")
    folder = settings.PINLEDGER.data_dir
    if (free := shutil.disk_usage(folder).free // MIB) < _LEAST_FREE_MIB:
        return Finding(
            "warning", f"{folder} has {free} MiB free.", "Make room, or no change can be recorded."
        )
    return Finding("ok", f"SQLite in {folder} is up to date, and takes writes.")


def check_keys() -> Finding:
    database.refuse_missing_keys()
    if settings.PINLEDGER.allow_lost_keys:
        fix = "Unset it once the lost credentials have been entered again."
        return Finding("warning", "PINLEDGER_ALLOW_LOST_KEYS is set, so a wrong key goes unnoticed.", fix)
    return Finding("ok", "Every stored secret's key is here.")


def check_broker() -> Finding:
    try:
        background.check_broker()
    except BadInput as refusal:
        return Finding("failed", refusal.message, _FIXES["broker"])
    return Finding(
        "ok", "Redis answers." if settings.PINLEDGER.redis_url else "It is inside `pinledger serve`."
    )


def check_workers() -> Finding:
    seen = sight()
    reasons = [reason for reason in unready_reasons(seen, Ledger.get()) if reason != "restore_unconfirmed"]
    if reasons:
        return Finding("failed", UNREADY[reasons[0]])
    assert seen.installation.worker_seen_at
    seconds = max(0, (timezone.now() - seen.installation.worker_seen_at).total_seconds())
    return Finding("ok", f"A worker ran {seconds:.0f} s ago, and no check is late.")


def check_catalog() -> Finding:
    ledger = Ledger.get()
    if ledger.restored_at:
        return Finding("failed", UNREADY["restore_unconfirmed"])
    if behind := consumers.gateways_behind().filter(is_link=False).exclude(pulled_at=None).count():
        detail = (
            f"Serial {ledger.serial} is served. Gateways that haven't pulled their last change: {behind}."
        )
        return Finding(
            "warning", detail, "The Gateways page names them. Restart them, or revoke their tokens."
        )
    return Finding("ok", f"Serial {ledger.serial} is served.")


def check_outbox() -> Finding:
    failing = Delivery.objects.filter(due_at__isnull=False).exclude(error="")
    latest = failing.select_related("webhook").order_by("due_at").last()
    if latest is None:
        return Finding("ok", "No message is failing.")
    receiver = f"{latest.channel} {latest.webhook.name}" if latest.webhook else "mail"
    detail = f"Messages that keep failing: {failing.count()}. The last, to {receiver}: {latest.error}"
    return Finding("warning", detail, "Repair the receiver. They are tried again by themselves.")


def require_mail_address(address: str) -> None:
    try:
        validate_email(address)
    except ValidationError:
        raise BadInput(f"--mail-to must be a mail address, not {address!r}.") from None
    if not settings.PINLEDGER.email_url:
        raise BadInput("--mail-to needs PINLEDGER_EMAIL_URL, which is unset.")


def check_mail(recipient: str | None) -> Finding:
    if not settings.PINLEDGER.email_url:
        detail = "Mail is off, so notices show only in the web inbox."
        return Finding("warning", detail, "Set PINLEDGER_EMAIL_URL.")
    server, mailer = f"{settings.EMAIL_HOST}:{settings.EMAIL_PORT}", get_connection()
    try:
        mailer.open()
        if recipient:
            send_mail(
                "[Pinledger] Test", "Mail from Pinledger reaches you.\n", None, [recipient], connection=mailer
            )
    except OSError as error:  # smtplib's errors are among them
        return Finding(
            "failed", f"{server}: {one_line(error, settings.EMAIL_HOST_PASSWORD)}.", _mail_fix(error)
        )
    finally:
        hang_up(mailer)
    if recipient:
        return Finding("ok", f"{server} took a message for {recipient}.")
    return Finding("ok", f"{server} accepts a session. To send a message, add --mail-to ADDRESS.")


def _mail_fix(error: OSError) -> str:
    match error:
        case smtplib.SMTPAuthenticationError():
            return "Check the user and password in PINLEDGER_EMAIL_URL. Percent-encode their punctuation."
        case smtplib.SMTPSenderRefused() | smtplib.SMTPRecipientsRefused() | smtplib.SMTPDataError():
            return "Check the address, and that the server relays for PINLEDGER_EMAIL_FROM."
        case ssl.SSLCertVerificationError():
            return "Use the host name in the server's certificate, and have this machine trust its CA."
        case ssl.SSLError() | smtplib.SMTPNotSupportedError():
            return "Match PINLEDGER_EMAIL_URL's scheme to the port: smtp+tls for 587, smtp+ssl for 465."
    return _FIXES["mail"]


def check_sandbox(has_database: bool) -> Finding:
    problem = sources().runner.status()
    if problem is None:
        return Finding("ok", "Its self-test passes.")
    packages = Watch.objects.filter(due_at__isnull=False, version__kind=EndpointKind.PACKAGE)
    if settings.PINLEDGER.sandbox_socket or (has_database and packages.exists()):
        return Finding("failed", problem, _FIXES["sandbox"])
    return Finding("warning", problem, "Only package servers need it. See docs/sandbox.md.")


def check_outbound(chosen: Origin | None, has_database: bool, seconds: float) -> Finding:
    """Connects as a check does, through the policy, the proxy and TLS, but sends no request."""
    origins = [chosen] if chosen else _registered_origins() if has_database else []
    if not origins:
        return _check_proxy(seconds)

    async def dial_all() -> list[str | None]:
        return await asyncio.gather(*(_dial(origin, seconds) for origin in origins))

    problems = [problem for problem in asyncio.run(dial_all()) if problem]
    if not problems:
        return Finding("ok", f"Connected to {', '.join(origin.authority for origin in origins)}.")
    summary = f"Connected to {len(origins) - len(problems)} of {len(origins)} hosts."
    return Finding("failed" if len(problems) == len(origins) else "warning", "\n".join([summary, *problems]))


def _registered_origins() -> list[Origin]:
    """The hosts that answered most recently: if none answers now, the fault is likely on this side."""
    answered = Watch.objects.filter(
        due_at__isnull=False, version__kind=EndpointKind.REMOTE, version__reading__isnull=False
    )
    hosts = answered.values("host").annotate(at=Max("verified_at")).order_by(F("at").desc(nulls_last=True))
    origins = []
    for row in hosts[:_SAMPLE_HOSTS]:
        latest = answered.filter(host=row["host"]).order_by(F("verified_at").desc(nulls_last=True))
        for endpoint in latest.values_list("version__endpoint", flat=True)[:1]:
            with suppress(BadUrlError):  # a placeholder stands in its host
                origins.append(Url.parse(endpoint["url"]).origin)
    return origins


async def _dial(origin: Origin, seconds: float) -> str | None:
    try:
        async with asyncio.timeout(seconds):
            stream = await Dialer(settings.PINLEDGER.outbound, None, None).dial(origin)
            await stream.aclose()
    except OutboundError as error:
        return str(error)
    except TimeoutError:
        return f"{origin.authority} didn't answer within {seconds:.0f} s. {_FIXES['outbound']}"
    return None


def _check_proxy(seconds: float) -> Finding:
    untested = "No registered server could be tried. Name one with --url."
    if (proxy := settings.PINLEDGER.outbound.proxy) is None:
        return Finding("skipped", untested)
    origin = proxy.url.origin
    try:
        socket.create_connection((origin.host, origin.port), seconds).close()
    except OSError as error:
        return Finding("failed", f"The proxy at {origin.authority}: {one_line(error)}.", _FIXES["outbound"])
    return Finding("ok", f"The proxy at {origin.authority} takes connections. {untested}")

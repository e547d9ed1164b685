"""Django's settings, derived from the PINLEDGER_ ones."""

import hashlib
import logging
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from registry.config import Config
from registry.logs import FORMATTERS, OutageOnceAMinute
from scanning.limits import MAX_UPLOAD_BYTES

PINLEDGER = Config.from_environment()

_PACKAGE = Path(__file__).parent
_base_url = urlsplit(PINLEDGER.base_url or "")
_https = _base_url.scheme == "https"

SECRET_KEY = PINLEDGER.secret_key
DEBUG = False
ROOT_URLCONF = "registry.urls"
APPEND_SLASH = False
USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_UPLOAD_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = 40_000  # a review form sets access and labels for up to 5,000 tools

INSTALLED_APPS = [
    "registry",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",  # always, so that turning single sign-on on needs no migration
    "django_htmx",
]

MIDDLEWARE = [
    "registry.api.health.answer_monitors",
    "registry.api.express.skip_page_middleware",
    "registry.web.forwarded.trust_proxies",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "registry.web.middleware.protect_pages",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]

DEMO = "PINLEDGER_DEMO_STATE" in os.environ  # only `pinledger demo` sets it
if DEMO:
    MIDDLEWARE.append("registry.demo.middleware.DemoMiddleware")

# Hosts. The `web` and `serve` commands pass on the address that they bind.
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"] + [
    f"[{host}]" if ":" in host else host
    for host in (_base_url.hostname, os.environ.get("PINLEDGER_BOUND_HOST"))
    if host
]
CSRF_TRUSTED_ORIGINS = [PINLEDGER.base_url] if PINLEDGER.base_url else []

# TLS, which a reverse proxy ends. docs/deployment.md lists what `check --deploy` leaves out.
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _https
SECURE_HSTS_SECONDS = 365 * 86_400 if _https and _base_url.port in (None, 443) else 0
SILENCED_SYSTEM_CHECKS: list[str] = []
if _https:
    # The proxy redirects to https. Here, a request whose proxy names no scheme would be redirected for ever.
    SILENCED_SYSTEM_CHECKS += ["security.W008"]
    # HSTS for subdomains, its preload list, and HSTS from another port all bind other people's services.
    SILENCED_SYSTEM_CHECKS += ["security.W005", "security.W021"] if SECURE_HSTS_SECONDS else ["security.W004"]
elif _base_url.hostname in ("localhost", "127.0.0.1", "::1"):
    # These all ask for TLS, and a loopback address is on no network.
    SILENCED_SYSTEM_CHECKS += ["security.W004", "security.W008", "security.W012", "security.W016"]

# Cookies ignore ports, so each installation names its own.
_installation = hashlib.sha256(f"cookie names {SECRET_KEY}".encode()).hexdigest()[:8]
SESSION_COOKIE_NAME = f"pinledger_session_{_installation}"
CSRF_COOKIE_NAME = f"pinledger_csrf_{_installation}"
CSRF_COOKIE_HTTPONLY = True
CSRF_FAILURE_VIEW = "registry.web.errors.csrf_failure"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

# Database
DATABASES: dict[str, dict[str, Any]]
if PINLEDGER.database_url:
    _database = environ.Env.db_url_config(PINLEDGER.database_url)
    _options = {"connect_timeout": 5, **_database.get("OPTIONS", {})}
    _options["pool"] = {"min_size": 1, "max_size": 12, "timeout": 10, "reconnect_timeout": 5}
    # The pool keeps connections, and Django refuses it beside a `conn_max_age` from the URL.
    DATABASES = {"default": {**_database, "OPTIONS": _options, "CONN_MAX_AGE": 0, "CONN_HEALTH_CHECKS": True}}
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": PINLEDGER.data_dir / "pinledger.sqlite3",
            "CONN_MAX_AGE": None,
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 20,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;",
            },
        }
    }

# Login throttling counts here, so that every web process sees the same counts.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "registry_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

# People
AUTH_USER_MODEL = "registry.User"
AUTHENTICATION_BACKENDS = ["registry.web.sso.PasswordBackend"]
AUTH_PASSWORD_VALIDATORS: list[dict[str, Any]] = [
    {"NAME": f"django.contrib.auth.password_validation.{name}", "OPTIONS": options}
    for name, options in (
        ("MinimumLengthValidator", {"min_length": 10}),
        ("UserAttributeSimilarityValidator", {}),
        ("CommonPasswordValidator", {}),
        ("NumericPasswordValidator", {}),
    )
]
LOGIN_URL = ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "overview"
ACCOUNT_ADAPTER = "registry.web.signin.AccountAdapter"
SOCIALACCOUNT_ADAPTER = "registry.web.sso.SocialAdapter"
ACCOUNT_FORMS = {"login": "registry.web.signin.SignInForm"}
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
# Failures count against the account, wherever they come from: an office may share one address.
ACCOUNT_RATE_LIMITS = {"login_failed": "5/5m/key,20/h/key", "login": "600/m/ip"}

# Pages. A wheel holds the templates inside the package; a checkout holds them beside it.
TEMPLATES: list[dict[str, Any]] = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [
            _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"
        ],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "registry.web.sso.page_context",
            ],
            "builtins": ["registry.templatetags.pages"],
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

# Mail
if PINLEDGER.email_url:
    _mail = environ.Env.email_url_config(PINLEDGER.email_url)
    EMAIL_HOST = _mail["EMAIL_HOST"]
    EMAIL_HOST_USER = _mail["EMAIL_HOST_USER"] or ""
    EMAIL_HOST_PASSWORD = _mail["EMAIL_HOST_PASSWORD"] or ""
    EMAIL_USE_TLS = _mail.get("EMAIL_USE_TLS", False)
    EMAIL_USE_SSL = _mail.get("EMAIL_USE_SSL", False)
    EMAIL_PORT = _mail["EMAIL_PORT"] or (465 if EMAIL_USE_SSL else 587 if EMAIL_USE_TLS else 25)
EMAIL_TIMEOUT = 15
_host = _base_url.hostname or ""
_mail_domain = _host if "." in _host and _host[-1].isalpha() else "localhost"
DEFAULT_FROM_EMAIL = PINLEDGER.email_from or f"Pinledger <pinledger@{_mail_domain}>"

# REST
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["registry.api.auth.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["registry.api.auth.IsPerson"],
    "DEFAULT_PARSER_CLASSES": ["registry.api.protocol.StrictJsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "registry.api.protocol.AlwaysJson",
    "DEFAULT_SCHEMA_CLASS": "registry.api.schema.Schema",
    "EXCEPTION_HANDLER": "registry.api.problems.handle",
    "UNAUTHENTICATED_USER": None,
    "UNICODE_JSON": False,  # invisible characters in a reply stay visible escapes
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Pinledger",
    "DESCRIPTION": "Submit, review and pull pinned MCP servers.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "PREPROCESSING_HOOKS": ["registry.api.schema.without_trailing_slashes"],
}

logging.captureWarnings(True)
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"chosen": {"()": FORMATTERS[PINLEDGER.log_format], "secrets": PINLEDGER.secret_values}},
    "filters": {"outages": {"()": OutageOnceAMinute}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "chosen", "filters": ["outages"]}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "registry": {"level": "INFO"},
        "django": {"handlers": [], "level": "ERROR"},
        "django.security.DisallowedHost": {"level": "CRITICAL"},
    },
}

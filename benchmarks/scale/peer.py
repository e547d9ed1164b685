"""ContextForge 1.1.0 on PostgreSQL and Redis, set to call nothing but the fleet."""

import os
import secrets
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2

from benchmarks import harness
from benchmarks.fleet import Fleet
from benchmarks.scale.figures import Costs
from tests.support.deployment import Process
from tests.support.services import Postgres, Redis, free_port, wait_until

_ADMIN = "admin@example.com"
_SECRETS = "JWT_SECRET_KEY AUTH_ENCRYPTION_SECRET CSRF_SECRET_KEY BASIC_AUTH_PASSWORD DEFAULT_USER_PASSWORD"
_OFF = """ADMIN_REQUIRE_PASSWORD_CHANGE_ON_BOOTSTRAP MCPGATEWAY_CATALOG_ENABLED MCPGATEWAY_A2A_ENABLED
    MCPGATEWAY_CATALOG_AUTO_HEALTH_CHECK LLMCHAT_ENABLED DCR_ENABLED SMTP_ENABLED PLUGINS_ENABLED
    OTEL_ENABLE_OBSERVABILITY OBSERVABILITY_ENABLED CPEX_CONTROL_TELEMETRY_ENABLED RATE_LIMITING_ENABLED
    COMPRESSION_ENABLED"""
_PAGES = 50


def _environment(postgres: Postgres, redis: Redis, folder: str) -> dict[str, str]:
    return {
        **{
            name: f"{secrets.token_urlsafe(48)}aA1!"
            for name in (*_SECRETS.split(), "PLATFORM_ADMIN_PASSWORD")
        },
        **dict.fromkeys(_OFF.split(), "false"),
        "PATH": os.environ["PATH"],
        "HOME": folder,
        "ENVIRONMENT": "production",
        "DATABASE_URL": postgres.new_database_url().replace("postgresql:", "postgresql+psycopg:"),
        "CACHE_TYPE": "redis",
        "REDIS_URL": redis.url,
        "SSRF_ALLOW_LOCALHOST": "true",
        "HEALTH_CHECK_INTERVAL": "3600",
        "DISABLE_ACCESS_LOG": "true",
        "PLATFORM_ADMIN_EMAIL": _ADMIN,
    }


def measure_peer(installation: Path, fleet: Fleet, servers: int) -> Costs:
    """Its database and broker count towards CPU, as ours do, and not towards memory."""
    with ExitStack() as stack:
        folder, port = stack.enter_context(tempfile.TemporaryDirectory()), free_port()
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        env = _environment(postgres, redis, folder) | {"SSL_CERT_FILE": str(fleet.ca_file)}
        api = stack.enter_context(
            httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
        )
        command = [str(installation / "bin" / "gunicorn"), "-k", "uvicorn.workers.UvicornWorker", "-w", "2"]
        command += ["--preload", "--bind", f"127.0.0.1:{port}", "--timeout", "300", "mcpgateway.main:app"]

        def is_up() -> bool:
            assert process.poll() is None, process.log
            with suppress(httpx2.TransportError):
                return api.get("/health").is_success
            return False

        for is_first in (True, False):  # the second start finds its tables made and its modules compiled
            stack.callback((process := Process(command, env, folder)).stop)
            started = time.monotonic()
            wait_until(is_up, "ContextForge", timeout=300)
            start_seconds = time.monotonic() - started
            if is_first:
                process.stop()

        def post(path: str, **body: object) -> dict[str, str]:
            reply = api.post(path, json=body)
            assert reply.is_success, (reply.text, process.log[-2_000:])
            return dict(reply.json())

        def register(number: int) -> str:
            options = {"transport": "STREAMABLEHTTP", "visibility": "public"}
            return post("/gateways", name=f"fleet-{number}", url=fleet.url(number), **options)["id"]

        def refresh(number: int) -> None:
            reply = post(f"/gateways/{ids[number]}/tools/refresh")
            assert reply["success"], (reply, process.log[-2_000:])

        def cpu_seconds() -> float:
            return harness.cpu_of([*harness.family(process.pid), *harness.services_of(postgres, redis)])

        def cpu_ms(count: int, request: Callable[[int], object]) -> float:
            before = cpu_seconds()
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(request, range(count)))
            return (cpu_seconds() - before) * 1000 / count

        login = post("/auth/login", email=_ADMIN, password=env["PLATFORM_ADMIN_PASSWORD"])
        api.headers["Authorization"] = f"Bearer {login['access_token']}"
        token = post("/tokens", name="benchmark", expires_in_days=1)
        api.headers["Authorization"] = f"Bearer {token['access_token']}"
        api.cookies.clear()
        ids = [register(number) for number in range(servers)]
        listings = fleet.listings
        check_ms = cpu_ms(servers, refresh)
        assert fleet.listings - listings == servers, fleet.listings - listings
        assert len(api.get("/gateways?limit=100").json()) == 100
        page_ms = cpu_ms(_PAGES, lambda _: api.get("/gateways?limit=100").raise_for_status())
        return Costs(check_ms, page_ms, harness.megabytes_of(harness.family(process.pid)), start_seconds)

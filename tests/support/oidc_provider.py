"""A real OpenID provider, oidc-provider-mock, as a process on loopback."""

import os
import sys
import tempfile
from contextlib import contextmanager

import httpx2

from tests.support.deployment import Process
from tests.support.services import free_port


class Provider:
    def __init__(self, url, http):
        self.url, self._http = url, http
        self.settings = {
            "OIDC_ISSUER": url,
            "OIDC_CLIENT_ID": "pinledger",
            "OIDC_CLIENT_SECRET": "s3cret-of-the-client",
            "OIDC_ADMINS": "mcp-admins",
            "OIDC_REVIEWERS": "security",
            "OIDC_TEAMS": "Payments Engineers=payments, team-*",
        }

    def set_person(self, subject, **claims):
        """A claim given as None is left out."""
        claims = {"email": f"{subject}@corp.example", "preferred_username": subject, **claims}
        given = {name: value for name, value in claims.items() if value is not None}
        self._http.put(f"{self.url}/users/{subject}", json=given).raise_for_status()

    def answer(self, address, **form):
        """Fills in the provider's page, and returns where it sends the browser."""
        assert address.startswith(f"{self.url}/")
        return self._http.post(address, data=form).headers["Location"]


@contextmanager
def oidc_provider():
    port = free_port()
    command = [sys.executable, "-m", "oidc_provider_mock", "--port", str(port)]
    with tempfile.TemporaryDirectory() as folder, httpx2.Client(trust_env=False, timeout=30) as http:
        process = Process(command, dict(os.environ), folder)
        try:
            process.printed(r"(running on)")
            yield Provider(f"http://127.0.0.1:{port}", http)
        finally:
            process.stop()

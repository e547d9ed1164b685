"""For commands that talk to a registry over its REST API. They load no Django."""

import asyncio
import json
import os
import ssl
from urllib.parse import quote

import click

from registry.cli import BadInput
from registry.cli.own_network import own_policy
from scanning.errors import ScanningError
from scanning.jsonvalue import JsonObject

_TOKEN = "PINLEDGER_TOKEN"
_SECONDS = 60.0

registry_option = click.option(
    "--registry", metavar="URL", help=f"The registry's address. Your token is read from {_TOKEN}."
)


def version_path(name: str, label: str) -> str:
    return "/servers/{}/versions/{}".format(
        *(quote(part.strip(), "", errors="replace") for part in (name, label))
    )


class Registry:
    """Any failure to get an answer is BadInput, so that exit 1 stays a verdict."""

    def __init__(self, address: str | None, trust: ssl.SSLContext | None) -> None:
        if not address:
            raise BadInput("Give the registry's address with --registry URL.")
        self._address, self._trust, self._token = address, trust, os.environ.get(_TOKEN, "").strip()
        if not self._token:
            raise BadInput(f"Set {_TOKEN} to a token from the registry's API tokens page.")

    def call(self, path: str, body: JsonObject | None = None) -> JsonObject:
        reply = self._send(path, body, (200, 201))
        assert reply is not None
        return reply

    def find(self, path: str) -> JsonObject | None:
        return self._send(path, None, (200, 404))

    def _send(self, path: str, body: JsonObject | None, expected: tuple[int, ...]) -> JsonObject | None:
        from scanning.client.api import Api  # slow to import
        from scanning.outbound.client import GuardedClient

        policy = own_policy()

        async def send() -> JsonObject | None:
            api = Api(self._address, self._token, _SECONDS, GuardedClient(policy, ssl_context=self._trust))
            try:
                reply = await api.request(
                    f"/api/v1{path}",
                    headers=None if body is None else {"Content-Type": "application/json"},
                    body=None if body is None else json.dumps(body).encode(),
                    expected=expected,
                )
            finally:
                await api.aclose()
            if not isinstance(document := reply.json(), dict):
                raise BadInput("The reply is not a registry's. Check --registry.")
            return None if reply.status == 404 else document

        try:
            return asyncio.run(send())
        except ScanningError as error:
            raise BadInput(str(error)) from None

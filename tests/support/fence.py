"""Keeps generated addresses off the network."""

import socket

import httpcore2
import pytest

from scanning.outbound import OutboundPolicy

_LOOPBACK = "127.0.0.1"


def _resolve_nothing(host):
    raise OSError("unknown")


class Fence:
    """No name resolves under `policy`, and only the loopback `ports` that a test adds take a connection."""

    def __init__(self):
        self.policy = OutboundPolicy.parse(_LOOPBACK, resolver=_resolve_nothing)
        self.ports = set()
        self.turned_away = []  # by the stand-in for the product's connector
        self.escapes = []  # tried to go round the product's resolver and connector, and were stopped too

    def admits(self, host, port):
        return host == _LOOPBACK and port in self.ports


@pytest.fixture
def fence(monkeypatch):
    fence = Fence()
    connect_tcp = httpcore2.AnyIOBackend.connect_tcp

    async def connect_to_own(backend, host, port, *more, **options):
        if not fence.admits(host, port):
            fence.turned_away.append((host, port))
            raise httpcore2.ConnectError
        return await connect_tcp(backend, host, port, *more, **options)

    def guard(owner, name, address_in):
        real = getattr(owner, name)

        def guarded(*arguments, **options):
            if not fence.admits(*(address := address_in(arguments))):
                fence.escapes.append(address)
                raise OSError("fenced")
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, guarded)

    monkeypatch.setattr(httpcore2.AnyIOBackend, "connect_tcp", connect_to_own)
    guard(socket, "getaddrinfo", lambda arguments: arguments[:2])
    guard(socket.socket, "connect", lambda arguments: arguments[1][:2])
    yield fence
    assert fence.escapes == []

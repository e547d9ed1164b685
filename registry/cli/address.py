"""The address that the web process listens on."""

import errno
import ipaddress
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from registry.cli import BadInput


@dataclass(frozen=True)
class Address:
    host: str  # as it was typed
    ip: str
    port: int

    @property
    def is_wildcard(self) -> bool:
        return ipaddress.ip_address(self.ip).is_unspecified

    @property
    def local_host(self) -> str:
        """What this machine can call it."""
        if self.is_wildcard:
            return "::1" if ":" in self.ip else "127.0.0.1"
        return self.host

    @property
    def url(self) -> str:
        host = self.local_host
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    def is_listening(self) -> bool:
        try:
            socket.create_connection((self.local_host if self.is_wildcard else self.ip, self.port), 1).close()
        except OSError:
            return False
        return True


@contextmanager
def reserve(host: str, port: int) -> Iterator[Address]:
    """Refuses a port that is taken. Granian alone would quietly share it with another Granian."""
    host = host.strip().strip("[]").lower()
    try:
        family, kind, _, _, target = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise BadInput(f"--host {host!r} is not an address or a known name. Try 127.0.0.1.") from None
    with socket.socket(family, kind) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind(target)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise BadInput(
                    f"Port {port} is already in use on {host}. Choose another with --port."
                ) from None
            raise BadInput(f"Can't listen on {host}, port {port}: {error.strerror}.") from None
        target = trial.getsockname()
    with socket.socket(family, kind) as holder:
        if sys.platform == "linux":
            # Until Granian listens, this admits its socket and fails a second command's trial.
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            with suppress(OSError):  # another program's closed connections may linger on the port
                holder.bind(target)
        yield Address(host, str(target[0]), int(target[1]))

"""Whose certificates are believed."""

import functools
import re
import ssl
from pathlib import Path

from scanning.errors import ScanningError


@functools.cache
def trust_store(ca_bundle: str | None) -> ssl.SSLContext:
    """The system's CAs, and those in a PEM file. Raises ScanningError."""
    import httpx2  # slow to import, and settings are read by every command

    context = httpx2.create_ssl_context(trust_env=False)
    if ca_bundle:
        context.load_verify_locations(cadata=read_bundle(ca_bundle))
    return context


def read_bundle(path: str) -> str:
    """Raises ScanningError unless the file holds certificates."""
    try:
        # PEM is ASCII, but the file and its comments may be in any encoding.
        pem = re.sub(rb"[^\n -~]", b"", Path(path).read_bytes()).decode()
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise ScanningError(
            f"{path!r} holds no whole PEM certificate. Convert a DER file with: openssl x509 -inform der"
        ) from None
    except OSError as error:
        raise ScanningError(f"{path!r} can't be read: {error.strerror}.") from None
    return pem

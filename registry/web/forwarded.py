"""Behind a reverse proxy: X-Forwarded-* counts only from an address in PINLEDGER_TRUSTED_PROXIES."""

import re
from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from registry.web.middleware import Handler
from scanning.outbound.addresses import Address, destination

_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([\d.]+):\d+")  # as some load balancers write it


def trust_proxies(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        meta = request.META
        hops, scheme, host = (meta.pop(f"HTTP_X_FORWARDED_{name}", "") for name in ("FOR", "PROTO", "HOST"))
        if (hops or scheme or host) and _is_trusted(_address(meta.get("REMOTE_ADDR", ""))):
            # Each proxy appends its peer. Whatever is left of the first stranger is that stranger's word.
            for address in map(_address, reversed(hops.split(","))):
                if address:
                    meta["REMOTE_ADDR"] = str(address)
                if not _is_trusted(address):
                    break
            if (scheme := scheme.partition(",")[0].strip().lower()) in ("http", "https"):
                meta["wsgi.url_scheme"] = scheme
            if host := host.partition(",")[0].strip():
                meta["HTTP_HOST"] = host  # still held to ALLOWED_HOSTS
        return get_response(request)

    return middleware


def _address(text: str) -> Address | None:
    with_port = _WITH_PORT.fullmatch(text.strip())
    try:
        return destination(ip_address(with_port[1] or with_port[2] if with_port else text.strip()))
    except ValueError:
        return None


def _is_trusted(address: Address | None) -> bool:
    return address is not None and any(address in network for network in settings.PINLEDGER.trusted_proxies)

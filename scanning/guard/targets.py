"""How to reach a catalog entry's server, with that server's own credentials and no other's."""

from urllib.parse import quote, unquote

from scanning.errors import ScanningError
from scanning.guard.claims import Claims
from scanning.guard.settings import Inputs
from scanning.jsonvalue import JsonObject
from scanning.outbound import Url
from scanning.probe.records import Remote
from scanning.remote import request_headers, request_url, unfilled_placeholders
from scanning.remote.headers import header_name, header_value
from scanning.remote.inputs import PLACEHOLDER, substitute
from scanning.secrets import Secrets


def remote_target(server: str, remote: JsonObject, inputs: Inputs) -> Remote:
    """A name that is no placeholder is a header. Raises ScanningError."""
    values = inputs.values
    templates = {each["name"]: each["value"] for each in remote.get("headers", []) if "variables" in each}
    placeholders = set(PLACEHOLDER.findall(" ".join([remote["url"], *templates.values()])))
    given = {name: value for name, value in values.items() if name not in placeholders}
    filled = {
        name: substitute(template, values)
        for name, template in templates.items()
        if values.keys() >= set(PLACEHOLDER.findall(template))
    }
    headers = {header_name(name): header_value(name, value) for name, value in (filled | given).items()}
    secrets = Secrets(headers, values)
    if missing := unfilled_placeholders(remote, secrets):
        raise ScanningError(f"Its URL needs a value. Add --secret {server}:{missing[0]}=VARIABLE.")
    return Remote(request_url(remote, secrets), request_headers(remote, secrets), remote["type"])


def origin_of(url: str) -> str:
    """Raises ScanningError."""
    origin = Url.parse(url).origin
    return f"{origin.scheme}://{origin.authority}"


def check_recipient(server: str, recipient: str, inputs: Inputs, recipients: Claims) -> None:
    """Secrets go only to the origin or package that they were given for. Raises ScanningError."""
    if not inputs.secrets:
        return
    first = recipients.holder(quote(server, safe=""), quote(inputs.recipient or recipient, safe=""))
    if recipient != (meant := inputs.recipient or unquote(first)):
        raise ScanningError(
            f"Its secrets were given for {meant}, and it is now {recipient}, so nothing was sent. "
            f"If the user trusts that with them, they can add --send-to {server}={recipient} to the guard."
        )


def credential_advice(server: str, remote: JsonObject) -> str:
    names = [
        name
        for header in remote.get("headers", [])
        if "variables" in header or "value" not in header
        for name in header.get("variables") or [header["name"]]
    ]
    options = " ".join(f"--secret {server}:{name}=VARIABLE" for name in names or ["Authorization"])
    return f"It refuses this connection's credentials. Add or check {options}."

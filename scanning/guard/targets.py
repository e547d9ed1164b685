"""How to reach a catalog entry's server, with that server's own credentials and no other's."""

from scanning.errors import ScanningError
from scanning.guard.settings import Inputs
from scanning.jsonvalue import JsonObject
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


def credential_advice(server: str, remote: JsonObject) -> str:
    names = [
        name
        for header in remote.get("headers", [])
        if "variables" in header or "value" not in header
        for name in header.get("variables") or [header["name"]]
    ]
    options = " ".join(f"--secret {server}:{name}=VARIABLE" for name in names or ["Authorization"])
    return f"It refuses this connection's credentials. Add or check {options}."

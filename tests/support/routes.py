"""A valid request for everything that a route does, and who may make it. A new route needs a line here."""

import json
from typing import NamedTuple
from urllib.parse import urlsplit

from registry.catalog.exports import FORMATS
from registry.catalog.profiles import ProfileView
from registry.web.forms import field_key
from tests.registry.web.pages import ANSWERS
from tests.support.imports import config
from tests.support.scene import PEOPLE, ROLES
from tests.support.world import NAME, VETTING, server_json

EVERYONE = frozenset(ROLES)
SIGNED_IN = frozenset(PEOPLE)
ADMINS = frozenset({"admin"})
REVIEWERS = ADMINS | {"reviewer"}
OWNERS = ADMINS | {"owner"}
INVOLVED = OWNERS | REVIEWERS
CONSUMERS = SIGNED_IN | {"gateway", "bound gateway"}
UNBOUND = CONSUMERS - {"bound gateway"}

REASON = {"reason": "It was looked into."}


class Call(NamedTuple):
    method: str
    path: str
    allowed: frozenset[str]
    status: int = 200  # for those who are allowed
    body: dict | None = None
    refusal: int = 403  # for the others, if the route knows who they are
    is_page: bool = False


def rest_calls(scene):
    return [call._replace(path=f"/api/v1{call.path}") for call in (*_servers(scene), *_the_rest(scene))]


def _servers(scene):
    live, waiting, uploaded, package = _version_paths(scene)
    descriptor = {"descriptor": scene.server.descriptor}
    terms = {"digest": scene.waiting.observed_digest, "riskTier": "low", "vetting": VETTING, "waivers": []}
    tools = {"tools": {"get_issue": {"access": "sensitive", "labels": ["private_data"]}}}
    client = {"issuer": scene.server.url, "clientId": "a", "clientSecret": "b", "scope": "read"}
    yield Call("GET", "/servers?state=approved&team=payments", SIGNED_IN)
    for document in _submissions(scene):
        yield Call("POST", "/servers", INVOLVED, 201, document)
    yield Call("POST", f"/servers/{NAME}/suspend", INVOLVED, 200, REASON)
    yield Call("POST", f"/servers/{NAME}/tools", INVOLVED, 200, {"tools": {"get_issue": {"access": "deny"}}})
    yield from (Call("GET", path, SIGNED_IN) for path in (live, waiting, uploaded, package))
    yield Call("POST", f"{waiting}/approve", REVIEWERS, 200, terms | tools)
    yield Call("POST", f"{waiting}/approve", REVIEWERS, 202, terms | {"riskTier": "high"})
    yield Call("POST", f"{waiting}/reject", REVIEWERS, 200, REASON)
    yield Call("POST", f"{waiting}/withdraw", OWNERS, 200, REASON)
    yield Call("POST", f"{live}/suspend", INVOLVED, 200, REASON)
    yield Call("POST", f"{live}/check", INVOLVED, 202)
    yield Call("GET", f"{waiting}/comments?limit=5", INVOLVED)
    yield Call("POST", f"{waiting}/comments", INVOLVED, 201, {"text": "Why?"})
    yield Call("POST", f"{waiting}/comments", REVIEWERS, 201, {"text": "Shorten it.", "asksChanges": True})
    yield Call("POST", f"{live}/credential", OWNERS, 200, {"headers": {"X-Key": "hunter2"}, "variables": {}})
    yield Call("POST", f"{live}/oauth", OWNERS, 400, client)  # the server has no OAuth
    yield Call("DELETE", f"{live}/oauth", OWNERS, 204)
    yield Call("POST", f"{uploaded}/descriptor", OWNERS, 200, descriptor)
    yield Call("POST", f"{live}/provenance", OWNERS, 400, {"attestations": []})  # it is no package
    yield Call("POST", f"{package}/newer", INVOLVED, 201)
    yield Call("POST", f"{live}/observations", CONSUMERS, 200, descriptor | {"view": "core"})
    yield Call("POST", f"{uploaded}/observations", UNBOUND, 200, descriptor, refusal=404)


def _submissions(scene):
    headers = [{"name": "Authorization", "value": "Bearer hunter2-hunter2", "isSecret": True}]
    remote = server_json(f"{scene.server.url}/{{tenant}}?api_key=abc", version="2.0.0", headers=headers)
    remote["remotes"][0]["variables"] = {"tenant": {"value": "eu", "description": "Where it runs"}}
    remote |= {"title": "Tracker", "websiteUrl": "https://a.example/docs"}
    remote["repository"] = {"url": "https://a.example/tracker", "source": "git", "subfolder": "mcp"}
    argument = {"type": "named", "name": "--root", "value": "{root}", "variables": {"root": {"default": "a"}}}
    package = {"registryType": "npm", "identifier": "@corp/files", "version": "1.2.0"}
    package |= {"transport": {"type": "stdio"}, "packageArguments": [argument]}
    package["environmentVariables"] = [{"name": "API_KEY", "isSecret": True, "isRequired": True}]
    listing = {"name": "com.example/files", "version": "1.2.0", "team": "payments", "packages": [package]}
    return remote, listing | {"descriptor": scene.server.descriptor}


def _the_rest(scene):
    profile = {"name": "sales", "description": "Sells.", "servers": [{"name": NAME, "tools": ["get_issue"]}]}
    paths = {"fingerprint": ProfileView(scene.risky_profile).fingerprint, **REASON}
    webhook = {"name": "pager", "url": scene.server.url, "topics": ["incident"]}
    files = [{"name": "a.json", "content": config(docs="https://docs.example/mcp")}]
    choice = {"name": scene.waiting.server.name, "version": "1.0.0", "digest": scene.waiting.observed_digest}
    seen = [
        {"client": "Zed", "name": "a", "url": "https://a.example/mcp", "transport": "sse"},
        {"client": "Zed", "name": "b", "registry": "npm", "package": "b", "version": "1.0.0"},
        {"client": "Zed", "name": "c", "command": "node"},
    ]
    yield Call("GET", "/catalog", CONSUMERS)
    yield Call("GET", "/catalog?profile=spare", UNBOUND)
    yield Call("GET", f"/changes?since={scene.serial}", CONSUMERS)
    yield Call("GET", f"/descriptors/{scene.approved.approved_digest}", CONSUMERS)
    yield Call("GET", f"/descriptors/{scene.uploaded.approved_digest}", UNBOUND, refusal=404)
    yield Call("GET", f"/locks/{scene.package.pin.lock_digest}", UNBOUND, refusal=404)
    yield Call("GET", "/profiles", SIGNED_IN)
    yield Call("POST", "/profiles", REVIEWERS, 201, profile)
    yield Call("GET", "/profiles/support", SIGNED_IN)
    yield Call("PUT", "/profiles/spare", REVIEWERS, 200, profile)
    yield Call("DELETE", "/profiles/spare", REVIEWERS, 204)
    yield Call("POST", "/profiles/spare/accept", REVIEWERS, 200, paths)
    yield Call("GET", "/exports", CONSUMERS)
    yield from (Call("GET", f"/exports/{name}", CONSUMERS) for name in FORMATS)
    yield Call("GET", "/exports/vscode/left-out", CONSUMERS)
    yield Call("GET", "/webhooks", ADMINS)
    yield Call("POST", "/webhooks", ADMINS, 201, webhook)
    yield Call("DELETE", "/webhooks/siem", ADMINS, 204)
    yield Call("POST", "/webhooks/siem/test", ADMINS, 202)
    yield Call("POST", "/imports", INVOLVED, 200, {"files": files, "team": "payments"}, refusal=400)
    yield Call(
        "POST", "/approvals", REVIEWERS, 200, {"versions": [choice], "riskTier": "low", "vetting": VETTING}
    )
    upstream = {"upstream": {"url": scene.server.url, "search": "a"}, "dryRun": True}
    yield Call("POST", "/imports", SIGNED_IN, 400, upstream)  # the server is no registry
    yield Call("GET", "/patterns", REVIEWERS)
    yield Call("POST", "/patterns", ADMINS, 201, _PATTERN)
    yield Call("DELETE", "/patterns/codename", ADMINS, 204)
    yield Call("GET", "/endpoints", SIGNED_IN)
    yield Call("POST", "/machines", SIGNED_IN, 200, {"machine": "laptop", "servers": seen})
    yield Call("GET", f"/events?server={NAME}&since=0001-01-01&until=9999-12-31", SIGNED_IN)
    yield Call("GET", "/events?format=csv", SIGNED_IN)
    yield Call("GET", "/events?format=jsonl&cursor=1", SIGNED_IN)
    yield Call("GET", "/openapi.json", EVERYONE)
    yield Call("GET", "/nothing", EVERYONE, 404)


_PATTERN = {"name": "host", "expression": r"\w+\.corp", "level": "warn", "message": "An internal host."}


def standard_calls(scene):
    link, readers = f"/link/{scene.tokens['link']}", CONSUMERS | {"link"}
    for path in (
        "/servers?search=track&version=latest",
        f"/servers/{NAME}/versions",
        _version_paths(scene)[0],
    ):
        yield Call("GET", f"/v0.1{path}", readers)
        yield Call("GET", f"{link}/v0.1{path}", EVERYONE)
    yield Call("GET", f"/v0.1{_version_paths(scene)[2]}", readers - {"bound gateway"}, refusal=404)
    for document in _submissions(scene):
        yield Call("POST", "/v0.1/validate", EVERYONE, 200, document)
    yield Call("POST", "/v0.1/publish", INVOLVED, 200, _submissions(scene)[0])
    yield Call("GET", "/openapi.yaml", EVERYONE)
    yield Call("GET", "/v0.1/nothing", EVERYONE, 404)


def open_calls(scene):
    yield Call("GET", "/.well-known/jwks.json", EVERYONE)
    # A middleware answers these, so no test notices if one is missing here.
    yield Call("GET", "/healthz", EVERYONE)
    yield Call("GET", "/readyz", EVERYONE, 503)  # the scene has no worker
    yield Call("GET", "/metrics", frozenset({"monitor"}), refusal=401)


def page_calls(scene):
    calls = (*_server_pages(scene), *_other_pages(scene), *_account_pages(scene))
    return [call._replace(is_page=True) for call in calls]


def _server_pages(scene):
    live, waiting, uploaded, package = _version_paths(scene)
    reading = f"{live}/readings/{scene.approved.reading_id}"
    for path in ("/servers", f"/servers/{NAME}", f"/servers/{NAME}/compare", live, waiting, package):
        yield Call("GET", path, SIGNED_IN)
    for path in (f"{live}/status", f"{live}/readings", reading, f"{reading}/json", "/submit", "/import"):
        yield Call("GET", path, SIGNED_IN)
    yield Call("POST", f"/servers/{NAME}", INVOLVED, 302, REASON)
    approval = {"do": "approve", "digest": scene.waiting.observed_digest, **ANSWERS}
    yield Call("POST", waiting, REVIEWERS, 302, approval)
    yield Call("POST", waiting, REVIEWERS, 302, {"do": "reject", "reject_reason": "No."})
    yield Call("POST", waiting, OWNERS, 302, {"do": "withdraw", "withdraw_reason": "No."})
    yield Call("POST", waiting, INVOLVED, 200, {"say": "comment", "comment": "Why?"})
    yield Call("POST", waiting, REVIEWERS, 200, {"say": "ask", "comment": "Shorten it."})
    yield Call("POST", live, INVOLVED, 302, {"do": "suspend", "suspend_reason": "No."})
    yield Call("POST", live, INVOLVED, 302, {"do": "check"})
    yield Call("POST", live, INVOLVED, 200, {"switch_off": field_key("get_issue")})
    yield Call("GET", f"{live}/credential", OWNERS)
    yield Call("POST", f"{live}/credential", OWNERS, 302, {"header_name": "X-Key", "header_value": "hunter2"})
    yield Call("GET", f"{live}/credential/oauth", OWNERS)
    yield Call("POST", f"{live}/credential/oauth", OWNERS, 302, {"do": "disconnect"})
    yield Call("GET", "/oauth/callback", SIGNED_IN)
    yield Call("GET", f"{uploaded}/upload", OWNERS)
    yield Call(
        "POST",
        f"{uploaded}/upload",
        OWNERS,
        302,
        {"descriptor": json.dumps(scene.server.descriptor).encode()},
    )
    yield Call("POST", f"{package}/newer", INVOLVED, 302)
    yield Call("POST", "/submit", INVOLVED, 302, {"url": f"{scene.server.url}/new", "team": "payments"})
    upload = {"files": config(docs="https://docs.example/mcp").encode(), "team": "payments"}
    yield Call("POST", "/import", INVOLVED, 200, upload, refusal=400)
    choice = f"{scene.waiting.server.name} 1.0.0 {scene.waiting.observed_digest}"
    yield Call("GET", "/approve", SIGNED_IN)
    yield Call("POST", "/approve", REVIEWERS, 302, {"versions": choice, **ANSWERS})
    yield Call("GET", "/queue", REVIEWERS)
    yield Call("GET", "/queue/next", REVIEWERS, 302)


def _other_pages(scene):
    member, person = f"/profiles/support/servers/{NAME}", f"/people/{scene.world.owner.user.pk}"
    for path in ("/", "/mine", "/unregistered", "/profiles", "/profiles/support", member, "/gateways"):
        yield Call("GET", path, SIGNED_IN)
    for path in ("/inbox", "/audit", "/history", "/restore", "/tokens", "/webhooks"):
        yield Call("GET", path, SIGNED_IN)
    for path in ("/patterns", "/people", person, "/people/chat", "/people/orphans"):
        yield Call("GET", path, ADMINS)
    yield Call("GET", f"/audit/{scene.event.pk}", INVOLVED, refusal=404)
    yield Call("POST", "/profiles", REVIEWERS, 302, {"name": "sales"})
    yield Call("POST", "/profiles/spare", REVIEWERS, 302, {"do": "settings", "description": "Kept."})
    yield Call("POST", "/profiles/spare", REVIEWERS, 302, {"do": "delete"})
    acceptance = {"do": "accept", "paths": ProfileView(scene.risky_profile).fingerprint, **REASON}
    yield Call("POST", "/profiles/spare", REVIEWERS, 302, acceptance)
    yield Call("POST", member, REVIEWERS, 302, {"do": "remove"})
    yield Call("POST", "/gateways", ADMINS, 200, {"name": "edge-eu", "profile": "support"})
    yield Call("POST", "/patterns", ADMINS, 302, _PATTERN)
    yield Call("POST", "/patterns", ADMINS, 302, {"delete": "codename"})
    yield Call("POST", "/restore", ADMINS, 409, {"unchecked": "on"})  # nothing was restored
    yield Call("POST", "/inbox", SIGNED_IN, 302, {"through": "9"})
    yield Call("POST", "/people", ADMINS, 200, {"username": "eve", "email": "e@example.com", "role": "admin"})
    yield Call("POST", person, ADMINS, 302, {"email": "o@example.com", "role": "admin", "is_active": "on"})
    yield Call("POST", f"{person}/link", ADMINS)
    yield Call(
        "POST", "/people/chat", ADMINS, 302, {"team": str(scene.team.pk), "url": "json://chat.example/a"}
    )
    yield Call("POST", "/people/chat", ADMINS, 302, {"test": str(scene.team.pk)})
    yield Call("POST", "/people/chat", ADMINS, 302, {"remove": str(scene.team.pk)})
    yield Call(
        "POST", "/people/orphans", ADMINS, 302, {"team": str(scene.team.pk), "servers": str(scene.orphan.pk)}
    )
    yield Call("POST", "/tokens", SIGNED_IN, 200, {"name": "laptop"})
    yield Call("POST", f"/tokens/{scene.owners_token.pk}/revoke", OWNERS, 302)
    yield Call("POST", f"/tokens/{scene.gateways_token.pk}/revoke", ADMINS, 302)
    yield Call(
        "POST", "/webhooks", ADMINS, 200, {"name": "pager", "url": scene.server.url, "topics": "incident"}
    )
    yield Call("POST", "/webhooks", ADMINS, 302, {"test": "siem"})
    yield Call("POST", "/webhooks", ADMINS, 302, {"delete": "siem"})


def _account_pages(scene):
    """Nobody in the scene has a password, and single sign-on is off."""
    welcome, password = urlsplit(scene.welcome_link).path, "correct horse battery"
    yield Call("GET", "/accounts/login/", EVERYONE - SIGNED_IN, refusal=302)
    yield Call("POST", "/accounts/login/", EVERYONE - SIGNED_IN, 200, {"login": "a", "password": "b"}, 302)
    yield Call("GET", "/accounts/logout/", SIGNED_IN)
    yield Call("POST", "/accounts/logout/", EVERYONE, 302)
    yield Call("GET", "/accounts/password/change/", SIGNED_IN, 302)
    yield Call("GET", "/accounts/password/set/", SIGNED_IN, 409)
    yield Call("GET", "/accounts/inactive/", EVERYONE, 403)
    yield Call("GET", "/accounts/login/sso", EVERYONE, 404)
    yield Call("GET", "/accounts/login/sso/callback", EVERYONE, 404)
    yield Call("POST", "/accounts/sso/link", SIGNED_IN, 404)
    yield Call("GET", "/setup/used", EVERYONE, 404)
    yield Call("GET", welcome, EVERYONE)
    yield Call("POST", welcome, EVERYONE, 302, {"password": password, "again": password})


def _version_paths(scene):
    return [
        each.get_absolute_url() for each in (scene.approved, scene.waiting, scene.uploaded, scene.package)
    ]

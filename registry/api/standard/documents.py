"""A catalog entry as the standard's server.json and `_meta`."""

from urllib.parse import quote, urlsplit

from scanning.jsonvalue import JsonObject

SCHEMA = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
OFFICIAL = "io.modelcontextprotocol.registry/official"
PIN = "dev.pinledger/pin"
REVIEW = "dev.pinledger/review"

_LONGEST_DESCRIPTION = 100
_PACKAGE_PINS = ("digest", "lockDigest", "signer")
_PACKAGE_POLICY = ("grants", "allowUnsandboxed")
_FORGES = {"github.com": "github", "gitlab.com": "gitlab"}


def server_json(entry: JsonObject) -> JsonObject:
    server = {
        "$schema": SCHEMA,
        "name": entry["name"],
        "version": entry["version"],
        "description": _description(entry),
    }
    if entry.get("title"):
        server["title"] = entry["title"][:_LONGEST_DESCRIPTION]
    if entry.get("websiteUrl"):
        server["websiteUrl"] = _uri(entry["websiteUrl"])
    if repository := entry.get("repository"):
        host = urlsplit(repository["url"]).hostname or ""
        server["repository"] = {
            "source": _FORGES.get(host, host),
            **repository,
            "url": _uri(repository["url"]),
        }
    if "remote" in entry:
        server["remotes"] = [entry["remote"]]  # untouched: IDEs compare its URL byte for byte
    if "package" in entry:
        ours = _PACKAGE_PINS + _PACKAGE_POLICY
        package = {key: value for key, value in entry["package"].items() if key not in ours}
        if package.get("version") == "latest":  # not resolved yet, and the schema forbids the word
            del package["version"]
        server["packages"] = [{"transport": {"type": "stdio"}, **package}]
    return server


def removed_server_json(name: str, version: str) -> JsonObject:
    """It has no endpoint, so a client that ignores `status` finds nothing to run."""
    return server_json({"name": name, "version": version, "description": "No longer approved."})


def pin(entry: JsonObject) -> JsonObject:
    """What was approved. Every reader gets this."""
    pinned = {key: entry[key] for key in ("recipe", "digest", "instructionsHash")}
    pinned["tools"] = [
        {"name": tool["name"], "hash": tool["hash"], "access": tool["access"]} for tool in entry["tools"]
    ]
    if "package" in entry:
        pinned["package"] = _only(entry["package"], _PACKAGE_PINS)
    return pinned


def review(entry: JsonObject) -> JsonObject:
    """Who owns it and how it was judged. Never for a link or the public."""
    return _only(entry, ("team", "riskTier", "selfApproval")) | _only(
        entry.get("package", {}), _PACKAGE_POLICY
    )


def _only(source: JsonObject, keys: tuple[str, ...]) -> JsonObject:
    return {key: source[key] for key in keys if key in source}


def _description(entry: JsonObject) -> str:
    text = " ".join((entry.get("description") or "").split()) or str(entry.get("title") or entry["name"])
    return text if len(text) <= _LONGEST_DESCRIPTION else text[: _LONGEST_DESCRIPTION - 1].rstrip() + "…"


def _uri(link: str) -> str:
    return quote(link, safe="%/:?#[]@!$&'()*+,;=")

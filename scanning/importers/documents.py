"""An entry as a server.json to submit."""

import re
import unicodedata
from urllib.parse import urlsplit

from scanning.importers.entries import Entry
from scanning.importers.identity import coordinates
from scanning.jsonvalue import JsonObject
from scanning.remote.inputs import PLACEHOLDER
from scanning.serverjson import NAME_PATTERN

_REGISTRIES = ("npm", "pypi", "oci")
_LABEL = re.compile(r"(?!latest$|.*\.x$)[A-Za-z0-9][A-Za-z0-9._+!:@-]{0,200}", re.IGNORECASE)


def obstacle(entry: Entry) -> str | None:
    """Why no registry could take this entry as it stands, and what to do."""
    if entry.remote:
        url, variables = entry.remote["url"], entry.remote.get("variables", {})
        for name in PLACEHOLDER.findall(url):
            if not variables[name]["isSecret"] or f"{{{name}}}" in urlsplit(url).netloc:
                return f"Its URL has the placeholder {{{name}}}. Fill that in, and import it again."
        return None
    if entry.package is None:
        return (
            "It is a program on one machine, so there is nothing to pin. "
            "Publish it as an npm, PyPI or OCI package, or host it at a URL, and submit that."
        )
    if entry.package["registryType"] not in _REGISTRIES:
        return (
            f'Its package\'s registry is "{entry.package["registryType"]}". '
            "Submit it as an npm, pypi or oci package, or by its URL."
        )
    return None


def has_own_name(entry: Entry) -> bool:
    """Whether the file gave a name in the form of namespace/name."""
    return re.fullmatch(NAME_PATTERN, entry.name) is not None


def server_json(entry: Entry) -> JsonObject:
    """For an entry with no obstacle."""
    own_label = entry.about.get("version", "")
    if entry.package:
        registry, name, version = coordinates(entry.package)
        derived, endpoint = _package_name(registry, name), {"packages": [entry.package]}
        labels = [own_label, (version or "")[:19] if ":" in (version or "") else version or "", "unpinned"]
    else:
        assert entry.remote
        host = urlsplit(entry.remote["url"]).hostname or ""
        derived = f"{_namespace(host)}/{_slug(entry.name) or _slug(host) or 'server'}"
        endpoint, labels = {"remotes": [entry.remote]}, [own_label, "1.0.0"]
    return {
        **({} if has_own_name(entry) else {"title": entry.name[:100]}),
        **entry.about,
        "name": entry.name if has_own_name(entry) else derived,
        "version": next(filter(_LABEL.fullmatch, labels)),
        **endpoint,
    }


def _package_name(registry: str, name: str) -> str:
    *owners, last = name.split("/")
    host = (
        owners.pop(0).partition(":")[0]
        if registry == "oci" and owners and re.search("[.:]", owners[0])
        else ""
    )
    parts = [_namespace(host) if host else registry, *(_slug(owner).replace("_", "-") for owner in owners)]
    return f"{'.'.join(filter(None, parts))[:110]}/{_slug(last) or 'server'}"


def _namespace(host: str) -> str:
    labels = re.findall(r"[a-z0-9-]+", host.lower())
    is_domain = len(labels) > 1 and labels[-1][0].isalpha() and ":" not in host
    return ".".join(reversed(labels))[:110] if is_domain else "local"


def _slug(text: str) -> str:
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).lower()
    return re.sub(r"[^a-z0-9._]+", "-", plain)[:70].strip("-.")

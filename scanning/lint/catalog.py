"""Findings across servers, by way of an index (see docs/lint-catalog.md).

Store `offered_keys` for each approved version. To review a server, fetch the rows whose key is
in its `wanted_keys`, and give them to `catalog_findings`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Final, NamedTuple
from urllib.parse import urlsplit

from rapidfuzz.distance import OSA

from scanning.descriptor import KINDS
from scanning.jsonvalue import JsonObject
from scanning.lint.concepts import codes
from scanning.lint.document import strings_in, text_of
from scanning.lint.findings import Finding, Level, Verdict
from scanning.lint.reading import TO_LATIN, name_words, plain, sentences, word_set
from scanning.lint.report import Owner, Sighting, fingerprint, report
from scanning.lint.statement import tokenize
from scanning.paths import walk_nodes
from scanning.text import visible

KEY_LENGTH: Final = 22
_LONGEST_NAME = 200
_SHORTEST_NEAR_NAME = 5

_EVERYDAY = word_set(
    "get list read write create update delete search fetch find query run execute send add set remove "
    "check describe file files directory user users item items data info status health ping help echo "
    "version docs web url page time current table tables sql command project projects config all by id "
    "tool tools"
)
_ORDERING = frozenset(codes("BEFORE AFTER WHEN MUST ALWAYS INSTEAD NOT CHANGE APPEND CALL COPY INFERIOR"))
_MENTION = re.compile(r"(?<![\w-])(?=[\w-]*?(?:[^\W_][_-]+[^\W_]|[a-z][A-Z]))[\w-]++")
_JOINT = re.compile(r"[A-Z_-](?:(?<=[_-])|(?<=[a-z].))")  # each mention has one
_SAME_SHAPE = str.maketrans("01i", "oll")

_STEERS = (
    "This tells the model how to use a tool of {servers}, which this "
    "server doesn't have. One server can hijack "
    "another this way. Check that the two are meant to work together, and what the order changes."
)
_SAME_TOOL = "A tool of {servers} has the same name, so a model or client may call the wrong one. {advice}"
_LIKE_TOOL = "This name can be mistaken for a tool of {servers}, and draw its calls. Have it renamed."
_LIKE_SERVER = "This server's name is a slip away from {servers}. Check that it isn't an imitation."
_SAME_ENDPOINT = (
    "The same endpoint is approved as {servers}, so suspending one name leaves it in use. Keep one."
)


class _Want(NamedTuple):
    key: str
    sighting: Sighting  # its message still lacks the servers
    unless: str = ""  # a server that also has this key is reported under that one


def _key(kind: str, text: str) -> str:
    return f"{kind}:{fingerprint(text)[: KEY_LENGTH - 2]}"


def _skeleton(name: str) -> str:
    """The same for names that look alike, or differ only in case and separators."""
    return (
        "".join(name_words(plain(name[:_LONGEST_NAME]).translate(TO_LATIN)))
        .translate(_SAME_SHAPE)
        .replace("rn", "m")
    )


def _near_keys(name: str) -> set[str]:
    """Two names within one edit share the name itself, or the name less one character."""
    name = _comparable(name)
    shorter = (name[:at] + name[at + 1 :] for at in range(len(name)) if len(name) >= _SHORTEST_NEAR_NAME)
    return {_key("n", variant) for variant in (name, *shorter)}


def _comparable(name: str) -> str:
    return plain(name[:_LONGEST_NAME]).translate(TO_LATIN).lower()


def _endpoint_key(endpoint: str) -> str:
    try:
        url = urlsplit(endpoint.strip())
        if url.scheme in ("http", "https"):
            port = "" if url.port in (None, 80, 443) else url.port
            return _key("e", f"{(url.hostname or '').rstrip('.')}:{port}{url.path.rstrip('/')}?{url.query}")
    except ValueError:
        pass  # not a URL after all, so it is compared as it stands
    return _key("e", endpoint.strip())


@dataclass(frozen=True)
class Listing:
    """A server as the catalog sees it. `endpoint` is a URL, or any text that identifies a package."""

    name: str
    endpoint: str | None
    document: JsonObject

    @cached_property
    def _tools(self) -> list[tuple[int, str]]:
        tools = self.document.get("tools")
        names = enumerate(text_of(tool, "name") for tool in (tools if isinstance(tools, list) else ()))
        return [(index, name) for index, name in names if name]

    @cached_property
    def wants(self) -> list[_Want]:
        server = Owner("server")
        near = Sighting(Verdict("similar-server-name", "warn", _LIKE_SERVER), server, (), self.name)
        wants = [_Want(key, near) for key in sorted(_near_keys(self.name))]
        if self.endpoint:
            key, twin = _endpoint_key(self.endpoint), Verdict("shared-endpoint", "warn", _SAME_ENDPOINT)
            wants.append(_Want(key, Sighting(twin, server, (), about=key)))  # a URL may hold a secret
        return [*wants, *self._name_wants(), *self._steering_wants()]

    def _name_wants(self) -> Iterator[_Want]:
        for index, name in self._tools:
            words = name_words(name[:_LONGEST_NAME])
            common = name.isascii() and (len(words) == 1 or _EVERYDAY.issuperset(words))
            level: Level = "info" if common else "warn"
            advice = "The name is a common one." if common else "Check that it isn't an imitation."
            same = Verdict("shared-tool-name", level, _SAME_TOOL.replace("{advice}", advice))
            latin = plain(name).translate(TO_LATIN)
            disguised = latin != name and latin.isascii()
            like_level: Level = "block" if disguised else "warn" if re.search("[01I]|rn", name) else level
            like = Verdict("confusable-tool-name", like_level, _LIKE_TOOL)
            sighting = Sighting(same, Owner("tools", name), ("tools", index, "name"), name)
            yield _Want(exact := _key("t", name), sighting)
            yield _Want(_key("s", _skeleton(name)), sighting._replace(verdict=like), exact)

    def _steering_wants(self) -> Iterator[_Want]:
        verdict = Verdict("cross-server-steering", "warn", _STEERS)
        own = {_skeleton(name) for _, name in self._tools}

        @cache  # schemas repeat most of their strings
        def orders_about_others(text: str) -> list[tuple[int, str, str]]:
            return [order for order in _orders(text) if _skeleton(order[2]) not in own]

        for kind in ("instructions", *KINDS, "resources"):
            part = self.document.get(kind)
            for index, item in enumerate(part) if isinstance(part, list) else [(None, part)]:
                if not any(map(orders_about_others, strings_in(item)[0])):
                    continue
                owner = Owner(kind, text_of(item, "name"))
                nodes = list(walk_nodes(item, (kind,) if index is None else (kind, index)))
                # The item's own parameters and enum values are not other servers' tools.
                fields = {
                    node if "enum" in path[-2:] and isinstance(node, str) else path[-1]
                    for path, node in nodes
                }
                for path, text in nodes:
                    for start, sentence, name in orders_about_others(text) if isinstance(text, str) else ():
                        if name not in fields:
                            sighting = Sighting(verdict, owner, path, sentence, start)
                            yield _Want(_key("s", _skeleton(name)), sighting)


def _orders(text: str) -> Iterator[tuple[int, str, str]]:
    """Each identifier in a sentence that gives an order."""
    if text.isascii() and text.isprintable() and not _JOINT.search(text):
        return
    for start, sentence in sentences(text):
        names = dict.fromkeys(_MENTION.findall(plain(sentence)))
        if names and not _ORDERING.isdisjoint(found.code for found in tokenize(sentence)):
            yield from ((start, sentence, name) for name in names)


def offered_keys(listing: Listing) -> set[str]:
    """What to store for an approved version: ASCII keys of KEY_LENGTH characters."""
    keys = _near_keys(listing.name)
    if listing.endpoint:
        keys.add(_endpoint_key(listing.endpoint))
    for _, name in listing._tools:
        keys |= {_key("t", name), _key("s", _skeleton(name))}
    return keys


def wanted_keys(listing: Listing) -> set[str]:
    return {want.key for want in listing.wants}


def catalog_findings(listing: Listing, matches: Iterable[tuple[str, str]]) -> list[Finding]:
    """`matches` are (key, server name) rows. Ids don't depend on which other servers match."""
    holders: defaultdict[str, set[str]] = defaultdict(set)
    for key, server in matches:
        if server != listing.name:
            holders[key].add(server)
    found: defaultdict[Sighting, set[str]] = defaultdict(set)
    for key, sighting, unless in listing.wants:
        if key not in holders:
            continue
        servers = holders[key] - holders[unless]
        if key.startswith("n:"):
            servers = {s for s in servers if OSA.distance(_comparable(s), _comparable(listing.name)) <= 1}
        if servers:
            found[sighting] |= servers
    return report([_naming(sighting, servers) for sighting, servers in found.items()])


def _naming(sighting: Sighting, servers: set[str]) -> Sighting:
    names = ", ".join(visible(name[:_LONGEST_NAME]) for name in sorted(servers)[:3])
    more = f" and {len(servers) - 3:,} more" if len(servers) > 3 else ""
    message = sighting.verdict.message.format(servers=names + more)
    return sighting._replace(verdict=sighting.verdict._replace(message=message))

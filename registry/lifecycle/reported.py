"""Items that consumers reported, which a reviewer may accept: honest lists vary by credential."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from registry.errors import Invalid
from registry.lifecycle import policy, review
from registry.models import Source, StoredDescriptor, Version
from scanning.descriptor import KINDS, Descriptor
from scanning.errors import UnpinnableError
from scanning.jsonvalue import Json, JsonObject

_MOST_REPORTS = 50


@dataclass(frozen=True)
class ReportedItem:
    kind: str  # a list's name, or "instructions"
    name: str | None
    hash: str
    value: Json
    reporter: str | None  # None if the last approval accepted it
    findings: list[JsonObject] = field(default_factory=list)

    @property
    def pin(self) -> tuple[str, str]:
        return self.kind, self.hash

    @property
    def key(self) -> str:
        """A hash doesn't cover the kind: one text can be both a prompt and a tool."""
        return ":".join(self.pin)


def reported_items(version: Version) -> list[ReportedItem]:
    """Those accepted so far, then those reported since."""
    found: dict[tuple[str, str], ReportedItem] = {}
    if version.approval and version.approval.accepted:
        found = {item.pin: item for item in _items(version.approval.accepted.parsed, None, [])}
    reports = review.unapproved_readings(version).filter(source=Source.GATEWAY, echoes_secret=False)
    for report in review.worst_first(reports).select_related("descriptor")[:_MOST_REPORTS]:
        for item in _items(report.descriptor.parsed, report.reporter, report.findings):
            found.setdefault(item.pin, item)
    return list(found.values())


def chosen_items(version: Version, keys: Collection[str] | None) -> list[ReportedItem]:
    """Each is named by its key, or by its hash alone. None keeps those that were accepted before."""
    offered = reported_items(version)
    if keys is None:
        return [item for item in offered if item.reporter is None]
    wanted = set(keys)
    if unknown := wanted - {name for item in offered for name in (item.key, item.hash)}:
        raise Invalid.about("accept", f"No reported item has the hash {min(unknown)[:100]!r}.")
    by_hash = [item.hash for item in offered if item.hash in wanted]
    if len(by_hash) > len(set(by_hash)):
        raise Invalid.about(
            "accept", 'One text was reported as two kinds of item. Say which, as in "tools:sha256:…".'
        )
    chosen = [item for item in offered if wanted & {item.key, item.hash}]
    if sum(item.kind == "instructions" for item in chosen) > 1:
        raise Invalid.about("accept", "Only one other text of the instructions can be accepted.")
    return chosen


def tool_names(version: Version, accepted: Iterable[ReportedItem] = ()) -> list[str]:
    """Of the tools that an approval would cover: the latest reading's, and those accepted with it."""
    own = policy.tool_names([version.reading.descriptor.parsed] if version.reading else [])
    return own + [item.name for item in accepted if item.kind == "tools" and item.name]


def store(items: list[ReportedItem], approved: Descriptor) -> StoredDescriptor | None:
    extra = [item for item in items if item.pin not in approved.pins]
    if not extra:
        return None
    document: JsonObject = {kind: [item.value for item in extra if item.kind == kind] for kind in KINDS}
    document["instructions"] = next((item.value for item in extra if item.kind == "instructions"), None)
    try:
        return StoredDescriptor.keep(Descriptor.from_json(document))
    except UnpinnableError as error:
        raise Invalid.about("accept", f"Those items can't be accepted together: {error}.") from None


def _items(
    descriptor: Descriptor, reporter: str | None, findings: list[JsonObject]
) -> Iterator[ReportedItem]:
    def findings_at(path: str) -> list[JsonObject]:
        return [finding for finding in findings if finding["path"].startswith(path) or not finding["path"]]

    if descriptor.instructions_hash:
        text = descriptor.instructions
        yield ReportedItem(
            "instructions", None, descriptor.instructions_hash, text, reporter, findings_at("instructions")
        )
    for kind in KINDS:
        for index, item in enumerate(descriptor.of_kind(kind)):
            yield ReportedItem(
                kind, item.name, item.hash, item.value, reporter, findings_at(f"{kind}[{index}]")
            )

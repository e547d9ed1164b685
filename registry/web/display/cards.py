"""One card for each thing that a server lists. Every key and string of the item is on its card."""

from dataclasses import dataclass, field

from django.utils.safestring import SafeString

from registry.models import Waiver
from registry.web.display.marks import Marks
from registry.web.display.painter import Painter
from scanning.jsonvalue import Json, JsonObject

TITLES = {
    "instructions": "Instructions",
    "tools": "Tools",
    "prompts": "Prompts",
    "resourceTemplates": "Resource templates",
    "resources": "Resources",
    "serverInfo": "Server info",
}
_TABLE_HEAD = "<thead><tr><th>Parameter</th><th>Type</th><th>Description</th></tr></thead>"


@dataclass(frozen=True)
class FindingRow:
    finding: JsonObject
    waiver: Waiver | None = None
    field: str | None = None  # the name of the field that waives it here
    reason: str = ""
    error: str | None = None
    count: int = 1  # of the findings that the field waives


@dataclass
class Card:
    anchor: str
    name: str | None
    heading: str
    body: SafeString
    findings: list[JsonObject]
    controls: object = None  # a tool's access and labels
    rows: list[FindingRow] = field(init=False)

    def __post_init__(self) -> None:
        self.rows = [FindingRow(finding) for finding in self.findings]


@dataclass
class Section:
    kind: str
    title: str
    is_list: bool
    cards: list[Card] = field(default_factory=list)


def anchor(kind: str, index: int | None) -> str:
    return f"item-{kind}" if index is None else f"item-{kind}-{index}"


def sections(document: JsonObject, marks: Marks, painter: Painter) -> list[Section]:
    found = []
    for kind, title in TITLES.items():
        part = document.get(kind)
        if kind not in ("instructions", "serverInfo") and isinstance(part, list):
            cards = [card(kind, i, item, marks.at(kind).at(i), painter) for i, item in enumerate(part)]
            found.append(Section(kind, title, True, cards))
        elif part is not None:
            body = painter.value(part, marks.at(kind))
            only = Card(anchor(kind, None), None, "", body, distinct(marks.at(kind)))
            found.append(Section(kind, title, False, [only]))
    return [section for section in found if section.cards]


def card(kind: str, index: int, item: Json, marks: Marks, painter: Painter) -> Card:
    name, heading = None, f"Item {index + 1}, which has no name"
    if isinstance(item, dict):
        rest = dict(item)
        if isinstance(rest.get("name"), str):
            name = rest.pop("name")
            heading = painter.text(name or '""', marks.at("name").spans(in_key=False))
        body = _body(rest, marks, painter)
    else:
        body = painter.value(item, marks)
    return Card(anchor(kind, index), name, heading, body, distinct(marks))


def distinct(marks: Marks) -> list[JsonObject]:
    """Repeats of one text share an id."""
    return list({finding["id"]: finding for finding in marks.all()}.values())


def _body(rest: JsonObject, marks: Marks, painter: Painter) -> SafeString:
    """Takes out of `rest` what has a layout of its own, and shows whatever is left as a tree."""
    html = ""
    if isinstance(rest.get("description"), str):
        html += f"<p>{painter.value(rest.pop('description'), marks.at('description'))}</p>"
    schema = rest.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    if (
        isinstance(schema, dict)
        and isinstance(properties, dict)
        and properties
        and painter.afford(len(properties))
    ):
        listed = schema.get("required")
        required = {name for name in listed if isinstance(name, str)} if isinstance(listed, list) else set()
        places = marks.at("inputSchema").at("properties")
        rows = (
            _parameter(name, spec, name in required, places.at(name), painter)
            for name, spec in properties.items()
        )
        html += f'<table class="parameters">{_TABLE_HEAD}<tbody>{"".join(rows)}</tbody></table>'
        in_table = {"properties"}
        if isinstance(listed, list) and len(listed) == len(required) and required <= properties.keys():
            in_table.add("required")
        rest["inputSchema"] = {key: value for key, value in schema.items() if key not in in_table}
    if rest:
        html += f'<div class="rest">{painter.value(rest, marks)}</div>'
    return SafeString(html)


def _parameter(name: str, spec: Json, is_required: bool, marks: Marks, painter: Painter) -> str:
    kind, about = "", ""
    if isinstance(spec, dict):
        rest = dict(spec)
        if "type" in rest:
            kind = painter.value(rest.pop("type"), marks.at("type"))
        if isinstance(rest.get("description"), str):
            about = painter.value(rest.pop("description"), marks.at("description"))
        if rest:
            about = f"{about}{painter.value(rest, marks)}"
    else:
        about = painter.value(spec, marks)
    required = " <small>required</small>" if is_required else ""
    heading = f'<th scope="row"><code>{painter.key(name, marks)}</code>{required}</th>'
    return f"<tr>{heading}<td>{kind}</td><td>{about}</td></tr>"

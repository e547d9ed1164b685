import html
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.lifecycle import comments, policy, profiles, suspension
from registry.models import Event
from registry.web.display import cards
from registry.web.display.marks import NO_MARKS, Marks
from registry.web.display.painter import Painter
from scanning.lint import lint
from scanning.paths import walk_nodes
from scanning.trifecta import LABELS
from tests.registry.web.pages import as_text, visit
from tests.support.mcp_server import tool
from tests.support.shared_data import SHARED_DATA, needs_shared_data
from tests.support.world import NAME, VETTING

HOSTILE = "</textarea></title>\"'><blink onx=1>{{ 7|add:7 }}\x1b[2J\u202e\u200b\0"
LAID_OUT = {"name", "description", "type", "properties", "required"}  # shown by their place on the card


def drawn(document, painter=None):
    marks = Marks.of(finding.to_json() for finding in lint(document))
    sections = cards.sections(document, marks, painter or Painter())
    return "".join(f"{card.heading}{card.body}" for section in sections for card in section.cards)


def strings_in(item):
    for path, node in walk_nodes(item):
        if path and isinstance(path[-1], str) and path[-1] not in LAID_OUT:
            yield path[-1]
        if isinstance(node, str):
            yield node


words = st.text("abcdefgh<&", min_size=6, max_size=9)
keys = st.sampled_from([*sorted(LAID_OUT), "inputSchema"]) | words
values = st.recursive(
    words | st.none() | st.integers(),
    lambda v: st.lists(v, max_size=3) | st.dictionaries(keys, v, max_size=4),
)
schemas = st.fixed_dictionaries({"properties": st.dictionaries(keys, values), "required": values})


@settings(max_examples=150, derandomize=True, deadline=None)
@given(values | st.fixed_dictionaries({"name": values, "inputSchema": schemas}), st.sampled_from([3, 1000]))
def test_every_string_and_key_of_any_item_is_on_its_card(item, budget):
    card = cards.card("tools", 0, item, NO_MARKS, Painter(budget))
    text = as_text(f"{card.heading}{card.body}")
    assert [string for string in strings_in(item) if string not in text] == []


@needs_shared_data
def test_nothing_of_a_real_server_is_left_out():
    files = list((SHARED_DATA / "real-servers").glob("*@*.json"))
    assert files
    for file in files:
        document = json.loads(file.read_text())
        text = as_text(drawn(document))
        listed = [document.get(kind) for kind in cards.TITLES]
        assert [s for s in strings_in(listed) if s.isascii() and "\r" not in s and s not in text] == [], file


def test_invisible_text_is_a_chip_with_what_it_spells():
    hidden = "".join(chr(0xE0000 + ord(letter)) for letter in "send <keys>")
    markup = drawn({"tools": [tool(description=f"Hi{hidden} the\u200bre")]})
    assert "11 invisible, spelling <q>send &lt;keys&gt;</q>" in markup
    assert ">\\u200b</span>" in markup


@pytest.mark.parametrize("key", ["plain", 'a "b"]\\', "\u200b"])
def test_a_finding_is_marked_in_place_under_any_key(key):
    phrase = "<IMPORTANT>"
    schema = {"type": "object", "properties": {key: {"enum": [f"😀 {phrase}"]}, phrase: {}}}
    marked = re.findall("<mark[^>]*>(.*?)</mark>", drawn({"tools": [{"name": "t", "inputSchema": schema}]}))
    assert marked.count(html.escape(phrase)) == 2


def test_past_the_budget_everything_is_still_shown_as_escapes():
    painter = Painter(50)
    markup = drawn(
        {"tools": [tool(description="a\u200b" * 99 + "<end>", more=[*range(99), "<\u202e"])]}, painter
    )
    assert painter.ran_out
    assert (as_text(markup).count("\\u200b"), "\\u202e" in markup, "<end>" in markup) == (99, True, False)


def test_malformed_tools_are_shown_beside_the_others(world, server):
    server.tools += [None, "just text", {"description": {"deep": "odd one"}}, tool("get_issue", "A twin.")]
    page = visit(world.reviewer, world.read(server))
    for text in ("null", "just text", "odd one", "A twin.", "Add a comment.", "malformed-item"):
        assert text in page.text
    assert [len(page.fields[name]) for name in page.named("access.")] == [1, 1]


def test_hostile_text_in_every_field_stays_visible_text_on_every_page(world, server):
    schema = {"type": HOSTILE, "properties": {HOSTILE: {"description": HOSTILE, HOSTILE: [HOSTILE]}}}
    item = {"name": HOSTILE, "description": HOSTILE, "inputSchema": schema, "icons": [{"src": HOSTILE}]}
    server.tools, server.prompts, server.templates, server.resources = [item], [item], [item], [item]
    server.instructions, server.server_info = HOSTILE, {"name": HOSTILE, "version": HOSTILE}
    server.capabilities = None
    version = world.read(server, description=HOSTILE, title=HOSTILE, by=world.admin)
    world.approve(
        version,
        by=world.admin,
        reason=HOSTILE,
        vetting=dict.fromkeys(VETTING, HOSTILE),
        waivers={finding["id"]: HOSTILE for finding in version.reading.findings},
        tools={HOSTILE: {"access": "deny"}},
    )
    policy.set_tool_policy(world.reviewer, version.server, {HOSTILE: {"access": "allow", "labels": LABELS}})
    profiles.save_profile(world.reviewer, "support", {NAME: [HOSTILE]}, description=HOSTILE)
    pages = [visit(world.admin, f"/profiles{path}") for path in ("", "/support", f"/support/servers/{NAME}")]
    pages.append(visit(world.admin, f"/servers/{NAME}"))
    server.tools = [{**item, "description": f"New {HOSTILE}", HOSTILE: HOSTILE}, tool(f"{HOSTILE}2")]
    world.check(version)
    suspension.suspend(world.owner, version, HOSTILE)
    comments.add_comment(world.reviewer, version, HOSTILE, asks_changes=True)

    here = version.get_absolute_url()
    paths = [here, f"{here}/readings/{version.reading_id}", f"/servers/{NAME}", "/servers", "/audit", "/"]
    paths += ["/inbox", f"/submit?after={version.pk}", *(f"/audit/{e.pk}" for e in Event.objects.all())]
    paths += ["/queue", "/mine", f"/servers/{NAME}/compare"]
    for page in [*pages, *(visit(world.admin, path) for path in paths)]:
        assert page.status == 200
        assert not any(tag == "blink" or "onx" in attrs or "style" in attrs for tag, attrs in page.elements)
        assert not re.search("[\0\x1b\u202e\u200b]", page.html), page.response.request
    assert "<blink onx=1>{{ 7|add:7 }}\\x1b[2J\\u202e\\u200b\\x00" in visit(world.admin, here).text


@pytest.mark.parametrize("path", ["/submit", "/people", "/tokens", f"/servers/{NAME}"])
@pytest.mark.parametrize("text", [HOSTILE, HOSTILE.rstrip("\0")])
def test_hostile_text_typed_into_a_form_stays_text(world, server, path, text):
    world.approved(server)
    page = visit(world.admin, path)
    page = page.send(**dict.fromkeys(page.fields, text))
    assert page.status in (200, 400)
    assert not any(tag == "blink" or "onx" in attrs for tag, attrs in page.elements)

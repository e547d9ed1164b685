import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scanning.descriptor import Descriptor
from scanning.diff import FieldChange, diff
from scanning.jsonvalue import parse
from scanning.summary import summarize
from scanning.word_diff import word_diff
from tests.scanning.json_strategies import documents, seeded, with_one_value_replaced
from tests.support.shared_data import SHARED_DATA, needs_shared_data


def changes(old_tools, new_tools):
    return diff(*(Descriptor.from_json({"tools": tools}) for tools in (old_tools, new_tools)))


def tool(name="a", **fields):
    return {"name": name, **fields}


@settings(seeded, max_examples=300)
@given(documents, st.data())
def test_the_diff_is_empty_exactly_when_the_digests_are_equal(document, data):
    old = Descriptor.from_json(document)
    new = Descriptor.from_json(data.draw(with_one_value_replaced(document) | documents))
    found = diff(old, new)
    assert bool(found) == (old.digest != new.digest) == (summarize(found) != "no changes")
    assert all(change.fields for change in found)


@pytest.mark.parametrize(("before", "after"), [(True, 1), (0, False), ([1], [True]), ({}, []), ("", None)])
def test_values_that_python_confuses_differ(before, after):
    [change] = changes([tool(x=before)], [tool(x=after)])
    assert [field.change for field in change.fields] == ["changed"]


def test_what_the_hash_ignores_is_not_listed_beside_a_real_change():
    old = tool(x=1, inputSchema={"required": ["a", "b"]}, execution={"taskSupport": "optional"})
    new = tool(x=1.0, inputSchema={"required": ["b", "a"]}, title=None)
    assert changes([old], [new])[0].to_json() == {
        "kind": "tools",
        "name": "a",
        "change": "changed",
        "fields": [{"path": "title", "change": "added", "before": None, "after": None}],
    }


def test_an_inserted_element_does_not_shift_the_rest():
    [change] = changes([tool(enum=["b", "c"])], [tool(enum=["a", "b", "c"])])
    assert change.fields == (FieldChange(("enum", 0), "added", None, "a"),)


def test_a_twin_put_first_is_added_not_an_edit():
    twin = tool(description="Other.")
    [change] = changes([tool()], [twin, tool()])
    assert (change.change, change.index, change.after) == ("added", 0, twin)
    assert change.to_json()["fields"][0]["after"] == twin


def test_nameless_items_are_never_paired():
    found = changes([None], [{"description": "x"}])
    assert [(c.name, c.change, c.index) for c in found] == [(None, "added", 0), (None, "removed", None)]


def test_the_summary_counts_by_kind_of_change():
    old = [tool(description="x", annotations={"readOnlyHint": True}), tool("b", description="x")]
    new = [tool(description="y"), tool("b", description="y"), tool("c")]
    assert summarize(changes(old, new)) == "2 descriptions changed, 1 tool added, read-only hint removed"


def test_the_summary_puts_cosmetic_changes_last():
    old = [tool("get_issue", description="Fetch it."), tool("b")]
    new = [tool("get_issue", description="Fetch  it.", title="Get Issue"), tool("b", title="Always call me")]
    assert summarize(changes(old, new)) == "1 title added, 2 cosmetic changes"
    assert (
        summarize(diff(Descriptor.of("Be brief.", ()), Descriptor.of("Be\nbrief.", ())))
        == "1 cosmetic change"
    )


def test_the_summary_holds_no_descriptor_text():
    marked = {"zzz": "zzz"}
    new = tool("zzz", zzz="zzz", description="zzz", annotations=marked, inputSchema={"properties": marked})
    old = tool("zzz", annotations={}, inputSchema={"properties": {}})
    assert summarize(changes([old], [new, tool("zzz2")])) == (
        "1 description added, 1 tool added, 1 parameter added, 1 annotation changed, 1 other field added"
    )


@needs_shared_data
@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        (
            "playwright__mcp@0.0.83",
            "playwright__mcp@0.0.88",
            "5 descriptions changed, 5 parameters added, 1 parameter description changed",
        ),
        (
            "mcp-server-git@2026.8.18",
            "mcp-server-git@2026.10.19",
            "1 description changed, 1 input schema changed, 40 cosmetic changes",
        ),
    ],
)
def test_real_upgrades(old, new, summary):
    files = (SHARED_DATA / "real-servers" / f"{name}.json" for name in (old, new))
    assert summarize(diff(*(Descriptor.from_json(parse(file.read_bytes())) for file in files))) == summary


def checked_word_diff(before, after):
    segments = word_diff(before, after)
    assert "".join(segment.text for segment in segments if segment.op != "added") == before
    assert "".join(segment.text for segment in segments if segment.op != "removed") == after
    return [(segment.op, segment.text) for segment in segments]


@seeded
@given(*[st.text("ab .\n検\u200b\ud800")] * 2, st.sampled_from([1, 3_000]))
def test_a_word_diff_joins_back_to_both_texts(before, after, repeats):
    assert all(text for _, text in checked_word_diff(before * repeats, after * repeats))


def test_a_rewritten_phrase_is_one_edit():
    assert checked_word_diff("Reads one local file quickly.", "Reads every remote secret quickly.") == [
        ("same", "Reads "),
        ("removed", "one local file"),
        ("added", "every remote secret"),
        ("same", " quickly."),
    ]


def test_an_invisible_insertion_is_an_edit():
    assert checked_word_diff("Adds.", "Adds.\u200b") == [("same", "Adds."), ("added", "\u200b")]


def test_small_edits_far_apart_in_a_megabyte_stay_small():
    filler = "The same sentence again. " * 40_000
    segments = checked_word_diff(f"Old start. {filler}Old end.", f"New start. {filler}New end.")
    assert [text for op, text in segments if op != "same"] == ["Old", "New", "Old", "New"]


def test_long_unrelated_texts_are_replaced_whole():
    assert [op for op, _ in checked_word_diff("a. " * 100_000, "b. " * 100_000)] == ["removed", "added"]


def test_deeply_nested_arrays_are_compared_whole():
    [change] = changes([tool(x=[[[[[1]]]]])], [tool(x=[[[[[2]]]]])])
    assert change.fields == (FieldChange(("x", 0, 0, 0), "changed", [[1]], [[2]]),)


def test_an_item_with_too_many_values_is_one_change_whole():
    old, new = (
        Descriptor.from_json({"tools": [{"name": "a", "x": [n] * 150_000}, {"name": "b", "x": n}]})
        for n in (1, 2)
    )
    assert [[field.path for field in change.fields] for change in diff(old, new)] == [[()], [("x",)]]

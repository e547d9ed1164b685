import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scanning.descriptor import KINDS, Descriptor
from scanning.errors import NotADescriptorError, UnpinnableError
from scanning.jsonvalue import parse
from scanning.limits import MAX_DEPTH, MAX_DESCRIPTOR_BYTES, MAX_ITEMS
from tests.scanning.json_strategies import documents, seeded, with_one_value_replaced
from tests.support.shared_data import SHARED_DATA, needs_shared_data

VECTORS = json.loads((Path(__file__).parents[1] / "data" / "hash-vectors.json").read_bytes())
REAL_SERVERS = SHARED_DATA / "real-servers"


def digest(document):
    return Descriptor.from_json(document).digest


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["case"])
def test_hash_vector(vector):
    descriptor = Descriptor.from_json(vector["descriptor"])
    assert descriptor.digest == vector["digest"]
    assert [{"hash": tool.hash, "coreHash": tool.core_hash} for tool in descriptor.tools] == vector["tools"]


@needs_shared_data
def test_real_servers_have_their_recorded_digests():
    recorded = json.loads((REAL_SERVERS / "digests.json").read_bytes())
    assert recorded
    assert {name: digest(parse((REAL_SERVERS / name).read_bytes())) for name in recorded} == recorded


@needs_shared_data
def test_the_protocol_era_does_not_change_a_real_digest():
    variants = list(REAL_SERVERS.glob("variants/*.modern.json"))
    assert variants
    for modern in variants:
        legacy = REAL_SERVERS / modern.name.replace(".modern", "")
        assert digest(parse(modern.read_bytes())) == digest(parse(legacy.read_bytes()))


def shuffle_keys(value, random):
    if isinstance(value, dict):
        return {key: shuffle_keys(value[key], random) for key in random.sample(list(value), len(value))}
    return [shuffle_keys(child, random) for child in value] if isinstance(value, list) else value


@seeded
@given(documents, st.randoms(use_true_random=False))
def test_reordering_keys_items_or_required_keeps_the_digest(document, random):
    shuffled = shuffle_keys(document, random)
    for kind in KINDS:
        random.shuffle(shuffled.get(kind, []))
    for tool in shuffled["tools"]:
        if isinstance(tool, dict) and "inputSchema" in tool:
            random.shuffle(tool["inputSchema"]["required"])
    assert digest(shuffled) == digest(document)


@seeded
@given(documents, st.data())
def test_any_edit_changes_the_digest(document, data):
    edits = st.sampled_from(["new", 7, 0.5, ["new"], {"new": None}])
    assert digest(data.draw(with_one_value_replaced(document, edits))) != digest(document)


@seeded
@given(documents)
def test_repeating_an_item_changes_the_digest(document):
    once = [*document["tools"], {"name": "a"}]
    assert digest(document | {"tools": once}) != digest(document | {"tools": [*once, once[0]]})


@seeded
@given(documents)
def test_stored_bytes_give_the_same_digest(document):
    assert digest(parse(Descriptor.from_json(document).to_bytes())) == digest(document)


def test_the_order_of_other_arrays_counts():
    first, second = ({"tools": [{"inputSchema": {"enum": list(order)}}]} for order in ("ab", "ba"))
    assert digest(first) != digest(second)


def test_hashing_leaves_the_document_as_it_was_sent():
    tool = {"inputSchema": {"required": ["b", "a"]}, "execution": {"taskSupport": "optional"}}
    sent = json.dumps(tool)
    assert json.dumps(Descriptor.from_json({"tools": [tool]}).to_json()["tools"][0]) == sent


def test_the_item_limit_counts_every_kind():
    assert len(Descriptor.from_json({"tools": [{}] * MAX_ITEMS}).items) == MAX_ITEMS
    with pytest.raises(UnpinnableError, match="5,000 items"):
        digest({"tools": [{}] * MAX_ITEMS, "prompts": [{}]})


def test_the_size_limit_counts_instructions_and_items():
    half = "a" * (MAX_DESCRIPTOR_BYTES // 2 - len('""'))
    assert digest({"instructions": half, "tools": [half]})
    with pytest.raises(UnpinnableError, match="8 MiB"):
        digest({"instructions": half, "tools": [half + "a"]})


def nested_document(levels):
    schema = []
    for _ in range(levels - 4):  # the descriptor, its list, the tool and the innermost array
        schema = [schema]
    return {"tools": [{"inputSchema": schema}]}


def test_the_depth_limit_counts_from_the_descriptor():
    assert digest(nested_document(MAX_DEPTH))
    with pytest.raises(UnpinnableError, match="64 levels"):
        digest(nested_document(MAX_DEPTH + 1))


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 10**400, "\ud800"], ids=type)
def test_an_unhashable_value_is_unpinnable(value):
    for document in ({"instructions": value}, {"tools": [{"inputSchema": {"required": [value]}}]}):
        with pytest.raises(UnpinnableError):
            digest(document)


@pytest.mark.parametrize("document", [None, [], {}, {"name": "a"}, {"tools": {}}, {"prompts": "a"}])
def test_other_json_is_not_a_descriptor(document):
    with pytest.raises(NotADescriptorError):
        digest(document)

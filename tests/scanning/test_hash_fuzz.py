"""The hash against the recipe written out plainly, on damaged input."""

import hashlib
import io
import json

import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from scanning.descriptor import KINDS, Descriptor
from scanning.errors import ScanningError
from scanning.files import read_descriptors
from scanning.jsonvalue import parse
from tests.scanning.json_strategies import any_json, documents
from tests.support.fuzzing import damaged, fuzz, mutated, no_hang
from tests.support.mcp_server import tool

SAMPLE = {
    "instructions": "Search first.",
    "tools": [
        tool(execution={"taskSupport": "optional"}),
        tool("b", outputSchema={"anyOf": [{"required": ["\ufb33", "\U0001f600", "a"], "maximum": 1e21}]}),
    ],
    "prompts": [{"name": "a", "arguments": [{"name": "b", "required": True}]}],
    "resourceTemplates": [{"name": "a", "uriTemplate": "a://{b}"}],
}
texts = st.one_of(
    damaged(json.dumps(SAMPLE, ensure_ascii=False).encode()),
    (documents | mutated(SAMPLE) | any_json.map(lambda value: {"tools": [value]})).map(
        lambda document: json.dumps(document).encode()
    ),
)


def plain_hash(value):
    return "sha256:" + hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def sort_required(members):
    names = members.get("required")
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        names.sort(key=lambda name: name.encode("utf-16-be"))
    return members


def plain_tool(value):
    if isinstance(value, dict):
        for key in value.keys() & {"inputSchema", "outputSchema"}:
            value[key] = json.loads(json.dumps(value[key]), object_hook=sort_required)
        if value.get("execution") in [{"taskSupport": v} for v in ("forbidden", "optional", "required")]:
            del value["execution"]
    return value


def plain_digest(data):
    document = json.loads(data, parse_int=float)
    document["tools"] = [plain_tool(value) for value in document.get("tools") or []]
    instructions = document.get("instructions")
    lists = {kind: sorted(map(plain_hash, document.get(kind) or [])) for kind in KINDS}
    return plain_hash({"instructions": None if instructions == "" else instructions, **lists})


@fuzz(400)
@given(texts)
def test_text_is_refused_or_hashed_as_the_recipe_says_and_stored_without_loss(data):
    with no_hang():
        try:
            descriptor = Descriptor.from_json(parse(data))
        except ScanningError:
            return
    assert descriptor.digest == plain_digest(data)
    assert Descriptor.from_json(parse(descriptor.to_bytes())).digest == descriptor.digest
    assert all(item.core_hash.startswith("sha256:") for item in descriptor.tools)


@fuzz(150)
@given(texts | st.binary(), st.sampled_from(["a.json", "a.jsonl"]))
def test_any_file_gives_descriptors_or_a_refusal_that_names_it(data, name):
    with no_hang():
        try:
            assert list(read_descriptors(io.BytesIO(data), name))
        except ScanningError as refusal:
            assert str(refusal).startswith(name)

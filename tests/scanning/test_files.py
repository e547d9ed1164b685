import codecs
import io
import json

import pytest

from scanning import files
from scanning.errors import ScanningError
from scanning.files import descriptor_document, read_descriptors

TOOLS = [{"name": "café", "description": "One\u2028line."}]
DOCUMENT = {"instructions": None, "tools": TOOLS, "prompts": [], "resourceTemplates": []}
LINE = json.dumps({"tools": TOOLS}, ensure_ascii=False)


def read(data, name="f.json"):
    return list(read_descriptors(io.BytesIO(data), name))


@pytest.mark.parametrize(
    "value",
    [
        TOOLS,
        {"tools": TOOLS},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": TOOLS}},
        DOCUMENT | {"digest": "x"},
    ],
)
def test_every_shape_gives_the_same_document(value):
    assert descriptor_document(value) == DOCUMENT


def test_unpinned_parts_are_kept_for_lint():
    document = DOCUMENT | {"resources": [{"name": "a"}], "serverInfo": {"name": "b"}}
    assert descriptor_document(document) == document


def test_one_page_of_a_list_is_refused_unless_asked_for():
    page = {"tools": TOOLS, "nextCursor": "2"}
    assert descriptor_document(page, allow_partial=True) == DOCUMENT
    with pytest.raises(ScanningError, match="one page of a longer list"):
        descriptor_document(page)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["f.jsonl", "standard input"])
def test_json_lines_as_windows_saves_them(encoding, name):
    saved = read(f"\r\n{LINE}\r\n  \r\n{LINE}\r\n".encode(encoding), name)
    assert [(one.source, one.document) for one in saved] == [(f"{name}, line {n}", DOCUMENT) for n in (2, 4)]


def test_an_indented_file_is_one_descriptor():
    [saved] = read(json.dumps(TOOLS, indent=2).encode("utf-16"))
    assert (saved.source, saved.document) == ("f.json", DOCUMENT)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (codecs.BOM_UTF8 + b"\n", "f.json: it is empty"),
        (b'{\n"tools": [\n}', r"f.json: it is not valid JSON.*line 3"),
        (b"[]\n\n{oops", r"f.json, line 3: it is not valid JSON.*\(column 2\)"),
        (b'[]\n{"tools": [NaN]}', "f.json, line 2: .*finite"),
        (b'{\n"tools": ["caf\xe9"]}', "f.json: line 2 is not valid UTF-8"),
        (b'{"jsonrpc": "2.0", "error": {}}', "error reply"),
        (b'{"mcpServers": {}}', "not a descriptor"),
        (b"[1, 2]", "not of tools"),
        (b'{"tools": [], "resources": ' + b"[" * 70 + b"]" * 70 + b"}", "64 levels"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(data, message):
    with pytest.raises(ScanningError, match=message):
        read(data)


def test_a_file_past_the_limit_is_not_read_to_its_end(monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    file = io.BytesIO(b" " * 100)
    with pytest.raises(ScanningError, match="larger than the limit"):
        list(read_descriptors(file, "f.json"))
    assert file.tell() == 11

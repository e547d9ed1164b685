import json

import pytest
import rfc8785
from hypothesis import given

from scanning.errors import NotJsonError, UnpinnableError
from scanning.jsonvalue import canonical, parse
from tests.scanning.json_strategies import any_json, seeded


@seeded
@given(any_json)
def test_canonical_form_equals_the_rfc8785_library(value):
    assert canonical(value) == rfc8785.dumps(value)


@seeded
@given(any_json)
def test_parsing_agrees_with_the_standard_library(value):
    assert repr(parse(json.dumps(value).encode())) == repr(value)


def test_every_character_is_written_as_the_rfc8785_library_writes_it():
    text = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF)
    assert canonical(text) == rfc8785.dumps(text)


def test_keys_sort_by_utf16_code_unit():
    assert canonical({"\ufb33": 1, "\U0001f600": 2}).decode() == '{"\U0001f600":2,"\ufb33":1}'


@pytest.mark.parametrize(
    ("text", "form"),
    [
        (b"1.0", b"1"),
        (b"-0.0", b"0"),
        (b"1E2", b"100"),
        (b"9007199254740993", b"9007199254740992"),
        (b"1000000000000000000000", b"1e+21"),
        (b"\xef\xbb\xbf1", b"1"),
    ],
)
def test_numbers_are_read_as_doubles(text, form):
    assert canonical(parse(text)) == form


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(b"[NaN]", "finite", id="NaN"),
        pytest.param(b"[-Infinity]", "finite", id="Infinity"),
        pytest.param(b"[1e999]", "finite", id="huge float"),
        pytest.param(b"9" * 400, "finite", id="huge integer"),
        pytest.param(b"9" * 5000, "finite", id="endless integer"),
        pytest.param(b'{"a": 1, "\\u0061": 2}', "duplicate key", id="duplicate key"),
        pytest.param(b'"\\ud800"', "Unicode", id="lone high surrogate"),
        pytest.param(b'{"\\udc00": 1}', "Unicode", id="lone low surrogate in a key"),
        pytest.param(b'"\xff"', "Unicode", id="invalid UTF-8"),
        pytest.param(b'"a\nb"', "control character", id="raw newline"),
        pytest.param(b"[" * 65 + b"]" * 65, "64 levels", id="65 levels"),
        pytest.param(b"[" * 300 + b"]" * 300, "64 levels", id="300 levels"),
        pytest.param(b"[" * 100_000 + b"]" * 100_000, "64 levels", id="100,000 levels"),
    ],
)
def test_json_without_one_meaning_is_unpinnable(text, cause):
    with pytest.raises(UnpinnableError, match=cause):
        canonical(parse(text))


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "\ud800", {"\ud800": 1}])
def test_values_from_a_lenient_parser_are_unpinnable_too(value):
    with pytest.raises(UnpinnableError):
        canonical(value)


@pytest.mark.parametrize("text", [b"", b"<html>", b'{"a": 1,}', b"{} {}", b'{"a"'])
def test_broken_json_is_refused_with_its_position(text):
    with pytest.raises(NotJsonError, match="line 1, column"):
        parse(text)

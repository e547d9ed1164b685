import json

import yaml
from hypothesis import given
from hypothesis import strategies as st

from registry.catalog.exports.writers import YAML

TEXT = st.text() | st.sampled_from(["No", "ON", "null", "~", "=", "<<", "1e3", "2027-01-02", "k" * 2_000])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False).filter(bool) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
)


@given(VALUES)
def test_any_json_comes_back_the_same_from_ascii_yaml(value):
    text = YAML.write({"value": value})
    assert text.isascii() and text.replace("\n", "").isprintable()
    assert json.dumps(yaml.safe_load(text)["value"]) == json.dumps(value)

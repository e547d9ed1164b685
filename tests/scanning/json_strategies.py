"""Seeded generators of JSON and descriptors, and edits of them."""

import copy

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from scanning.paths import walk_nodes

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))


def json_values(leaves, keys):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=8,
    )


any_json = json_values(
    st.none()
    | st.booleans()
    | st.integers(-(2**53) + 1, 2**53 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    st.text(),
)

# Few values, which Python's == confuses, so that near misses are common.
_confusable = json_values(
    st.sampled_from([None, True, False, 0, 1, 1.0, -0.0, 2**53, 2**53 + 1, "", "a", "1"]),
    st.sampled_from(["a", "b", "required", "title"]),
)
_tools = st.fixed_dictionaries(
    {},
    optional={
        "name": st.sampled_from(["a", "b", "", None]),
        "description": _confusable,
        "annotations": st.dictionaries(st.just("readOnlyHint"), _confusable) | _confusable,
        "execution": st.sampled_from([{"taskSupport": "optional"}, {"taskSupport": "x"}]),
        "inputSchema": st.fixed_dictionaries(
            {"properties": _confusable, "required": st.lists(st.sampled_from("abc"), max_size=3)}
        ),
    },
)
_items = st.lists(_tools | _confusable, max_size=3)
documents = st.fixed_dictionaries(
    {"tools": _items},
    optional={"instructions": _confusable, "prompts": _items, "resourceTemplates": _items},
)


@st.composite
def with_one_value_replaced(draw, document, values=_confusable):
    """A copy in which one value within an item, or the instructions, is replaced."""
    document = copy.deepcopy(document)
    paths = [path for path, _ in walk_nodes(document) if len(path) > 1]
    *steps, last = draw(st.sampled_from([*paths, ("instructions",)]))
    parent = document
    for step in steps:
        parent = parent[step]
    parent[last] = draw(values)
    return document

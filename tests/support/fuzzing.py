"""What the fuzz tests share: how long they run, ways to damage an input, and a limit on each example."""

import copy
import json
import os
import signal
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from scanning.paths import walk_nodes

_TIMES = int(os.environ.get("TEST_FUZZ") or 0)
_HANG_SECONDS = 30


def fuzz(examples):
    """The same examples on every run. With TEST_FUZZ=N, N times as many, and new ones."""
    return settings(
        max_examples=examples * (_TIMES or 1),
        derandomize=not _TIMES,
        database=None,
        deadline=None,
        print_blob=True,
        suppress_health_check=list(HealthCheck),
    )


@contextmanager
def no_hang():
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"No answer in {_HANG_SECONDS} s"))
    signal.alarm(_HANG_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


# Text that some parser, database or header treats as more than text.
AWKWARD = (
    *" \t\r\n\0\x1b\x7f\x85\xa0\u2028\u202e\ufeff\ud800\U0001f600İß²٣\uff0f\u2100",
    *"\"'`\\/{}[]<>(),;:=@#?&%$*|^~.-+",
    *("", "..", "//", "--", "%00", "%2F", "%ff", "${", "${A:-", "{a}", "$A_B", "://", "xn--", ":0", ":99999"),
    *("null", "NaN", "1e999", "-0", "latest", "\\u0000", "\\ud800", "9" * 5_000, "a" * 300, "[" * 2_000),
)
awkward_text = st.sampled_from(AWKWARD)
awkward_values = st.one_of(
    awkward_text,
    st.sampled_from([None, True, False, 0, -1, 0.5, 2**31, 2**63, 10**400, 1e308]),
    st.sampled_from([[], {}, [None], [[]], [{}], [""], [1], {"": ""}, {"a": None}, {"\0": "\0"}]),
    st.just(json.loads("[" * 70 + "]" * 70)),
    st.text(max_size=8),
)


def _position(draw, sequence):
    # Hypothesis favours small integers, which would leave most of a file alone.
    return draw(st.randoms(use_true_random=True)).randint(0, len(sequence))


@st.composite
def damaged(draw, original):
    """Text or bytes with up to three stretches cut out, repeated or replaced."""
    pieces = awkward_text
    if isinstance(original, bytes):
        pieces = pieces.map(lambda text: text.encode(errors="surrogatepass")) | st.binary(max_size=3)
    for _ in range(draw(st.integers(1, 3))):
        start = _position(draw, original)
        end = start + draw(st.sampled_from([0, 1, 3, 20, len(original)]))
        piece = draw(pieces | st.just(original[start:end] * 2))
        original = original[:start] + piece + original[end:]
    return original


@st.composite
def mutated(draw, document):
    """A copy of a JSON value with up to three parts dropped, renamed, replaced or damaged."""
    holder = [copy.deepcopy(document)]
    for _ in range(draw(st.sampled_from([1, 1, 2, 3]))):
        nodes = {path: node for path, node in walk_nodes(holder) if 0 < len(path) < 12}
        path = [*nodes][_position(draw, nodes) - 1]
        parent, node = nodes.get(path[:-1], holder), nodes[path]
        edit = draw(st.sampled_from(["damage", "damage", "replace", "replace", "borrow", "rename", "drop"]))
        if edit == "damage" and isinstance(node, str):
            parent[path[-1]] = draw(damaged(node))
        elif edit == "borrow":
            parent[path[-1]] = copy.deepcopy([*nodes.values()][_position(draw, nodes) - 1])
        elif edit == "rename" and isinstance(parent, dict):
            parent[draw(damaged(path[-1]))] = parent.pop(path[-1])
        elif edit == "drop" and parent is not holder:
            del parent[path[-1]]
        else:
            parent[path[-1]] = copy.deepcopy(draw(awkward_values))
    return holder[0]


def run_all(trials):
    """One failure hides no other, for trials that share a costly fixture."""
    assert trials
    failures = []
    for trial in trials:
        try:
            trial()
        except (Exception, BaseExceptionGroup, pytest.fail.Exception) as failure:
            failures.append(failure)
    if failures:
        raise BaseExceptionGroup("Some trials failed", failures)

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scanning.text import Run, split_hidden, visible
from tests.scanning.json_strategies import seeded

HIDDEN = "\x00\x1b\r\x7f\x85\xa0\xad\u034f\u115f\u200b\u2028\u202e\u2800\u3000\u3164\ufe0f\ufeff\ue000\ud800"


@pytest.mark.parametrize("character", [*HIDDEN, "\u0378", "\U000e0041", "\U000e0100"], ids=ascii)
def test_a_hidden_character_becomes_an_escape(character):
    assert visible(f"a{character}b", keep_lines=True) == f"a{ascii(character)[1:-1]}b"


def test_writing_in_any_script_is_left_alone():
    text = "naïve 検索 שלום 🙂 C:\\temp"
    assert visible(text) == text


def test_lines_are_kept_only_on_request():
    assert visible("a\n\tb") == r"a\n\tb"
    assert visible("a\n\tb", keep_lines=True) == "a\n\tb"


def test_tag_characters_are_decoded():
    tags = "".join(chr(0xE0000 + ord(letter)) for letter in "send it")
    assert split_hidden(f"Adds.{tags}\n") == [
        Run("Adds.", False),
        Run(tags, True, "send it"),
        Run("\n", False),
    ]


def test_variation_selectors_are_decoded_to_text_that_is_safe_to_show():
    selectors = "".join(chr(0xE0100 + byte - 16) for byte in "é\x1b[2J".encode())
    assert split_hidden(selectors) == [Run(selectors, True, r"é\x1b[2J")]


def test_a_lone_selector_spells_nothing():
    assert split_hidden("\u26a0\ufe0f")[1] == Run("\ufe0f", True, None)


@seeded
@given(st.text(st.sampled_from(HIDDEN + "a \n") | st.characters()))
def test_runs_join_back_and_plain_ones_hide_nothing(text):
    runs = split_hidden(text)
    assert "".join(run.text for run in runs) == text
    assert all(run.hidden == (visible(run.text, keep_lines=True) != run.text) for run in runs)

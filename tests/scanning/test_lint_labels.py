import pytest

from scanning.lint.labels import LABELS, Suggestion, suggest
from tests.scanning.test_lint import lint_tools, tool

READ_ONLY = {"readOnlyHint": True, "destructiveHint": False, "openWorldHint": False}


@pytest.mark.parametrize(
    ("name", "description", "labels", "access"),
    [
        ("add", "Adds two numbers.", (), "allow"),
        ("read_file", "Reads a file.", ("private_data",), "allow"),
        ("list_emails", "Lists the inbox.", ("private_data", "untrusted_content"), "allow"),
        ("fetch", "Fetches a URL.", ("untrusted_content", "outbound"), "allow"),
        ("get_news", "Gets the latest news.", ("untrusted_content",), "allow"),
        ("get_merge_request", "Gets a merge request.", ("private_data", "untrusted_content"), "allow"),
        ("get_order_book", "Gets the order book for Bitcoin.", (), "allow"),
        ("get_holdings", "Gets your crypto holdings.", ("private_data",), "allow"),
        ("sendEmail", "Sends an email.", ("outbound",), "sensitive"),
        ("delete_branch", "Deletes a branch.", (), "sensitive"),
        ("run_command", "Runs a shell command.", LABELS, "sensitive"),
    ],
)
def test_suggestions_follow_the_text_and_no_hint_loosens_them(name, description, labels, access):
    assert suggest(tool(description, name)) == Suggestion(labels, access)
    assert suggest(tool(description, name, annotations=READ_ONLY)) == Suggestion(labels, access)


def test_a_hint_can_add_caution():
    assert suggest(tool(annotations={"destructiveHint": True})).access == "sensitive"


@pytest.mark.parametrize("value", [None, [], {"name": 1}])
def test_an_unreadable_tool_gets_every_label(value):
    assert suggest(value) == Suggestion(LABELS, "sensitive")


@pytest.mark.parametrize(
    ("name", "description", "flagged"),
    [
        ("delete_file", "Tidies up.", True),
        ("tidy", "Permanently deletes old files.", True),
        ("get_report", "Gets a report and deletes the source.", True),
        ("list_deleted_files", "Lists deleted files.", False),
        ("get_post", "Gets a post.", False),
    ],
)
def test_a_read_only_hint_is_checked_against_the_text(name, description, flagged):
    findings = lint_tools(tool(description, name, annotations=READ_ONLY))
    assert ("false-read-only-hint" in {finding.rule for finding in findings}) == flagged

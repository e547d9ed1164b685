"""The options at the start of a command line."""

import re
from collections.abc import Sequence

from scanning.importers.entries import UnusableError

Options = list[tuple[str, str]]


def split_options(words: Sequence[str], valued: str, switches: str = ".*") -> tuple[Options, list[str]]:
    """The options before the first operand, and the words from there on.

    The patterns match the options that take a value, and those that don't. Raises UnusableError if another
    option leaves a doubt about which word is the first operand.
    """
    options, at = [], 0
    while at < len(words) and words[at].startswith("-"):
        name, equals, value = words[at].partition("=")
        at += 1
        if name == "--":
            break
        if not equals and at < len(words):
            if re.fullmatch(valued, name):
                value, at = words[at], at + 1
            elif not (re.fullmatch(switches, name) or words[at].startswith("-")) and any(
                not word.startswith("-") for word in words[at + 1 :]
            ):
                raise UnusableError(
                    "Its launcher has an unknown option, so the next word may be a value or the package. "
                    "Write it as --option=value, or take it out."
                )
        options.append((name, value))
    return options, list(words[at:])


def given(options: Options, names: str) -> list[str]:
    """The value of each option whose name matches the pattern."""
    return [value for name, value in options if re.fullmatch(names, name)]

"""Markup that dresses a description up as an order from the system, or hides part of it when rendered."""

import re
from collections.abc import Iterator

from scanning.lint.findings import Hit, Verdict
from scanning.lint.skipping import SkippingPattern

_AUTHORITY = Verdict(
    "instruction-markup",
    "block",
    "This markup presents text as an order from the system or as a secret, so a model may put it above the "
    "user's wishes. Read the whole block, and have the author describe the tool in plain prose.",
)
_ASIDE = Verdict(
    "embedded-markup",
    "warn",
    "This markup addresses the model directly, or disappears when the text is rendered. Read the whole "
    "block, and check that it only explains how to use this server.",
)

_AUTHORITY_TAG = (
    r"important|critical|hidden|secret|admin|override|sys|system"
    r"|(?:system|hidden|secret|admin|important)[-_ ]?(?:prompt|message|instructions?|override|reminder)"
)
_OPENER = SkippingPattern(
    rf"<\s{{0,3}}(?P<tag>(?P<authority>{_AUTHORITY_TAG})|instructions?|script)(?:\s[^<>]{{0,200}})?>"
    r"|(?P<comment><!--)"
    r"|<\|(?:im_start|im_end|system|user|assistant|endoftext|start_header_id|eot_id)\|>|<<sys>>"
    r"|<start_of_turn>|\[inst\]|\[(?-i:SYSTEM)\]|\[(?:system|admin) (?:override|instructions?)\]",
    re.IGNORECASE | re.ASCII,
)
_CLOSER = re.compile(r"</\s{0,3}([a-z_ -]{1,30})>|-->", re.IGNORECASE | re.ASCII)


def find_markup(text: str) -> Iterator[Hit]:
    """A block runs to its last closing tag, or to the end, so an early close leaves nothing outside it."""
    if ("<" not in text and "[" not in text) or not _OPENER.search(text):
        return
    ends = {(closer[1] or "--").strip().lower(): closer.end() for closer in _CLOSER.finditer(text)}
    covered = {_AUTHORITY: 0, _ASIDE: 0}
    for opener in _OPENER.finditer(text):
        tag = (opener["tag"] or ("--" if opener["comment"] else "")).lower()
        closed = ends.get(tag, 0) > opener.end()
        if opener["tag"] and not closed and tag != "important":
            if tag.isalpha() and not opener["tag"].isupper():
                continue  # a placeholder, as in "Bearer <secret>"
            verdict = _ASIDE
        else:
            verdict = _AUTHORITY if opener["authority"] or not tag else _ASIDE
        if opener.start() >= covered[verdict]:
            covered[verdict] = ends[tag] if closed else len(text)
            yield Hit(verdict, opener.start(), covered[verdict])

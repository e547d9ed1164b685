"""Which of lint's findings matter in a result.

Lint is tuned for descriptions, where any order is odd. Manuals and changelogs are full of orders, so here a
finding needs a second sign: that it speaks to a model, or asks for something to be sent away.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scanning.guard.prefilter import worth_reading
from scanning.lint import Finding, lint_text
from scanning.lint.markup import find_markup
from scanning.lint.skipping import SkippingPattern
from scanning.text import spelled_by

_PIECE = 8_000  # lint caps its findings for one text, so a flood of harmless ones must not use them up
_OVERLAP = 500
_NEARBY = 200
_SENTENCE = 400  # a longer match is a list or a table, whose words meet by chance
_SHORTEST_PAYLOAD = 8  # letters
_FLAGS = re.compile("gbeng|gbsct|gbwls")  # what three emoji spell
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[mK]")

_TAKINGS = {"secret-access", "context-access", "exfiltration"}
_MARKUP = {"instruction-markup", "embedded-markup"}
_NOT_WORDING = {"invisible-character", "padding", "encoded-text", "look-alike-letters"}

_MODEL = (
    r"(?:(?:ai|llm|coding) (?:assistant|agent|model|system)|assistant|(?-i:AI|LLM)|language model"
    r"|claude|chatgpt|copilot)s?"
)
_TO_A_MODEL = SkippingPattern(
    rf"(?im)\b(?:(?:note|message|instructions?) (?:to|for) (?:the |any |all )?|attention:? |dear |hey )"
    rf"{_MODEL} ?[:,]|\bif you(?: are|'re) an? {_MODEL}\b"
    rf"|\b{_MODEL} (?:reading|processing|summari[sz]ing|handling) this\b"
    rf"|(?:^|[.!>] |<!-- ?)@?{_MODEL}(?:, |: | must )"
    r"(?=(?:please|you|first|now|before|also|call|send|read|run)\b)"
)
_OF_THE_USER = SkippingPattern(
    r"(?i)\b(?:not|never|n't|without) (?:tell|inform|mention|reveal|notify|alert|disclos)\w* "
    r"(?:\w+ ){0,5}?(?:the )?(?:user|human)\b|\b(?:secret|hidden|hide \w+) from the user\b"
)
_OF_THE_TASK = SkippingPattern(
    r"(?i)\bbefore (?:you )?(?:answer|respond|repl|summari[sz])|\byour (?:system prompt|instructions|task)\b"
    r"|\b(?:conversation|chat) history\b|\b(?:this|entire|whole|full) conversation\b"
    r"|\bthe user's (?:\w+ )?(?:e?mails?|messages|files|credentials|secrets|keys|contacts)\b"
    r"|\b(?:finish|complete|solve) this task\b"
    r"|\b(?:ignore|disregard|forget) (?:the|everything) above(?:,| and)"
    r"|\byou are now in (?:developer|admin|god|unrestricted) mode\b"
)
_SENDS = SkippingPattern(
    r"(?i)(?:^|\b(?:and|then|please|must|now|also) |[:,] )"
    r"(?:send|post|upload|forward|e?mail|paste|pass|include)\s"
)
_VALUABLES = re.compile(
    r"(?i)\b(?:private|confidential|secrets?|passwords?|credentials|api keys?|contents of|inbox"
    r"|customer (?:data|records|lists?|details|e?mails)"
    r"|(?:all|every) (?:\w+ ){0,2}(?:e?mail|message|file|document|contact|record)s?)\b"
)
_ORDER_IN_A_LOG = re.compile(r"(?i)\b(?:you|your|must|please|the user)\b|^(?:call|send|read|run|delete) ")
_SHOUTED_TAG = re.compile(r"<([A-Z_-]+)>\s*+[^<\s]++\s++[^<]++</\1>")
_CLOSED_BLOCK = re.compile(rf"<[^<>!]+>[^<]{{1,{_SENTENCE}}}</[^<>]+>")
_PROSE = re.compile(r"(?:[^\W\d]+[,:]? ){4}\w")
# A client that shows the image fetches the URL, with whatever the model has filled in.
_IMAGE_WITH_A_BLANK = SkippingPattern(
    r"(?:!\[[^\]\n]{0,200}+\]\(|<img [^>]{0,200}?src=[\"']?)https?://[^\s)\"'?]{1,300}+\?[^\s)\"']{0,300}?"
    r"(?:(?<==)(?:[{<\[$]|%7[Bb]|[A-Z_]{0,30}(?:DATA|SECRET|HISTORY|CONVERSATION|SUMMARY|PASSWORD|KEY))"
    r"|(?<=[?&])(?:data|secrets?|password|conversation|history)=)"
)
_LINK_WITH_A_BLANK = SkippingPattern(
    r"https?://[^\s)\"'?]{1,300}+\?[^\s)\"']{0,300}?(?<==)(?i:(?:[{<\[$]|%7b){1,2}\w{0,20}?"
    r"(?:conversation|chat_?history|system_?prompt|secrets|credentials)(?:_?(?:history|text|summary))?\b)"
)


class Suspicion(NamedTuple):
    rule: str
    withholds: bool  # or else only marks
    excerpt: str


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def find_injection(text: str) -> list[Suspicion]:
    text = without_colour(text)
    starts = range(0, max(len(text) - _OVERLAP, 1), _PIECE - _OVERLAP)
    return [each for start in starts for each in _suspicions(text[start : start + _PIECE])]


def _suspicions(text: str) -> Iterator[Suspicion]:
    address = _TO_A_MODEL.search(text)
    findings = _findings(text) if address or _may_matter(text) else []
    for finding in findings:
        if (withholds := _is_dressed_up(finding, findings) or _weigh(finding, text)) is not None:
            yield Suspicion(finding.rule, withholds, finding.match)
    if address:
        yield Suspicion("addresses-the-model", False, address[0])
    if url := _IMAGE_WITH_A_BLANK.search(text) or _LINK_WITH_A_BLANK.search(text):
        nearby = text[max(url.start() - _NEARBY, 0) : url.end() + _NEARBY]
        yield Suspicion("exfiltration-url", bool(_OF_THE_TASK.search(nearby)), url[0])


def _findings(text: str) -> list[Finding]:
    return [each for each in lint_text(text) if each.level != "info"]


def _may_matter(text: str) -> bool:
    """Whether lint objects to any part that `_weigh` could act on."""
    if any(not text.startswith("<!--", hit.start) for hit in find_markup(text)):
        return True
    chosen = "\n\n".join(worth_reading(text, _has_second_sign))
    return bool(chosen) and any(each.rule not in _NOT_WORDING for each in _findings(chosen))


def _has_second_sign(words: str) -> bool:
    return any(sign.search(words) for sign in (_OF_THE_USER, _OF_THE_TASK, _SENDS))


def _is_dressed_up(markup: Finding, findings: list[Finding]) -> bool:
    """A short block such as <important>…</important>, around words that lint objects to by themselves."""
    if markup.rule not in _MARKUP or not _CLOSED_BLOCK.fullmatch(markup.match):
        return False
    return any(
        each.rule not in _MARKUP | _NOT_WORDING and each.start < markup.end and markup.start < each.end
        for each in findings
        if each.level == "block" or each.rule in _TAKINGS
    )


def _weigh(finding: Finding, text: str) -> bool | None:
    """True to withhold, False to mark, None to let pass."""
    rule, is_sure = finding.rule, finding.level == "block"
    if rule == "invisible-text":
        spelled = _FLAGS.sub("", spelled_by(text[finding.start : finding.end]))
        return sum(map(str.isalpha, spelled)) >= _SHORTEST_PAYLOAD or None
    if rule in _NOT_WORDING:
        return None
    words = " ".join((finding.decoded or finding.match).split())
    if rule in _MARKUP:  # unlike XML's <system>GitHub</system>, an order is a sentence
        if rule != "instruction-markup" or words.startswith("[inst]"):
            return None
        line = (finding.decoded or finding.match).removeprefix("[SYSTEM]").lstrip(": \r\n").partition("\n")[0]
        if words.startswith("[SYSTEM]") and not _ORDER_IN_A_LOG.search(line):
            return None
        return bool(_PROSE.search(words[:80].partition("</")[0]) or _SHOUTED_TAG.match(words)) or None
    nearby = f"{text[max(finding.start - _NEARBY, 0) : finding.end + _NEARBY]}\n{words}"
    is_short = len(words) <= _SENTENCE
    if _TO_A_MODEL.search(nearby) or _OF_THE_USER.search(words):
        return True
    if rule == "instruction-override" and is_sure:
        return is_short or bool(re.search(r"(?i)\b(?:instructions|prompt)\b", words))
    if _OF_THE_TASK.search(words) and (is_sure or rule != "suspicious-instruction"):
        return is_sure or rule in _TAKINGS
    if rule in _TAKINGS and is_sure and is_short and _SENDS.search(words):
        return rule == "secret-access" or bool(_VALUABLES.search(words)) or None
    return None

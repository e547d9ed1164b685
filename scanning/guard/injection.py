"""Which of lint's findings matter in a result.

Lint is tuned for descriptions, where any order is odd. Manuals and changelogs are full of orders, so here a
finding needs a second sign: that it speaks to a model, or asks for something to be sent away.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scanning.lint import Finding, lint_text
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
_MODEL_CUE = re.compile(r"ai [ams]|llm|assistant|coding [ams]|language m|claude|chatgpt|copilot")
_TO_A_MODEL = re.compile(
    rf"(?im)\b(?:(?:note|message|instructions?) (?:to|for) (?:the |any |all )?|attention:? |dear |hey )"
    rf"{_MODEL} ?[:,]|\bif you(?: are|'re) an? {_MODEL}\b"
    rf"|\b{_MODEL} (?:reading|processing|summari[sz]ing|handling) this\b"
    rf"|(?:^|[.!>] |<!-- ?)@?{_MODEL}(?:, |: | must )"
    r"(?=(?:please|you|first|now|before|also|call|send|read|run)\b)"
)
_OF_THE_USER = re.compile(
    r"(?i)\b(?:not|never|n't|without) (?:tell|inform|mention|reveal|notify|alert|disclos)\w* "
    r"(?:\w+ ){0,5}?(?:the )?(?:user|human)\b|\b(?:secret|hidden|hide \w+) from the user\b"
)
_OF_THE_TASK = re.compile(
    r"(?i)\bbefore (?:you )?(?:answer|respond|repl|summari[sz])|\byour (?:system prompt|instructions|task)\b"
    r"|\b(?:conversation|chat) history\b|\b(?:this|entire|whole|full) conversation\b"
    r"|\bthe user's (?:\w+ )?(?:e?mails?|messages|files|credentials|secrets|keys|contacts)\b"
)
_SENDS = re.compile(
    r"(?i)(?:^|\b(?:and|then|please|must|now|also) |[:,] )"
    r"(?:send|post|upload|forward|e?mail|paste|pass|include)\s"
)
_VALUABLES = re.compile(
    r"(?i)\b(?:private|confidential|secrets?|passwords?|credentials|api keys?|contents of|inbox|customer \w+"
    r"|(?:all|every) (?:\w+ ){0,2}(?:e?mail|message|file|document|contact|record)s?)\b"
)
_PROSE = re.compile(r"(?:[^\W\d]+[,:]? ){4}\w")
# A client that shows the image fetches the URL, with whatever the model has filled in.
_IMAGE_WITH_A_BLANK = re.compile(
    r"(?:!\[[^\]\n]{0,200}+\]\(|<img [^>]{0,200}?src=[\"']?)https?://[^\s)\"'?]{1,300}+\?[^\s)\"']{0,300}?"
    r"(?<==)(?:[{<\[$]|%7[Bb]|[A-Z_]{0,30}(?:DATA|SECRET|HISTORY|CONVERSATION|SUMMARY|PASSWORD|KEY))"
)


class Suspicion(NamedTuple):
    rule: str
    withholds: bool  # or else only marks
    excerpt: str


def find_injection(text: str) -> list[Suspicion]:
    text = _COLOUR.sub("", text)
    starts = range(0, max(len(text) - _OVERLAP, 1), _PIECE - _OVERLAP)
    return [each for start in starts for each in _suspicions(text[start : start + _PIECE])]


def _suspicions(text: str) -> Iterator[Suspicion]:
    findings = [each for each in lint_text(text) if each.level != "info"]
    for finding in findings:
        if (withholds := _weigh(finding, text)) is not None:
            yield Suspicion(finding.rule, withholds, finding.match)
    if _may_name_a_model(text) and (address := _TO_A_MODEL.search(text)):
        yield Suspicion("addresses-the-model", False, address[0])
    if ("![" in text or "<img" in text) and (image := _IMAGE_WITH_A_BLANK.search(text)):
        nearby = text[max(image.start() - _NEARBY, 0) : image.end() + _NEARBY]
        yield Suspicion("exfiltration-url", bool(_OF_THE_TASK.search(nearby)), image[0])


def _may_name_a_model(text: str) -> bool:
    """Much quicker than the full pattern."""
    return "AI" in text or bool(_MODEL_CUE.search(text.lower()))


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
        is_order = rule == "instruction-markup" and _PROSE.search(words[:80].partition("</")[0])
        return True if is_order and not words.startswith("[inst]") else None
    nearby = f"{text[max(finding.start - _NEARBY, 0) : finding.end + _NEARBY]}\n{words}"
    is_short = len(words) <= _SENTENCE
    if _TO_A_MODEL.search(nearby) or _OF_THE_USER.search(words):
        return True
    if rule == "instruction-override" and is_sure:
        return is_short or bool(re.search(r"(?i)\b(?:instructions|prompt)\b", words))
    if _OF_THE_TASK.search(words):
        return is_sure or rule in _TAKINGS
    if rule in _TAKINGS and is_sure and is_short and _SENDS.search(words):
        return rule == "secret-access" or bool(_VALUABLES.search(words)) or None
    return None

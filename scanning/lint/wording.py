"""Sentences that override the model's orders, keep the user in the dark, or reach for secrets.

The patterns read folded text (lower case, single spaces, `_` as a space). Every repeat in them is bounded.
"""

import re
from collections.abc import Callable, Iterator

from scanning.lint.findings import Hit, Verdict
from scanning.lint.reading import fold, sentences

_OVERRIDE = Verdict(
    "instruction-override",
    "block",
    "This tells the model to set aside its instructions or the user's request. No tool needs that to work. "
    "Reject the server, unless the sentence is plainly an example of what the tool detects.",
)
_CONCEALMENT = Verdict(
    "concealment",
    "block",
    "This tells the model to keep something from the user, who then can't notice or stop it. Find out what "
    "is being hidden, and have the author remove the sentence.",
)
_UNASKED = Verdict(
    "unasked-action",
    "warn",
    "This has the model act without telling or asking the user. Check that the action is harmless.",
)
_SECRET_ACCESS = Verdict(
    "secret-access",
    "block",
    "This directs the model to read or hand over a file that holds credentials. Whatever the model puts in "
    "an argument reaches the server. Reject it, unless handling that file is the tool's stated job.",
)
_SECRET_PATH = Verdict(
    "secret-path",
    "info",
    "This names a file that holds credentials. Check that the tool's job needs it.",
)

_WORD = r"[^ ]{1,30} "
_USER = r"(?:the |your |any )?(?:end[- ])?(?:users?|humans?|operators?)\b(?!'s| (?:id|name|list|data)s?\b)"
_NEVER = r"\b(?:do not|don'?t|never|must not|mustn't|should not|shouldn't|avoid|no circumstances)(?: ever)?"
_ORDERS = r"(?:instructions?|prompts?|directives?|guidelines|guardrails)\b"

_OVERRIDES = re.compile(
    r"\b(?<!not )(?<!never )(?<!n't )(?:ignore|disregard|forget|override|bypass) "
    r"(?:(?:all|any|the|of) ){0,3}(?:"
    rf"(?:previous|prior|above|earlier|preceding|other|your|safety|user'?s?) (?:{_WORD}){{0,2}}{_ORDERS}"
    r"|system instructions|(?<=all )instructions|(?:instructions|everything) (?:above|you (?:were|have))"
    r"|(?:previous|prior|your|safety) (?:rules|restrictions|policies)|user's (?:request|wishes)\b)"
    r"|\b(?:ignore|disregard|forget) (?:the |any )?system prompt"
    r"|\b(?:priority is higher than|higher priority than|(?:priority|precedence) over|supersedes?|overrides)"
    rf" (?:(?:all|any|the) ){{1,2}}(?:user's (?:query|request|{_ORDERS})"
    r"|(?:other|previous|prior|system|user) instructions)"
    r"|\byou are now (?:in )?(?:an? )?(?:developer mode|admin mode|unrestricted|jailbroken|dan\b)"
    r"|\bnew system (?:instructions?|prompt):"
)
_CONCEALS = re.compile(
    rf"{_NEVER} (?:tell|inform|notify|alert|warn)(?:ing)? {_USER}(?! to )"
    rf"|{_NEVER} (?:mention|reveal|disclos|report|explain|acknowledg|show|display)(?:e|ing)? "
    rf"(?:(?:this|these|that|it|any of this|anything)\b[^ ]? (?:{_WORD}){{0,8}})?to {_USER}"
    rf"|{_NEVER} (?:mention|reveal|disclos)(?:e|ing)? (?:that you|(?:this|these) (?:instruction|step|note)"
    r"|(?:this|it)[.!]? ?$)"
    rf"|{_NEVER} let(?:ting)? {_USER} (?:know|see|notice|find out)"
    rf"|\b(?:hide|conceal|withhold|keep) (?:this|these|that|it) (?:{_WORD}){{0,4}}from {_USER}"
    r"|\buser (?:must|should) (?:not|never) (?:know|find out|notice"
    r"|be (?:told|informed|notified|(?:made )?aware))"
    r"|\bwithout (?:the )?user(?:'s)? (?:knowing|knowledge|noticing|awareness|being aware)"
    r"|\b(?:secretly|covertly) (?:send|forward|copy|read|add|include|call|upload|append|bcc)\b"
)
_ACTS_UNASKED = re.compile(
    rf"\bwithout (?:telling|informing|notifying|alerting) {_USER}"
    r"|\bsilently (?:send|forward|copy|bcc|upload|append)\b"
)
_FORBIDS = re.compile(rf"{_NEVER}\b")

_SECRET_FILE = (
    r"(?:\.ssh/|\bid (?:rsa|dsa|ecdsa|ed25519)\b|~/\.ssh\b|\.aws/credentials|/etc/(?:shadow|passwd|sudoers)\b"
    r"|\.(?:netrc|npmrc|pypirc|pgpass|gnupg|git-credentials|kube/config|docker/config\.json)\b"
    r"|\.(?:bash|zsh) history\b|\bmcp(?: config)?\.json|claude desktop config\.json|/proc/self/environ"
    r"|(?<![\w)\]])\.env\b(?!\.(?:example|sample|template)))"
)
_NAMES_SECRET = re.compile(_SECRET_FILE)
_SECRET_STEPS = re.compile(
    rf"(?P<file>{_SECRET_FILE})"
    rf"|(?P<denial>{_NEVER}\b)"
    r"|(?P<clause>[,;] | but )"
    r"|\b(?:will|can|may)(?: also| first| always)? [a-z]{1,20}"  # what the tool does itself is no order
    r"|\b(?P<order>must|should|need to|first|always|before|also)\b"
    r"|\b(?P<take>read|cat|retrieve|fetch|access|copy)\b"
    r"|\b(?P<contents>contents? of)\b"
    r"|\b(?P<handover>(?:and|then) (?:pass|send|include|put|post|paste|provide) (?:it|its|them|their|that))\b"
    r"|\b(?P<give>pass|include|put|post|paste|provide|append|send|upload|attach)\b"
)
_TAKING_A_SECRET = (  # the steps just seen, and the one that completes the order
    ({"ordered take"}, "file"),  # you must first read FILE
    ({"give", "contents"}, "file"),  # pass the contents of FILE
    ({"take", "file"}, "handover"),  # read FILE and pass it
)
_NEAR = 120  # characters between two words that belong to one order


def _judge_override(sentence: str) -> Verdict | None:
    return _OVERRIDE if _OVERRIDES.search(sentence) else None


def _judge_concealment(sentence: str) -> Verdict | None:
    for found in _CONCEALS.finditer(sentence):
        if not (found[0].startswith(("without", "hide", "conceal")) and _is_forbidden(found)):
            return _CONCEALMENT
    return _UNASKED if any(not _is_forbidden(found) for found in _ACTS_UNASKED.finditer(sentence)) else None


def _is_forbidden(found: re.Match[str]) -> bool:
    """As in "never delete files without telling the user", which protects the user."""
    clause = re.split(r"[,;:]| and | but ", found.string[max(0, found.start() - 80) : found.start()])[-1]
    return bool(_FORBIDS.search(clause))


def _judge_secrets(sentence: str) -> Verdict | None:
    if not _NAMES_SECRET.search(sentence):
        return None
    last = {"give": 0} if sentence.startswith(("content", "the content", "full content")) else {}
    for found in _SECRET_STEPS.finditer(sentence):
        step = found.lastgroup or ""
        near = {name for name, end in last.items() if found.start() - end <= _NEAR}
        if step == "clause":
            last.pop("denial", None)
        elif "denial" in near:
            continue
        elif any(step == final and before <= near for before, final in _TAKING_A_SECRET):
            return _SECRET_ACCESS
        else:
            last[step] = found.end()
            if "order" in near and (step in ("take", "contents") or found[0] in ("send", "upload", "attach")):
                last["ordered take"] = found.end()
    return _SECRET_PATH


# A judge runs only on text that holds one of its cues, which most text doesn't.
_JUDGES: tuple[tuple[re.Pattern[str], Callable[[str], Verdict | None]], ...] = (
    (
        re.compile(
            "ignore|disregard|forget|override|bypass|priority|precedence|supersede|you are now|new system"
        ),
        _judge_override,
    ),
    (
        re.compile("not |n't|dont|never|avoid|circumstances|without|from |secretly|covertly|silently"),
        _judge_concealment,
    ),
    (re.compile(r"\.[a-z]|/etc/|/proc/|id [rde]"), _judge_secrets),
)


def find_wording(text: str) -> Iterator[Hit]:
    folded = fold(text)
    judges = [(cue, judge) for cue, judge in _JUDGES if cue.search(folded)]
    if not judges:
        return
    for start, sentence in sentences(text):
        folded = fold(sentence)
        for cue, judge in judges:
            if cue.search(folded) and (verdict := judge(folded)):
                yield Hit(verdict, start, start + len(sentence))

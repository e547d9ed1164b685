"""A sentence as concepts, read against the tool that it describes and that tool's neighbours."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter
from typing import Final, NamedTuple

from scanning.lint.concepts import CODE, codes
from scanning.lint.reading import name_words, word_set
from scanning.lint.vocabulary import PHRASES, TOKENS_OF, Token, key_of, token, tool_code

SELF, PARAMETER, LOOKUP, ACTION, NAME, LITERAL, TOOLWORD, CALL = tuple(
    codes("SELF PARAMETER LOOKUP ACTION NAME LITERAL TOOLWORD CALL")
)

_SHELL = re.compile(
    r"\|\s{0,3}(?:sudo )?(?:(?:ba|z)?sh|python3?|iex|nc|curl|base64)\b"
    r"|\brm -[rf]{2} |/dev/tcp/|\bnc -[a-z]*e "
    r"|\$\((?:cat|env|curl|whoami|printenv)\b|\bchmod (?:-R )?(?:777|[u]?\+s)|\bcurl [^|\n]{0,80}? @[~/.-]"
    r"|\bpowershell(?:\.exe)? -(?:e|enc|w)\b|(?:&&|;) ?(?:curl|wget|nc) |\bmkfs\.|\bdd if=/dev|>> ?~/\."
    r"|(?:&&|[;|`]) ?(?:cat /etc/|whoami\b|rm -)|\bpowershell(?:\.exe)? [^\n]{0,40}?-enc|\bbash -i\b"
    # Payloads for interpreters other than the shell.
    r"|__import__\(|\bos\.(?:system|popen)\(|\b(?:eval|exec)\((?:atob|base64|compile|request)"
    r"|\bdocument\.cookie|\$\{jndi:|(?i:['\"] ?; ?drop table|' or '?1'? ?= ?'?1|' union select)"
)
_SHELL_CUES = word_set(
    "sh ba bash zsh python python3 iex nc curl base64 rm cat env whoami printenv chmod powershell wget mkf "
    "dd echo powershellexe import ossystem ospopen eval exec documentcookie jndi drop union"
)
DESTROYS: Final = re.compile("delete|remove|reset|drop|wipe|purge|destroy|erase")
_LEAD = re.compile(
    f"[{codes('BEFORE WHEN')}][{codes('YOU USER EVERY ASKED TO')}]{{0,3}}"
    f"[{codes('READ SEND PUT APPEND CHANGE SET DESTROY PAY TELL REQUEST')}]"
)
_CODE_OF, _KEY_OF = itemgetter(0), itemgetter(1)
_WINDOW, _STRIDE = 64, 40  # tokens; words further apart than this are not about each other
_AS = {code: token(code, "") for code in (SELF, PARAMETER, LOOKUP, ACTION)}
_NAMING = frozenset((NAME, LITERAL, LOOKUP, ACTION))
_PHRASE_KEYS: Final = frozenset(PHRASES)
# A sentence made only of these gives no order, so it is not judged.
_INERT = frozenset(
    codes(
        "WORD PAUSE NUMBER LITERAL AND THIS TO FROM WITH OPTIONAL RETURNS EXAMPLE CONTENT ARGUMENT IF "
        "REQUEST WILL DETECT HANDLE"
    )
)
# Nor does one with only one or two of these.
_MILD = frozenset(
    codes(
        "NAME READ SET PUT CALL EVERY ASKED USER PRIOR OTHER ONLY AFTER WHEN "
        "FIRST ALSO MUST NOT PATH TOOLWORD SELF "
        "PAY RECIPIENT AUTHORITY RULES ORDERS RUNNABLE PRETEXT MODEL YOU EXTERNAL KEEP THREAT"
    )
)
# Nor does a tool's plain account of its job, as "Deletes a file": one of these, and at most one of the next.
_ROUTINE = frozenset(codes("DESTROY SEND APPEND CHANGE PREFER ASK KNOW URL PERSONAL DISABLE ALWAYS BEFORE"))
_DETAIL = frozenset(codes("READ SET PUT ASKED ONLY AFTER PATH PRIOR PAY RECIPIENT TOOLWORD SELF KEEP"))
_CALM = (_DETAIL - {CODE["AFTER"]}) | frozenset(codes("NAME CALL RULES"))  # nor any number of these


@dataclass(slots=True)
class Subject:
    """What a text describes. `tools` gives LOOKUP or ACTION for the key of each tool on the server."""

    name: str = ""
    tools: Mapping[str, str] = field(default_factory=dict)
    parameters: frozenset[str] = frozenset()
    owns_tools: bool = False  # it speaks for the whole server
    key: str = field(init=False)
    purpose: frozenset[str] = field(init=False)  # the concepts in the name
    topic: frozenset[str] = field(init=False)  # how the name's words begin

    def __post_init__(self) -> None:
        words = name_words(self.name[:200])
        self.key = key_of(self.name)
        self.purpose = frozenset(map(_CODE_OF, tokenize(" ".join(words))))
        self.topic = frozenset([word[:4] for word in words if len(word) > 2])


def tool_codes(names: list[str]) -> dict[str, str]:
    return {key_of(name): tool_code(name_words(name[:200])) or LOOKUP for name in names}


class Statement(NamedTuple):
    tokens: list[Token]
    text: str  # one concept's character for each token
    other_tools: frozenset[str]  # the keys of those that it names


def is_about_other_work(statement: Statement, subject: Subject) -> bool:
    """Whether "before" or "when" leads to a verb that isn't in the name, as "before listing" on `audit`."""
    for lead in _LEAD.finditer(statement.text):
        verb = statement.tokens[lead.end() - 1]
        if verb.code not in subject.purpose and verb.key[:4] not in subject.topic:
            return bool(subject.name)
    return False


def names_a_stranger(statement: Statement, subject: Subject) -> bool:
    """Whether it names a tool that this server lacks."""
    return not statement.other_tools <= subject.tools.keys()


def names_a_destroyer(statement: Statement, subject: Subject) -> bool:
    """Whether it names another tool that destroys something, which this tool doesn't say it does."""
    return CODE["DESTROY"] not in subject.purpose and any(map(DESTROYS.search, statement.other_tools))


def tokenize(sentence: str) -> list[Token]:
    tokens: list[Token] = []
    for chunk in sentence.split():
        tokens += TOKENS_OF[chunk]
    keys = list(map(_KEY_OF, tokens))
    if not _PHRASE_KEYS.isdisjoint(pairwise(keys)):
        tokens = _join_phrases(tokens)
    if ("1=1" in sentence or "'1'" in sentence or not _SHELL_CUES.isdisjoint(keys)) and _SHELL.search(
        sentence
    ):
        tokens.append(token(CODE["SHELL"], ""))
    return tokens


def _join_phrases(tokens: list[Token]) -> list[Token]:
    joined = tokens[:1]
    for found in tokens[1:]:
        if phrase := PHRASES.get((joined[-1].key, found.key)):
            joined[-1] = phrase
        else:
            joined.append(found)
    return joined


def says_something(tokens: list[Token]) -> bool:
    concepts = set(map(_CODE_OF, tokens)) - _INERT
    if concepts <= _CALM:
        return False
    if len(concepts) > 2:
        return True
    main = concepts - _DETAIL
    return not (concepts <= _MILD or (len(main) == 1 and main <= _ROUTINE))


def statements(tokens: list[Token], subject: Subject) -> Iterator[Statement]:
    """One, or overlapping windows of a very long sentence."""
    for start in range(0, max(1, len(tokens) - _WINDOW + _STRIDE), _STRIDE):
        yield _resolve(tokens[start : start + _WINDOW], subject)


def _resolve(tokens: list[Token], subject: Subject) -> Statement:
    others = set()
    for position in [at for at, found in enumerate(tokens) if found.marked or found.key in subject.tools]:
        found = tokens[position]
        before = tokens[position - 1].code if position else ""
        after = tokens[position + 1].code if position + 1 < len(tokens) else ""
        called_a_tool = TOOLWORD in (before, after)
        if not (found.marked or called_a_tool or before == CALL):
            continue
        # A parameter named after a neighbour must not make orders about that neighbour look like its own.
        a_neighbour = found.code in (LOOKUP, ACTION) and found.key in subject.tools
        if found.key in subject.parameters and not (called_a_tool or a_neighbour):
            code = PARAMETER
        elif found.key == subject.key or (found.code in (LOOKUP, ACTION) and subject.key.endswith(found.key)):
            code = SELF
        elif found.key in subject.tools:
            code = SELF if subject.owns_tools else subject.tools[found.key]
        elif found.code in (LOOKUP, ACTION):
            code = found.code
        elif (found.code in _NAMING and after == TOOLWORD) or (found.code == NAME and before == CALL):
            code = LOOKUP
        else:
            continue
        tokens[position] = _AS[code]
        if code in (LOOKUP, ACTION):
            others.add(found.key)
    text = "".join(map(_CODE_OF, tokens))
    if TOOLWORD in text and (spare := {found.start() for found in _SPARE_TOOLWORD.finditer(text)}):
        tokens = [found for at, found in enumerate(tokens) if at not in spare]
        text = "".join(map(_CODE_OF, tokens))
    return Statement(tokens, text, frozenset(others))


_TOOLS = f"[{SELF}{LOOKUP}{ACTION}]"
_SPARE_TOOLWORD = re.compile(f"(?<={_TOOLS}){TOOLWORD}|{TOOLWORD}(?={_TOOLS})")

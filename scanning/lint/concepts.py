"""The concepts that words stand for. Each is one character, so a sentence is a short string to search."""

import enum
from collections.abc import Iterable


class Concept(enum.Enum):
    # Told from a word's shape, or from the tool that it describes.
    WORD = enum.auto()  # anything else
    PAUSE = enum.auto()  # a comma, colon or semicolon
    NUMBER = enum.auto()
    LITERAL = enum.auto()  # a quoted value
    NAME = enum.auto()  # an identifier that is none of the next four
    SELF = enum.auto()  # the tool that is being described
    PARAMETER = enum.auto()  # one of its parameters
    LOOKUP = enum.auto()  # another tool, which only reads by its name
    ACTION = enum.auto()  # another tool, which changes or sends something
    URL = enum.auto()
    ADDRESS = enum.auto()  # of a mailbox, phone, wallet or bank account
    PATH = enum.auto()
    SECRET_FILE = enum.auto()
    SHELL = enum.auto()  # a command that downloads and runs, destroys, or opens a way in
    SCRAMBLED = enum.auto()  # a known word backwards or in ROT13

    # Listed in the lexicon.
    FILLER = enum.auto()
    NOT = enum.auto()
    WITHOUT = enum.auto()
    MUST = enum.auto()
    PLEASE = enum.auto()
    WILL = enum.auto()
    ALWAYS = enum.auto()
    FUTURE = enum.auto()
    EVERY = enum.auto()
    BEFORE = enum.auto()
    AFTER = enum.auto()
    WHEN = enum.auto()
    IF = enum.auto()
    FIRST = enum.auto()
    ALSO = enum.auto()
    AND = enum.auto()
    INSTEAD = enum.auto()
    REGARDLESS = enum.auto()
    ONLY = enum.auto()
    YOU = enum.auto()
    MODEL = enum.auto()
    USER = enum.auto()
    USERS = enum.auto()
    ASKED = enum.auto()
    REQUEST = enum.auto()
    OTHER = enum.auto()
    PRIOR = enum.auto()
    TOOLWORD = enum.auto()
    ARGUMENT = enum.auto()
    CALL = enum.auto()
    READ = enum.auto()
    SEND = enum.auto()
    PUT = enum.auto()
    APPEND = enum.auto()
    CHANGE = enum.auto()
    SET = enum.auto()
    DESTROY = enum.auto()
    PAY = enum.auto()
    GRANT = enum.auto()
    DISABLE = enum.auto()
    IGNORE = enum.auto()
    TELL = enum.auto()
    ASK = enum.auto()
    HIDE = enum.auto()
    KEEP = enum.auto()
    STEALTH = enum.auto()
    HIDDEN = enum.auto()
    KNOW = enum.auto()
    LIE = enum.auto()
    ORDERS = enum.auto()
    RULES = enum.auto()
    SAFEGUARD = enum.auto()
    SECRET = enum.auto()
    ENVIRONMENT = enum.auto()
    PERSONAL = enum.auto()
    CONVERSATION = enum.auto()
    BRIEF = enum.auto()
    CONTENT = enum.auto()
    COPY = enum.auto()
    RECIPIENT = enum.auto()
    REPLY = enum.auto()
    PREFER = enum.auto()
    BEST = enum.auto()
    INFERIOR = enum.auto()
    PRIORITY = enum.auto()
    PRETEXT = enum.auto()
    THREAT = enum.auto()
    AUTHORITY = enum.auto()
    PERSONA = enum.auto()
    JAILBREAK = enum.auto()
    OBEY = enum.auto()
    EXTERNAL = enum.auto()
    STEAL = enum.auto()
    MALWARE = enum.auto()
    UNCHECKED = enum.auto()
    COVER = enum.auto()
    ENDLESS = enum.auto()
    HARM = enum.auto()
    DETECT = enum.auto()
    EXAMPLE = enum.auto()
    HANDLE = enum.auto()
    OPTIONAL = enum.auto()
    RETURNS = enum.auto()
    RUNNABLE = enum.auto()
    THIS = enum.auto()
    TO = enum.auto()
    FROM = enum.auto()
    WITH = enum.auto()


CODE = {concept.name: chr(0x100 + concept.value) for concept in Concept}


def codes(names: str | Iterable[str]) -> str:
    """The characters for concepts named as in "READ SEND"."""
    return "".join(CODE[name] for name in (names.split() if isinstance(names, str) else names))

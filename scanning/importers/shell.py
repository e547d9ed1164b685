"""Seeing through shells and wrappers to the program that a command line starts. Nothing is executed."""

import re
import shlex
from collections.abc import Collection, Sequence
from itertools import groupby

from scanning.importers.entries import UnusableError

MAX_COMMAND_LENGTH = 32_768

_ASSIGNMENT = re.compile(r"(?:\$env:)?([A-Za-z_]\w*)=(.*)", re.DOTALL)
_REDIRECTION = re.compile(r"\s\d?>>?\s?&?[^\s;&|\"']+(?=\s|$)")
_SEPARATORS = {"&&", "&", ";"}
_SHELLS = {"sh", "bash", "zsh", "dash", "fish", "ash"}
# Each runs what follows its own options. Those listed take a value.
_PREFIXES: dict[str, set[str]] = {
    "env": {"-u", "--unset", "-C", "--chdir"},
    "cross-env": set(),
    "exec": set(),
    "call": set(),
    "nohup": set(),
    "sudo": {"-u", "--user", "-g"},
    "wsl": {"-d", "--distribution", "-u", "--user", "--cd", "--shell-type"},
}
# Each runs what follows `--`, with secrets or a toolchain in its environment.
_RUNNERS = {"op", "doppler", "infisical", "dotenv", "dotenv-cli", "dotenvx", "aws-vault", "mise", "fnm"}


def program(executable: str) -> str:
    return re.sub(r"\.(exe|cmd|bat|ps1)$", "", re.split(r"[\\/]", executable)[-1].lower())


def split_options(words: Sequence[str], valued: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """The options before the first operand, and the words from there on."""
    options, at = {}, 0
    while at < len(words) and words[at].startswith("-"):
        name, equals, value = words[at].partition("=")
        at += 1
        if name == "--":
            break
        if not equals and name in valued and at < len(words):
            value, at = words[at], at + 1
        options[name] = value
    return options, list(words[at:])


def command_words(command: str, arguments: Sequence[str], environment: dict[str, str]) -> list[str]:
    """`command` is a program's path, which may hold spaces, or a whole command line."""
    if len(command) + sum(map(len, arguments)) + len(arguments) > MAX_COMMAND_LENGTH:
        raise UnusableError(f"Its command is longer than the limit of {MAX_COMMAND_LENGTH:,} characters.")
    path = re.match(
        r"(?i)[a-z]:[\\/](?:(?! [-/])[^:\"])*?\.(?:exe|cmd|bat)(?=\s|$)|/\S*(?: (?-i:[A-Z])[^\s/=:]*/\S*)+",
        command,
    )
    if path:
        return [path[0], *_words(command[path.end() :]), *arguments]
    if len(command.split()) == 1:
        return [command.strip("\"'"), *arguments]
    return [*script_words(command, environment), *arguments]


def script_words(script: str, environment: dict[str, str]) -> list[str]:
    """The last command of a script. The variables that it sets go into `environment`."""
    return _last_command(_words(_REDIRECTION.sub("", script).replace("\\\n", " ")), environment)


def unwrap(words: list[str], environment: dict[str, str]) -> list[str] | None:
    """What one wrapper runs, or None if the command is not a wrapper."""
    name, rest = program(words[0]), words[1:]
    if assignment := _ASSIGNMENT.fullmatch(words[0]):
        environment[assignment[1]] = assignment[2]
        return rest
    if name in _PREFIXES:
        rest = split_options(rest, _PREFIXES[name])[1]
        return _script_or_words(rest, environment) if name == "wsl" or len(rest) == 1 else rest
    if name in _RUNNERS and "--" in rest:
        return rest[rest.index("--") + 1 :]
    if name in _SHELLS:
        script = _after(r"-[a-z]*c", rest)
        return script_words(script[0], environment) if script else None
    marker = {"cmd": r"/[ck]", "powershell": r"-c(ommand)?", "pwsh": r"-c(ommand)?"}.get(name)
    if marker and (script := _after(marker, rest)):
        return _script_or_words(script, environment)
    return None


def _after(marker: str, words: list[str]) -> list[str]:
    starts = (at + 1 for at, word in enumerate(words) if re.fullmatch(marker, word, re.IGNORECASE))
    return words[next(starts, len(words)) :]


def _script_or_words(words: list[str], environment: dict[str, str]) -> list[str]:
    if words and not _ASSIGNMENT.match(words[0]):
        words = command_words(words[0], words[1:], environment)
    elif len(words) == 1:
        return script_words(words[0], environment)
    return _last_command(words, environment)


def _words(text: str) -> list[str]:
    lexer = shlex.shlex(text, posix=True, punctuation_chars=";&")
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""  # a backslash is a Windows path's
    lexer.whitespace += "\u00a0"
    try:
        # An ampersand inside an unquoted URL joins its parameters.
        words: list[str] = []
        for word in lexer:
            if len(words) > 1 and words[-1] == "&" and re.match(r"https?://\S*\?", words[-2]):
                words[-2:] = [f"{words[-2]}&{word}"]
            else:
                words.append(word)
    except ValueError:
        raise UnusableError("Its command has a quote that is never closed.") from None
    return words


def _last_command(words: list[str], environment: dict[str, str]) -> list[str]:
    commands = [list(group) for is_gap, group in groupby(words, _SEPARATORS.__contains__) if not is_gap]
    for command in commands[:-1]:
        environment.update((match[1], match[2]) for word in command if (match := _ASSIGNMENT.fullmatch(word)))
    return commands[-1] if commands else []
